"""Kills gca's commands with `kill -9` at seeded moments, and checks that nothing is lost and that the advice works."""

import argparse
import itertools
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tests.support.crashes.killing import load_gca
from tests.support.crashes.over_http import crash_mission
from tests.support.crashes.project import Project
from tests.support.crashes.scenarios import SCENARIOS, first_mission
from tests.support.harness import needs_bubblewrap

OVER_HTTP = "run over HTTP"
KILLS_FOR_ONE_OVER_HTTP = 50
MAX_ROUNDS = 30


class Job(NamedTuple):
    seed: int
    kills: Counter


@dataclass
class Result:
    kills: Counter
    ctrl_cs: Counter = field(default_factory=Counter)
    left_unfinished: Counter = field(default_factory=Counter)
    failure: str = ""


def plan_jobs(kills, seed):
    """Share out the kills. Each job is one repository, and takes one of each command before a second of any."""
    shares = {name: share for name, (_, share) in SCENARIOS.items()}
    names = [name for turn in range(max(shares.values())) for name, share in shares.items() if share > turn]
    over_http = kills // KILLS_FOR_ONE_OVER_HTTP
    starts = range(0, kills - over_http, len(names))
    counts = [Counter(names[: kills - over_http - start]) for start in starts]
    counts += [Counter({OVER_HTTP: min(10, over_http - start)}) for start in range(0, over_http, 10)]
    return [Job(*pair) for pair in zip(itertools.count(seed), counts)]


def variant(seed):
    has_sandbox = not needs_bubblewrap.args[0]
    return {
        "commit": bool(seed & 4),
        "plan": bool(seed & 1),
        "sandbox": "required" if seed & 2 and has_sandbox else "off",
    }


def do_job(job):
    folder = Path(tempfile.mkdtemp(prefix=f"gca-crash-{job.seed}-")).resolve()
    (folder / "home").mkdir()
    os.environ["HOME"] = str(folder / "home")
    result = _kill_over_http(job, folder) if OVER_HTTP in job.kills else _kill_in_project(job, folder)
    if not result.failure:
        shutil.rmtree(folder)
    return result


def _kill_over_http(job, folder):
    landed, seeds = 0, itertools.count(job.seed)
    try:
        while landed < job.kills[OVER_HTTP]:
            (workspace := folder / str(seed := next(seeds))).mkdir()
            counts = crash_mission(workspace, seed, job.kills[OVER_HTTP] - landed, variant(seed)["sandbox"])
            landed += counts.total() - counts["start-up"]
    except Exception:
        return Result(Counter({OVER_HTTP: landed}), failure=f"Seed {job.seed}, in {folder}:\n{traceback.format_exc()}")
    return Result(Counter({OVER_HTTP: landed}))


def _kill_in_project(job, folder):
    project, failure = Project(folder, random.Random(job.seed), **variant(job.seed)), ""
    try:
        first_mission(project, job.kills["run"])
        project.check()
        for rounds in itertools.count():
            if not (missing := job.kills - project.kills):
                break
            assert rounds < MAX_ROUNDS, f"these commands keep ending before their kill: {list(missing)}"
            for name in project.rng.sample(list(missing), len(missing)):
                SCENARIOS[name][0](project, missing[name])
                project.check()
        for mission in range(1, project.store.mission_number()):
            project.gca("replay", "--mission", mission)
        project.gca("replay")
    except Exception:
        (folder / "commands.txt").write_text("\n".join(project.log))
        failure = f"Seed {job.seed} {variant(job.seed)}, kept in {folder}:\n{project.log[-1]}\n{traceback.format_exc()}"
    return Result(project.kills, project.ctrl_cs, project.left_unfinished, failure)


def main():
    parser = argparse.ArgumentParser(prog="scripts/crash-test", description=__doc__)
    parser.add_argument("kills", nargs="?", type=int, default=1000, help="how many kills (default: 1000)")
    parser.add_argument("--seed", type=int, default=0, help="the first repository's seed (default: 0)")
    parser.add_argument("--workers", type=int, default=2, help="how many repositories at a time (default: 2)")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("GCA_", "GIT_", "XDG_")) or name.endswith("_API_KEY")]:
        del os.environ[name]
    if needs_bubblewrap.args[0]:
        print("bubblewrap cannot run here, so no run has a sandbox.")
    started, jobs, results = time.monotonic(), plan_jobs(options.kills, options.seed), []
    with ProcessPoolExecutor(options.workers, initializer=load_gca) as pool:
        for result in pool.map(do_job, jobs):
            results.append(result)
            print(result.failure, end="", flush=True)
    fields = ("kills", "ctrl_cs", "left_unfinished")
    columns = [sum((getattr(result, name) for result in results), Counter()) for name in fields]
    print(f"{'Command':<15}{'kill -9':>9}{'Ctrl-C':>9}{'Left unfinished':>17}")
    for name in (*SCENARIOS, OVER_HTTP):
        print(f"{name:<15}{columns[0][name]:>9}{columns[1][name]:>9}{columns[2][name] or '':>17}")
    failures, seconds = sum(bool(result.failure) for result in results), time.monotonic() - started
    print(f"{columns[0].total()} kills in {len(jobs)} workspaces, in {seconds:.0f} s. {failures} of them failed.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
