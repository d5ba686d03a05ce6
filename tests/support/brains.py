"""Scripted models for the fake provider. Each knows only what the request in front of it holds."""

import hashlib
import re

from tests.support.wire import Say

FILLER = "the quick brown fox jumps over the lazy dog and runs far away into the dark green wood\n"


def bash(command, **more):
    return Say(calls=[("bash", {"command": command, **more})])


def call(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


def finish(summary="All done."):
    return call("finish", summary=summary)


def final_thought(state="Work is under way.", next_steps="Carry on with it.", more=""):
    return Say(
        f"<final_thought><state>{state}</state><roadblocks>None.</roadblocks>"
        f"<next_steps>{next_steps}</next_steps>{more}</final_thought>"
    )


def quiet_shadow(seen):
    return Say("nothing to add" if "<gaps>" in seen.last else "<notes>All is in order.</notes>")


def by_role(primary, handoff=lambda seen: final_thought(), shadow=quiet_shadow, **others):
    brains = {
        "primary": primary,
        "handoff": handoff,
        "shadow": shadow,
        "review": lambda seen: finish("It is there."),
        **others,
    }
    return lambda seen: brains[seen.role](seen)


def plays(*replies, **roles):
    """The Primary gives these replies in turn, across generations, and then finishes."""
    remaining = list(replies)
    return by_role(lambda seen: remaining.pop(0) if remaining else finish(), **roles)


def fill(tag):
    """A call that changes the workspace, with a reply that claims a context far past any threshold."""
    usage = {"prompt_tokens": 150_000, "input_tokens": 150_000}
    return Say(calls=[("bash", {"command": f"echo {tag} >> work.txt"})], usage=usage)


class Chain:
    """A mission in which only each step's result names the next, in the middle of 1,000 tokens."""

    def __init__(self, workspace, length, lines=46):
        self.log = workspace / "steps.log"
        self.steps = [f"{n}-{hashlib.sha1(str(n).encode()).hexdigest()[:8]}" for n in range(1, length + 1)]
        (workspace / "steps").mkdir()
        for number, step in enumerate(self.steps, 1):
            following = self.steps[number] if number < length else f"{length + 1}-end"
            half = FILLER * (lines // 2)
            (workspace / "steps" / step).write_text(f"{half}NEXT {following}\n{half}")
        self.arguments = [f"Follow the chain. NEXT {self.steps[0]}", "--verify", f"grep -q {self.steps[-1]} steps.log"]
        self.arguments += ["--sandbox", "off"]  # it has tests of its own, and would double the time of these many steps

    def position(self, seen):
        return max(re.findall(r"NEXT (\d+-\w+)", seen.text), key=lambda step: int(step.split("-")[0]))

    def primary(self, seen):
        step = self.position(seen)
        return finish() if step.endswith("-end") else bash(f"echo {step} >> steps.log; cat steps/{step}")

    def handoff(self, seen):
        return final_thought("The earlier steps are done.", f"NEXT {self.position(seen)}")

    def brain(self, **roles):
        return by_role(**{"primary": self.primary, "handoff": self.handoff, **roles})

    def walked(self):
        return self.log.read_text().split()
