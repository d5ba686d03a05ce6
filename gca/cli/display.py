"""What the terminal shows. All text passes through `echo`, so an agent's escape codes never reach it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import re
import shutil
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from gca.util.formatting import count, dollars, duration
from gca.vault.markdown import escape_controls

if TYPE_CHECKING:
    from gca.core.schema.handoff import Handoff
    from gca.core.schema.results import Change, Verdict
    from gca.reports.events import Event
    from gca.reports.status import Status

_TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_|conftest)[^/]*$|[._](test|spec)\.\w+$")


def echo(text: str = "", *, err: bool = False) -> None:
    click.echo(escape_controls(text), err=err)


def echo_json(value: Any, **more: object) -> None:
    click.echo(json.dumps({**more, **dataclasses.asdict(value)}))


def event_line(event: Event) -> str:
    gauge = f"{event.data['context'] / event.data['lifespan']:4.0%}" if event.type == "tool_call" else ""
    lead = {"tool_call": "> ", "tool_result": "  ", "reply": "| ", "warning": "Warning: "}.get(event.type, "")
    return f"{event.time[11:19]} g{event.generation:<2} {gauge:>4} {lead}{event.text}"


def show_progress(event: Event) -> None:
    # A mission outlives a closed pipe or terminal.
    with contextlib.suppress(OSError):
        if event.type == "run_started":
            echo(opening(event) + "\n")
        elif event.type == "warning":
            echo(f"Warning: {event.text}", err=True)
        elif event.text and event.type != "run_ended":
            echo(event_line(event))


def show_json(event: Event) -> None:
    with contextlib.suppress(OSError):
        echo_json(event)
        if event.type == "warning":
            echo(f"Warning: {event.text}", err=True)


def table(rows: Sequence[tuple[str, str]]) -> str:
    return "\n".join(f"{name:<11}{value}" for name, value in rows if value)


def status_rows(status: Status) -> list[tuple[str, str]]:
    cached = f", {status.cached_tokens / status.tokens:.0%} from cache" if status.cached_tokens else ""
    return [
        ("Generation", str(status.generation)),
        (
            "Cost",
            f"{dollars(status.cost)}{' (an estimate)' * status.cost_estimated} for {status.tokens:,} tokens{cached}",
        ),
        ("Time", duration(status.seconds)),
        ("Vault", status.vault),
    ]


def check_rows(verdict: Verdict | None) -> list[tuple[str, str]]:
    if not verdict:
        return []
    when = "" if verdict.generation else " at the start"
    rows = [("Check", f"{c.command}: {'passed' if c.passed else 'failed'}{when}") for c in verdict.results]
    return rows + [("Check", f"protected files had changed: {', '.join(verdict.tampered)}")] * bool(verdict.tampered)


def diffstat(changes: Sequence[Change], most: int | None = 15) -> str:
    if not changes:
        return "No files changed."
    tests = [change for change in changes if _TEST_FILE.search(change.path)]
    shown = sorted(changes, key=lambda change: change not in tests)[:most]
    width = max(len(change.path) for change in shown)
    lines = [f"  {c.path:<{width}}  {c.status:<7} +{c.added} -{c.removed}{'  (test)' * (c in tests)}" for c in shown]
    if len(changes) > len(shown):
        lines.append(f"  and {len(changes) - len(shown):,} more")
    added, removed = sum(c.added for c in changes), sum(c.removed for c in changes)
    review = f" Review the {count(len(tests), 'test file')} among them." if tests else ""
    return "\n".join([f"{count(len(changes), 'file')} changed, +{added} -{removed}.{review}", *lines])


def side_by_side(recorded: Handoff, live: Handoff) -> str:
    width = max(30, (shutil.get_terminal_size((120, 24)).columns - 3) // 2)
    rows: list[tuple[str, ...]] = [("RECORDED", "LIVE")]
    for (title, left), right in zip(_sections(recorded).items(), _sections(live).values(), strict=True):
        columns = [
            [w for line in escape_controls(t).split("\n") for w in textwrap.wrap(line, width)] for t in (left, right)
        ]
        if left or right:
            rows += [("", ""), (f"{title}:", f"{title}:"), *itertools.zip_longest(*columns, fillvalue="")]
    return "\n".join(f"{left:<{width}} | {right}".rstrip() for left, right in rows)


def _sections(handoff: Handoff) -> dict[str, str]:
    return {
        "By": handoff.by,
        "State": handoff.thought.state,
        "Roadblocks": handoff.thought.roadblocks,
        "Next steps": handoff.thought.next_steps,
        "Facts": "\n".join(f"{fact.name}: {fact.value}" for fact in handoff.facts),
        "The audit asked": handoff.gaps,
        "The audit recovered": handoff.answer,
    }


def opening(event: Event) -> str:
    return table(_opening(event.data))


def _opening(data: dict[str, Any]) -> list[tuple[str, str]]:
    scripted = " (no model is called: replies are played from this file)" * data["model"].startswith("script:")
    window = f"; the model takes {data['window']:,}" if data["window"] and not scripted else ""
    shadow = f"Shadow at {data['shadow_at']:.0%}" if data["shadow_model"] else "no Shadow"
    free = not data["priced"] and not scripted
    limits = [
        data["max_cost"] and f"${data['max_cost']:g}",
        data["max_time"] and duration(data["max_time"]),
        data["max_generations"] and count(data["max_generations"], "generation"),
    ]
    return [
        ("Model", data["model"] + scripted),
        ("Shadow", data["shadow_model"] if data["shadow_model"] != data["model"] else ""),
        ("Lifespan", f"{data['lifespan']:,} tokens ({shadow}, handoff at {data['handoff_at']:.0%}){window}"),
        ("Mode", data["mode"] if data["mode"] != "relay" else ""),
        ("Limits", ", ".join(filter(None, limits)) + "; the model is taken to be free (--price sets one)" * free),
        ("Verify", "; ".join(data["verify"]) or "nothing, so the mission will end unverified"),
        ("Workspace", data["workspace"]),
        ("Vault", data["vault"]),
        ("Sandbox", data["sandbox"]),
    ]
