"""Kills a mission that talks to the fake provider through an SDK, in a process that starts from nothing."""

import itertools
import random
import re
import subprocess
import sys
import time
from collections import Counter

from gca.core.replay import replay
from gca.core.schema import records as r
from gca.store.journal import Journal
from gca.store.layout import Store
from tests.support.brains import Chain, bash, final_thought, finish
from tests.support.harness import long_sleep, running, tree, wait_for
from tests.support.provider import Provider
from tests.support.wire import Say


def crash_mission(folder, seed, kills, sandbox):
    """Run one mission to its end. Return how often each type of record was the last one before a kill."""
    rng, call_numbers, sleep = random.Random(seed), itertools.count(), long_sleep()
    chain = Chain(folder, 4 * kills + 8)
    journal = Journal(Store.of_vault(folder / "GCA_Vault"))

    def primary(seen):
        step = chain.next_step(seen)
        if step.endswith("-end"):
            return finish()
        # A step is safe to repeat. Each call logs its own number, which shows whether any call ran twice.
        command = f"echo {next(call_numbers)} >> calls.log; grep -qx {step} steps.log || echo {step} >> steps.log"
        say = bash(f"{command}; {sleep} & sleep 0.01; cat steps/{step}")
        job = [("bash", {"command": sleep, "background": True})] if not seen.turn else []
        return Say(calls=job + say.calls)

    def handoff(seen):
        return final_thought(
            next_steps=f"NEXT {chain.next_step(seen)}", more=f'<fact name="g{seen.generation}">1</fact>'
        )

    provider = Provider(chain.brain(primary=primary, handoff=handoff))
    flags = [
        *provider.flags(),
        "--lifespan",
        "12k",
        "--handoff-at",
        "0.55",
        "--shadow-at",
        "0.3",
        "--max-generations",
        "999",
    ]
    command = [sys.executable, "-m", "gca", "run", *chain.arguments, *flags, "--sandbox", sandbox]
    counts, recorded = Counter(), {}
    while True:
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as child:
            if counts.total() < kills:
                if rng.random() < 0.85:  # Otherwise the process is killed while it starts.
                    child.stdout.readline()
                time.sleep(rng.uniform(0, 0.25))
                child.kill()
            output = child.communicate()[0]
        wait_for(lambda: not running(sleep), 10)
        files = {
            name: data[: data.rfind(b"\n") + 1] for name, data in tree(journal.folder).items() if name.endswith("l")
        }
        assert all(files[name].startswith(data) for name, data in recorded.items()), "a recorded line was lost"
        if child.returncode == 0:
            break
        assert child.returncode == -9, output
        counts[type(journal.read(len(files))[-1].record).__name__ if files != recorded else "start-up"] += 1
        recorded = files
    provider.close()

    entries = [entry for generation in journal.generations() for entry in journal.read(generation)]
    outputs = [entry.record.output for entry in entries if isinstance(entry.record, r.ToolRan)]
    results = [step for output in outputs for step in re.findall(r"NEXT (\S+)", output.head)]
    calls = (folder / "calls.log").read_text().split()
    assert chain.steps_done() == chain.steps
    assert len(calls) == len(set(calls)), "a call ran twice"
    assert len(results) == len(set(results)), "a step with a recorded result was asked for again"
    assert not provider.refused
    assert replay(entries).passed
    knowledge, generations = folder / "GCA_Vault" / "Knowledge", len(journal.generations())
    assert len(list(knowledge.glob("History/Generation *.md"))) == generations
    assert len(list(knowledge.glob("Memory/*.md"))) == generations - 1
    return counts
