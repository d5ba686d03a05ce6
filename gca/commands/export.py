"""Turns a recording into a fixture or a script."""

from collections.abc import Iterator

import msgspec
import yaml

from gca.commands.preflight.prompts import load_templates
from gca.commands.replay import Recording
from gca.core.reducer import apply
from gca.core.schema import records as r
from gca.core.schema.messages import Json, Message, Request, ToolCall
from gca.core.state.generation import State
from gca.core.templates import result_renderer
from gca.models.script import ScriptedReply
from gca.runtime.stored_images import with_image_bytes
from gca.store.journal import encode_entry
from gca.util.encoding import decode


def as_fixture(recording: Recording) -> str:
    """Return the recording as a journal file that contains its own blobs.

    The first line gains a `lines` field with the number of lines, so that a truncated file can be detected.
    If any images were sent, it also gains an `images` field with their bytes.
    """
    lines = [encode_entry(entry).decode() for entry in recording.entries()]
    after_first_brace = "".join(lines)[1:]
    images = images_of(recording)
    images_field = f'"images":{msgspec.json.encode(images).decode()},' if images else ""
    return f'{{"lines":{len(lines)},{images_field}' + after_first_brace


def images_of(recording: Recording) -> dict[str, bytes]:
    """Return the bytes of the images that the recording's contexts hold, by hash. Any that are lost are left out."""
    if not recording.journal:
        (fixture,) = recording.files.values()
        decoded = decode(fixture.read_bytes())
        return msgspec.json.decode(decoded.text.strip().split("\n")[0], type=_FirstLine).images if decoded else {}
    names: list[str] = []
    for entry in recording.entries():
        match entry.record.decision if isinstance(entry.record, r.HelperDecision) else entry.record:
            case r.StartContext(images=images) | r.AppendMessage(message=Message(images=images)):
                names += (image.blob for image in images)
    return {name: data for name in dict.fromkeys(names) if (data := recording.journal.blobs.find(name))}


def requests_with_images(recording: Recording, requests: list[Request]) -> list[Request]:
    """Return the recording's requests as a model got them, with the bytes of their images."""
    if not any(message.images for request in requests for message in request.messages):
        return requests
    images, render_result = images_of(recording), result_renderer(load_templates())
    return [with_image_bytes(request, images.get, render_result) for request in requests]


class _FirstLine(msgspec.Struct):
    images: dict[str, bytes] = {}


def as_script(recording: Recording) -> str:
    """Return the models' replies as a YAML script, which `--model script:FILE` can play."""
    lines = msgspec.json.decode(msgspec.json.encode(list(_scripted_replies(recording))))
    heading = "# Replies recorded by gca. Play them with --model script:FILE, on the workspace as it first stood.\n"
    return heading + yaml.dump(lines, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _scripted_replies(recording: Recording) -> Iterator[ScriptedReply]:
    state = None
    for entry in recording.entries():
        state = apply(state, entry) if state else State.open(entry)
        record = entry.record
        event = record.event if isinstance(record, r.HelperEvent) else record
        if not isinstance(event, r.ModelReplied):
            continue
        assignment = state.helpers[record.helper].assignment if isinstance(record, r.HelperEvent) else None
        role = assignment.role if assignment else r.ROLE_OF_PURPOSE[state.contexts[event.agent].purpose]
        reply = event.reply
        calls = tuple({call.name: _arguments_with_relative_path(call, state.setup.workspace)} for call in reply.calls)
        yield ScriptedReply(role, state.mission.generation, reply.text, calls, reply.stop, reply.usage)


def _arguments_with_relative_path(call: ToolCall, workspace: str) -> Json:
    """Make the call's `path` relative to the workspace, so that the script can be played in another folder."""

    def relative(holder: Json) -> Json:
        path = holder.get("path")
        return holder | {"path": path.removeprefix(f"{workspace}/")} if isinstance(path, str) else holder

    arguments = relative(call.arguments)
    if isinstance(edits := arguments.get("edits"), list):
        return arguments | {"edits": [relative(edit) if isinstance(edit, dict) else edit for edit in edits]}
    return arguments


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a YAML block, which is easier to read and edit."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
