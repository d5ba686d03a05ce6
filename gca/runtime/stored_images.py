"""Keeps the bytes of images among the blobs, and puts them back into each request on its way to a model."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.schema.messages import Fault, Image, Message, Reply, Request
from gca.core.schema.setup import ModelInfo
from gca.core.templates import RenderResult
from gca.models import Model
from gca.store.blobs import Blobs

FindImage = Callable[[str], bytes | None]
"""Returns the bytes that have this hash, or None if they are lost."""


def store_images(blobs: Blobs, images: tuple[Image, ...]) -> tuple[Image, ...]:
    """Store the bytes of each image, and return the images as a record holds them."""
    names = [blobs.put(image.data) for image in images]
    return tuple(
        replace(image, data=b"", blob=name, stored=str(blobs.folder / name))
        for image, name in zip(images, names, strict=True)
    )


@dataclass(frozen=True)
class ModelWithImages:
    """Passes each request on to `model`, with the bytes of its images."""

    model: Model
    find: FindImage
    render_result: RenderResult

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    def complete(self, request: Request) -> Reply | Fault:
        return self.model.complete(with_image_bytes(request, self.find, self.render_result))


def with_image_bytes(request: Request, find: FindImage, render_result: RenderResult) -> Request:
    """If an image is lost, the agent is told so and the mission goes on."""

    def fill(message: Message) -> Message:
        images = [replace(image, data=find(image.blob) or b"") for image in message.images]
        lost = [image.name for image in images if not image.data]
        note = "\n" + render_result("images_left_out", names=lost, reason="lost", detail="") if lost else ""
        return replace(message, text=message.text + note, images=tuple(image for image in images if image.data))

    return replace(request, messages=tuple(fill(each) if each.images else each for each in request.messages))
