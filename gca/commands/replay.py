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

# These fields change whenever another one does, so a diff shows them only if nothing else differs.
_DEPENDENT_FIELDS = ("tokens", "size", "fingerprint", "max_output")


@dataclass(frozen=True)
class Recording:
    """The journal files of a vault, or the single file of a fixture, by generation number."""

    files: dict[int, Path]
    journal: Journal | None = None

    @classmethod
    def open(cls, source: Vault | Path, generation: int | None = None, mission: int | None = None) -> "Recording":
        if isinstance(source, Vault):
            journal = Journal(source.require().store, mission)
            numbers = journal.generations()
            if not numbers:
                raise BadInput(f"The mission in {source.root} has not started. Start it with `gca run`.")
            whole = cls({number: journal.path(number) for number in range(1, numbers[-1] + 1)}, journal)
        elif source.is_file():
            opening = read_entries(source)[0].record
            assert isinstance(opening, r.OpenGeneration)
            whole = cls({opening.mission.generation: source})
        else:
            raise BadInput(f"There is no fixture {source}. Make one with `gca export --generation N FILE`.")
        if not generation:
            return whole
        if generation not in whole.files:
            raise BadInput(
                f"There is no generation {generation}. Choose one from {min(whole.files)} to {max(whole.files)}."
            )
        return cls({generation: whole.files[generation]}, whole.journal)

    def entries(self) -> Iterator[r.Entry]:
        for number, path in self.files.items():
            yield from self.journal.read(number) if self.journal else read_entries(path)

    def explain_failure(self, result: ReplayResult) -> str:
        """Say where a replay failed: at a line that was altered, at a decision that differs, or both."""
        lines = []
        if result.altered:
            lines.append(f"{self._where(result.altered)} was changed after it was recorded.")
        difference = result.difference
        if not difference:
            was_compared = result.uncompared_policy is None
            return f"{lines[0]} No later decision depends on the change." if was_compared else lines[0]
        lines.append(f"{self._where(difference.position)} differs: {_describe_record(difference.recorded)}.")
        if isinstance(difference.derived, str):
            lines.append(difference.derived)
        else:
            lines += _describe_difference(difference.recorded, difference.derived)
        version = difference.gca_version
        if version not in ("", __version__):
            lines.append(f"It was recorded by gca {version}, and this is {__version__}: the version may be the cause.")
        return "\n".join(lines)

    def _where(self, position: Position) -> str:
        return f"Generation {position.generation}, {self.files[position.generation]}, line {position.line},"


def setup_adjuster(flags: Mapping[str, object]) -> AdjustSetup:
    """Return a function that applies the settings in `flags` to a recorded setup.

    The `prompts` flag names a folder of templates, which replace the recorded ones that have the same names.
    """
    folder = flags.get("prompts")
    templates = read_overrides(Path(str(folder)), load_templates()) if folder else {}
    settings = {name: value for name, value in flags.items() if name != "prompts"}

    def adjust(setup: Setup) -> Setup:
        return replace(setup, settings=with_flags(setup.settings, settings), templates=setup.templates | templates)

    return adjust


def _describe_record(record: r.Record) -> str:
    match record:
        case r.StartContext(agent):
            return f"the {agent.title()}'s first context"
        case r.AppendMessage(message):
            return "a tool's result" if message.sender == "tool" else "a message to the Primary"
        case r.CallModel(agent):
            return f"a request to the {agent.title()}"
        case r.PreviewVault():
            return "the reading of the vault for the Shadow's audit"
        case r.SaveHandoff():
            return "the handoff"
    return f"the step `{record.__struct_config__.tag}`"


def _describe_difference(recorded: r.Record, derived: r.Decision) -> list[str]:
    if type(recorded) is not type(derived):
        cause = getattr(derived, "cause", None) or getattr(derived, "reason", None)
        size = f" at {derived.size:,} tokens" if isinstance(derived, r.CallModel | r.StartHandoff) else ""
        because = f" ({cause})" if cause else ""
        return [f"In its place now comes {_describe_record(derived)}{because}{size}."]
    for skipped in (_DEPENDENT_FIELDS, ()):
        before = list(_field_lines(msgspec.to_builtins(recorded), "", skipped))
        after = list(_field_lines(msgspec.to_builtins(derived), "", skipped))
        if before != after:
            break
    return list(difflib.unified_diff(before, after, "recorded", "replayed", lineterm="", n=2))[:80]


def _field_lines(value: object, name: str, skipped: tuple[str, ...]) -> Iterator[str]:
    """Yield one line for each field, and for each line of a text, so that a diff shows only what changed."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in skipped:
                yield from _field_lines(item, f"{name}.{key}".lstrip("."), skipped)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _field_lines(item, name, skipped)
    elif "\n" in str(value):
        yield f"{name}:"
        for line in str(value).split("\n"):
            yield f"    {line}"
    else:
        yield f"{name}: {value}"
