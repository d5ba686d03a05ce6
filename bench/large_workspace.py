"""Times a step and a handoff of `gca run --protect`, in a workspace of 9,500 files and in one of 95,000."""

import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

SIZES = (9_500, 95_000)
FILES_PER_FOLDER = 19
STEPS_PER_GENERATION = 20
GENERATIONS = 3
# A tenth of the files are tests. The last case protects 5 or 50 of them, and the others protect them all.
CASES = {
    "folder": ["--protect", "tests/**"],
    "name": ["--protect", "test_*.py"],
    "existing": ["--protect-existing", "tests/**"],
    "few": ["--protect", "test_*00_0.py"],
}


class Times(NamedTuple):
    """Each time is in seconds."""

    start: float
    step: float
    handoff: float
    check: float


def make_workspace(folder: Path, size: int) -> None:
    for number in range(size // FILES_PER_FOLDER):
        top, prefix = ("tests", "test") if number % 10 == 0 else ("src", "module")
        (package := folder / top / f"part_{number // 100}" / f"package_{number}").mkdir(parents=True)
        for index in range(FILES_PER_FOLDER):
            (package / f"{prefix}_{number}_{index}.py").write_text(f"VALUE = {number}, {index}\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"], ["gc", "-q"]):
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True)


def write_script(path: Path) -> None:
    """Each step adds to a file and makes a folder, as work does."""
    lines: list[dict[str, object]] = []
    for generation in range(1, GENERATIONS + 1):
        for step in range(STEPS_PER_GENERATION):
            command = f"mkdir -p work/{generation}-{step} && echo {generation} {step} | tee -a work/log"
            lines.append({"generation": generation, "calls": [{"bash": {"command": command}}]})
        lines.append({"role": "handoff", "generation": generation, "text": "Go on."})
    for call in ({"bash": {"command": "true"}}, {"finish": {"summary": "Done."}}):
        lines.append({"generation": GENERATIONS + 1, "calls": [call]})
    path.write_text(json.dumps(lines))


def measure(workspace: Path, script: Path, flags: Sequence[str]) -> Times:
    """Run one mission. A step or a handoff lasts from one tool call to the next, and a step's time is the mean."""
    verify = f"test $(wc -l < work/log) = {GENERATIONS * STEPS_PER_GENERATION}"
    command = [sys.executable, "-P", "-m", "gca", "run", "Work.", "--verify", verify, "--json"]
    command += ["--model", f"script:{script}"]
    started, calls, last_seen = time.perf_counter(), [], {}
    with subprocess.Popen([*command, *flags], cwd=workspace, stdout=subprocess.PIPE) as child:
        assert child.stdout
        for event in map(json.loads, child.stdout):
            last_seen[event["type"]] = time.perf_counter()
            if event["type"] == "tool_call":
                calls.append((event["generation"], last_seen["tool_call"]))
    if child.returncode != 0 or calls[-1][0] != GENERATIONS + 1:
        sys.exit(f"The mission with {flags} exited {child.returncode}, or did not hand off as scripted.")
    for name in ("GCA_Vault", "work"):
        shutil.rmtree(workspace / name)
    gaps = [(before[0] != after[0], after[1] - before[1]) for before, after in itertools.pairwise(calls)]
    return Times(
        start=calls[0][1] - started,
        step=statistics.mean(seconds for is_handoff, seconds in gaps if not is_handoff),
        handoff=statistics.median(seconds for is_handoff, seconds in gaps if is_handoff),
        check=last_seen["check"] - last_seen["checking"],
    )


def compare_sizes(rounds: int, only: Sequence[str] | None) -> None:
    if unknown := set(only or ()) - CASES.keys():
        sys.exit(f"There is no case named {', '.join(sorted(unknown))}. Choose from: {', '.join(CASES)}.")
    with tempfile.TemporaryDirectory() as folder:
        write_script(script := Path(folder, "script.yaml"))
        workspaces = [Path(folder, str(size)) for size in SIZES]
        for workspace, size in zip(workspaces, SIZES, strict=True):
            make_workspace(workspace, size)
        print(f"Each pair is for {SIZES[0]:,} and {SIZES[1]:,} files.")
        print(f"{'':<30}{'sandbox':<9}{'step ms':>14}{'ratio':>7}{'handoff s':>14}{'check s':>14}{'start s':>14}")
        for name, sandbox in itertools.product(only or CASES, ("off", "required")):
            flags = [*CASES[name], "--sandbox", sandbox]
            # The sizes take turns, so that a busy spell on the machine falls on both alike.
            results = [[measure(workspace, script, flags) for workspace in workspaces] for _ in range(rounds)]
            small, large = (
                Times(*map(statistics.median, zip(*times, strict=True))) for times in zip(*results, strict=True)
            )
            print(
                f"{' '.join(CASES[name]):<30}{sandbox:<9}{small.step * 1000:7.0f}{large.step * 1000:7.0f}"
                f"{large.step / small.step:7.2f}{small.handoff:7.2f}{large.handoff:7.2f}"
                f"{small.check:7.2f}{large.check:7.2f}{small.start:7.1f}{large.start:7.1f}",
                flush=True,
            )
