"""A birth and a search, in a vault of 1,000 generations, 2,000 facts and 200 skills."""

import random
import statistics
import time
from pathlib import Path

import gca
from gca.store.index import Index
from gca.store.layout import Store
from gca.testing import TemporaryVault

GENERATIONS, FACTS, SKILLS, LIFESPAN = 1_000, 2_000, 200, 32_000
CHANCE = random.Random(0)
WORDS = ["".join(CHANCE.choices("abcdefghijklmnopqrstuvwxyz", k=CHANCE.randint(3, 8))) for _ in range(5_000)]
WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]  # as in a real language


def words(count: int) -> str:
    return " ".join(CHANCE.choices(WORDS, WEIGHTS, k=count))


class Worker:
    """Writes one file in each generation, and then claims a full context."""

    info = gca.ModelInfo("worker", window=200_000)

    def complete(self, request: gca.Request) -> gca.Reply:
        if request.role != "primary":
            return gca.Reply(f"<state>{words(300)}</state><next_steps>{words(50)}</next_steps>")
        call = gca.ToolCall("write_file", {"path": "notes.txt", "content": words(600)})
        return gca.Reply(calls=(call,), usage=gca.Usage(LIFESPAN))


def measure(folder: Path) -> None:
    vault, births = TemporaryVault(folder), list[int]()

    def run(generations: int) -> None:
        def listen(event: gca.Event) -> None:
            births.extend([event.data["context"]] if event.type == "generation_started" else [])

        vault.run("Work.", Worker(), lifespan=LIFESPAN, shadow=False, max_generations=generations, on_event=listen)

    run(GENERATIONS - 1)
    knowledge = vault.path / "Knowledge"
    for number in range(FACTS):
        (knowledge / "Memory" / f"fact {number}.md").write_text(words(15))
    for number in range(SKILLS):
        (skill := knowledge / "Skills" / f"skill-{number}").mkdir()
        (skill / "SKILL.md").write_text(f"---\ndescription: {words(25)}\n---\n{words(200)}")
    run(GENERATIONS)

    index, times = Index(Store.of_vault(vault.path), knowledge), []
    for query in ["first", *(words(CHANCE.randint(1, 4)) for _ in range(100))]:
        start = time.perf_counter()
        index.search(query, 6)
        times.append(1000 * (time.perf_counter() - start))
    print(f"\nBirth of generation {len(births):,}: {births[-1] / LIFESPAN:.0%} of a lifespan of {LIFESPAN:,}")
    print(
        f"recall: median {statistics.median(times[1:]):.0f} ms, slowest {max(times[1:]):.0f} ms of 100 queries;", end=""
    )
    print(f" the first, which builds the index, {times[0] / 1000:.1f} s")
