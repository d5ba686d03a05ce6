"""Reads a trial's journal as plain JSON, so that the figures do not depend on gca's own accounting."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench.trials import billing, pictures
from bench.trials.chat import Json
from bench.trials.workspace import journal_files

LINE_NUMBER = re.compile(r"^\s*\d+[:\t-]")
MIN_LINE_LENGTH = 25  # Shorter lines often match by chance.


class Bill(NamedTuple):
    """The recorded usage of one request."""

    agent: str
    prompt: int
    cached: int
    output: int

    @property
    def cost(self) -> float:
        return billing.cost(self.prompt, self.cached, self.output)


@dataclass
class Turn:
    """One working request of the Primary, with the results of the calls in its reply."""

    bill: Bill
    has_calls: bool
    result_tokens: int = 0
    """The tokens of the results, less those of the lines that were re-read."""


@dataclass
class Generation:
    earlier_lines: set[str]
    """The lines that earlier generations got from tools."""
    lines: set[str] = field(default_factory=set)
    bills: list[Bill] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    read: int = 0
    """The characters in the lines of tool results that are long enough to count."""
    reread: int = 0
    """The part of `read` that an earlier generation had seen, and this one had not yet."""
    cause: str = ""
    files_changed: int | None = None
    checks_passed: bool = False
    end_reason: str = ""

    def add(self, record: Json) -> None:
        match record:
            case {"type": "replied", "agent": agent, "reply": reply}:
                self.bills.append(_bill(agent, reply))
                if agent == "primary" and not self.cause:
                    self.turns.append(Turn(self.bills[-1], bool(reply.get("calls"))))
            case {"type": "predecessor_answered", "reply": dict(reply)}:
                self.bills.append(_bill("predecessor", reply))
            case {"type": "reported", "event": {"type": "replied", "agent": agent, "reply": reply}}:
                self.bills.append(_bill("helper" if agent == "primary" else agent, reply))
            case {"type": "tell", "message": {"sender": "tool", "text": text}}:
                new_text = self._read_result(text)
                if self.turns and not self.cause:
                    self.turns[-1].result_tokens += billing.count_tokens(new_text) + sum(
                        pictures.tokens_of(image["width"], image["height"])
                        for image in record["message"].get("images", ())
                    )
            case {"type": "retire", "cause": cause}:
                self.cause = cause
            case {"type": "commit", "handoff": handoff}:
                changes = handoff.get("ledger", {}).get("changes")
                self.cause, self.files_changed = handoff["cause"], None if changes is None else len(changes)
            case {"type": "checked", "verdict": verdict} if not record.get("order"):
                self.checks_passed = _has_passed(verdict)
            case {"type": "end", "reason": reason}:
                self.end_reason = reason
            case {"type": "resumed"}:
                self.end_reason = ""

    def _read_result(self, text: str) -> str:
        """Count a tool result's lines, and return it without those that were re-read."""
        kept = []
        for whole_line in text.split("\n"):
            line = LINE_NUMBER.sub("", whole_line).strip()
            is_reread = line in self.earlier_lines and line not in self.lines
            if len(line) >= MIN_LINE_LENGTH:
                self.read += len(line)
                self.reread += len(line) * is_reread
                self.lines.add(line)
            if not is_reread:
                kept.append(whole_line)
        return "\n".join(kept)


def read_generations(folder: Path) -> list[Generation]:
    generations: list[Generation] = []
    seen: set[str] = set()
    for path in journal_files(folder):
        generation = Generation(seen)
        # What follows the last newline is either nothing, or a record that gca is still writing.
        for line in path.read_bytes().split(b"\n")[:-1]:
            generation.add(json.loads(line)["record"])
        generations.append(generation)
        seen = seen | generation.lines
    return generations


def _bill(agent: str, reply: Json) -> Bill:
    usage = reply.get("usage") or {}
    return Bill(agent, usage.get("input", 0), usage.get("cache_read", 0), usage.get("output", 0))


def _has_passed(verdict: Json) -> bool:
    outputs = [result["output"] for result in verdict.get("results", [])]
    all_passed = all(output.get("exit_code") == 0 and not output.get("stopped") for output in outputs)
    return bool(outputs) and all_passed and not verdict.get("tampered")
