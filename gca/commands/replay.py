"""Replays a recording, and says where it differs. Nothing here writes, runs a tool or uses the network."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gca.commands.preflight.prompts import load_templates, read_overrides
from gca.core.replay import AdjustSetup, Position, ReplayResult
from gca.core.schema import records as r
from gca.core.schema.setup import Setup
from gca.errors import BadInput
from gca.store.journal import Journal, read_entries
from gca.vault.layout import Vault
from gca.vault.settings import with_flags
from gca.version import __version__

_DERIVED = ("tokens", "size", "fingerprint", "max_output")  # they follow from any other difference


@dataclass(frozen=True)
class Recording:
    """Journal files, by generation: a vault's, or the one in a fixture."""

    files: dict[int, Path]
    journal: Journal | None = None

    @classmethod
    def open(cls, source: Vault | Path, generation: int | None = None, mission: int | None = None) -> "Recording":
        if isinstance(source, Vault):
            journal = Journal(source.require().store, mission)
            if not (numbers := journal.generations()):
                raise BadInput(f"The mission in {source.root} has not started. Start it with `gca run`.")
            whole = cls({number: journal.path(number) for number in range(1, numbers[-1] + 1)}, journal)
        elif source.is_file():
            opening = read_entries(source)[0].record
            assert isinstance(opening, r.OpenGeneration)
            whole = cls({opening.mission.generation: source})
        else:
            raise BadInput(f"There is no fixture {source}. Make one with `gca export --generation N FILE`.")
        if generation and generation not in whole.files:
            raise BadInput(
                f"There is no generation {generation}. Choose one from {min(whole.files)} to {max(whole.files)}."
            )
        return cls({generation: whole.files[generation]}, whole.journal) if generation else whole

    def entries(self) -> Iterator[r.Entry]:
        for number, path in self.files.items():
            yield from self.journal.read(number) if self.journal else read_entries(path)

    def explain_failure(self, result: ReplayResult) -> str:
        altered = [f"{self._where(result.altered)} was changed after it was recorded."] if result.altered else []
        if not (difference := result.difference):
            compared = result.uncompared_policy is None
            return f"{altered[0]} No later decision depends on the change." if compared else altered[0]
        lines = [*altered, f"{self._where(difference.position)} differs: {_name(difference.recorded)}."]
        if isinstance(difference.derived, str):
            lines.append(difference.derived)
        else:
            lines += _diff(difference.recorded, difference.derived)
        if (version := difference.gca_version) not in ("", __version__):
            lines.append(f"It was recorded by gca {version}, and this is {__version__}: the version may be the cause.")
        return "\n".join(lines)

    def _where(self, position: Position) -> str:
        return f"Generation {position.generation}, {self.files[position.generation]}, line {position.line},"


def what_if(flags: Mapping[str, object]) -> AdjustSetup:
    """`flags` are settings, of which `prompts` is a folder to lay over the recorded templates."""
    folder = flags.get("prompts")
    templates = read_overrides(Path(str(folder)), load_templates()) if folder else {}
    settings = {name: value for name, value in flags.items() if name != "prompts"}

    def adjust(setup: Setup) -> Setup:
        return replace(setup, settings=with_flags(setup.settings, settings), templates=setup.templates | templates)

    return adjust


def _name(record: r.Record) -> str:
    match record:
        case r.StartContext(agent):
            return f"the {agent.title()}'s first context"
        case r.AppendMessage(message):
            return "a tool's result" if message.sender == "tool" else "a message to the Primary"
        case r.CallModel(agent):
            return f"a request to the {agent.title()}"
        case r.SaveHandoff():
            return "the handoff"
    return f"the step `{record.__struct_config__.tag}`"


def _diff(recorded: r.Record, derived: r.Decision) -> list[str]:
    if type(recorded) is not type(derived):
        cause = getattr(derived, "cause", None) or getattr(derived, "reason", None)
        size = f" at {derived.size:,} tokens" if isinstance(derived, r.CallModel | r.StartHandoff) else ""
        return [f"In its place now comes {_name(derived)}{f' ({cause})' if cause else ''}{size}."]
    for skipped in (_DERIVED, ()):
        before, after = (list(_lines(msgspec.to_builtins(record), "", skipped)) for record in (recorded, derived))
        if before != after:
            break
    return list(difflib.unified_diff(before, after, "recorded", "replayed", lineterm="", n=2))[:80]


def _lines(value: object, name: str, skipped: tuple[str, ...]) -> Iterator[str]:
    """One line for each field, and for each line of a text, so that a diff shows only what changed."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in skipped:
                yield from _lines(item, f"{name}.{key}".lstrip("."), skipped)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _lines(item, name, skipped)
    elif "\n" in str(value):
        yield from (f"{name}:", *(f"    {line}" for line in str(value).split("\n")))
    else:
        yield f"{name}: {value}"
