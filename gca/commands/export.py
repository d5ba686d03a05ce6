"""Turns a recording into a fixture or a script."""

from collections.abc import Iterator

import msgspec
import yaml

from gca.commands.replay import Recording
from gca.core.reducer import apply
from gca.core.schema import records as r
from gca.core.schema.messages import Json, ToolCall
from gca.core.state.generation import State
from gca.models.script import ScriptedReply
from gca.store.journal import encode_entry


def as_fixture(recording: Recording) -> str:
    """A journal file with its blobs inline, and a count of its lines so that a cut shows."""
    lines = [encode_entry(entry).decode() for entry in recording.entries()]
    return f'{{"lines":{len(lines)},' + "".join(lines)[1:]


def as_script(recording: Recording) -> str:
    lines = msgspec.json.decode(msgspec.json.encode(list(_lines(recording))))
    heading = "# Replies recorded by gca. Play them with --model script:FILE, on the workspace as it first stood.\n"
    return heading + yaml.dump(lines, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _lines(recording: Recording) -> Iterator[ScriptedReply]:
    state = None
    for entry in recording.entries():
        state = apply(state, entry) if state else State.open(entry)
        record = entry.record
        if isinstance(replied := record.event if isinstance(record, r.HelperEvent) else record, r.ModelReplied):
            seat = state.helpers[record.helper].assignment if isinstance(record, r.HelperEvent) else None
            reply, role = replied.reply, seat.role if seat else r.ROLE_OF_PURPOSE[state.contexts[replied.agent].purpose]
            calls = tuple({call.name: _portable(call, state.setup.workspace)} for call in reply.calls)
            yield ScriptedReply(role, state.mission.generation, reply.text, calls, reply.stop, reply.usage)


def _portable(call: ToolCall, workspace: str) -> Json:
    path = call.arguments.get("path")
    return call.arguments | {"path": path.removeprefix(f"{workspace}/")} if isinstance(path, str) else call.arguments


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
