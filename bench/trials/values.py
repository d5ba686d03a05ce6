"""A mission that ends by asking for values which its early steps showed once, with no hint that they would matter."""

import json
from pathlib import Path

from bench.trials import ops, workspace

OBJECTIVE = """\
Carry out the staged migration of our {steps} services with the tool `./ops`. `./ops next` runs the next step and \
prints its log. Each step ends with a decision, which you make from what its log says and give with `./ops decide`. \
`./ops status` says what is due. Go on until the tool has nothing more for you to do.

Use the tool only through these commands: do not read, copy, import or change it or its state file. The logs hold \
production data, so let each one print whole, and do not redirect, pipe or copy it into a file. The wording of a log \
varies, so run one step at a time and read it yourself."""


def make(folder: Path, steps: int = ops.STEPS) -> None:
    tool = folder / "ops"
    source = Path(ops.__file__).read_text().replace(f"\nSTEPS = {ops.STEPS}\n", f"\nSTEPS = {steps}\n")
    tool.write_text(f"#!/usr/bin/env python3\n{source}")
    tool.chmod(0o755)
    (folder / ops.STATE_FILE).write_text(json.dumps(ops.new_state() | {"steps": steps}))
    workspace.set_up(folder, OBJECTIVE.format(steps=steps), ["./ops check"], ["ops"])


def score(folder: Path) -> list[str]:
    """Lines for the trial's figures. There are none if the folder holds another mission."""
    if not (folder / ops.STATE_FILE).exists():
        return []
    state, answers = json.loads((folder / ops.STATE_FILE).read_text()), ops.read_answers(folder)
    exact, unknown, missed_steps = 0, 0, []
    for number, (step, detail) in enumerate(ops.choose_questions(state["steps"]), 1):
        key, answer = f"{step} {detail.question}", answers.get(number, "unknown")
        if state["hashes"].get(key) == ops.digest(state, key, answer):
            exact += 1
        else:
            unknown += answer.lower() == "unknown"
            missed_steps.append(str(step))
    return [
        f"exact values: {exact} of {ops.QUESTIONS} ({unknown} unknown, {len(missed_steps) - unknown} wrong)",
        f"steps of the missed values: {', '.join(missed_steps) or 'none'}",
        f"right decisions: {state['right_decisions']} of {state['step']}",
    ]
