"""Finds the bytes of a recording's images, and puts them back into requests."""

import msgspec

from gca.commands.preflight.prompts import load_templates
from gca.commands.replay import Recording
from gca.core.schema import records as r
from gca.core.schema.messages import Message, Request
from gca.core.templates import result_renderer
from gca.models import Model
from gca.runtime.stored_images import ModelWithImages, with_image_bytes
from gca.util.encoding import decode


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


def model_with_images(recording: Recording, model: Model) -> Model:
    """Return a model that can be sent the recording's contexts."""
    return ModelWithImages(model, images_of(recording).get, result_renderer(load_templates()))


class _FirstLine(msgspec.Struct):
    images: dict[str, bytes] = {}
