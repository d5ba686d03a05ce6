"""Turns images and PDFs into results that a model can take. `read_media` is for a file, and `combine` for parts."""

import inspect
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from gca.core.schema.messages import PATCH_PIXELS, Image
from gca.core.templates import RenderResult
from gca.core.text import estimate
from gca.shell.output import RawOutput
from gca.shell.runner import Shell
from gca.tools import media_decoder
from gca.util.trusted import plain_environment
from gca.util.waiting import in_background, wait_for

MAX_IMAGE_TOKENS = 1_600  # This is about 1.2 megapixels.
MIN_IMAGE_TOKENS = 200  # Little can be read in a smaller image.
NOTICE_TOKENS = 60  # This much is kept free for the lines that name an image, or say which pages are shown.
MAX_SECONDS = 30
HEADER_BYTES = 1_024

# This matches the first bytes of PNG, JPEG, GIF, WebP, BMP, TIFF, AVIF or HEIC, and ICO.
_IMAGE_HEADER = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|"
    rb"....ftyp(avi[fs]|hei[cx]|mif1)|\0\0\x01\0.\0",
    re.DOTALL,
)
# These are read before any command runs, because the workspace can hold a link to Python, or gca's own source.
_DECODER = (os.path.realpath(sys.executable), "-I", "-S", "-c", inspect.getsource(media_decoder))


class _Picture(msgspec.Struct):
    media_type: str
    width: int
    height: int
    data: bytes

    def named(self, name: str) -> Image:
        return Image(name, self.media_type, self.width, self.height, len(self.data), data=self.data)


class _Page(msgspec.Struct):
    """A page of a PDF, or a frame of an image."""

    number: int
    text: str = ""
    picture: _Picture | None = None
    original: tuple[int, int] = (0, 0)
    """An image's width and height before it was scaled."""
    has_drawings: bool = False
    damaged: bool = False


class _Decoded(msgspec.Struct):
    total: int = 0
    pages: list[_Page] = []
    problem: str = ""
    detail: str = ""


def read_media(
    shell: Shell, source: Path | bytes, name: str, tokens: int, start: int = 1, end: int | None = None
) -> RawOutput | None:
    """Read an image, or the pages of a PDF from `start` to `end`, into about `tokens`. It is None for anything else.

    `name` is what the agent calls the source. The caller has to check that the agent may read a path.
    """
    if isinstance(source, Path) and not source.is_file():  # Opening a pipe or a device could block for ever.
        return None
    with source.open("rb") if isinstance(source, Path) else tempfile.TemporaryFile() as file:
        if isinstance(source, bytes):
            file.write(source)
            file.seek(0)
        if not (kind := _kind_of(os.pread(file.fileno(), HEADER_BYTES, 0), name)):
            return None
        first, last = max(start, 1), end if end and end > 0 else sys.maxsize
        patches = max(min(tokens - NOTICE_TOKENS, MAX_IMAGE_TOKENS), MIN_IMAGE_TOKENS)
        decoded = _decode(shell, file, kind=kind, first=first, last=last, patches=patches, tokens=tokens)
    render = shell.render_result
    if decoded.problem:
        text = render("unreadable_media", name=name, problem=decoded.problem, detail=decoded.detail)
        return RawOutput(text, failed=True)
    if not decoded.pages:
        return RawOutput(render("no_such_pages", name=name, total=decoded.total, kind=kind), failed=True)
    if kind == "pdf":
        return _pdf_output(render, decoded, name, last, tokens)
    frame = decoded.pages[0]
    assert frame.picture
    image = frame.picture.named(name)
    text = render("image", image=image, original=frame.original, frame=frame.number, frames=decoded.total)
    return RawOutput(text, images=(image,))


def combine(shell: Shell, parts: Sequence[str | bytes], name: str, tokens: int, *, failed: bool = False) -> RawOutput:
    """Join texts, and the bytes of images or PDFs, into one result. The images share `tokens`, and are numbered.

    A part that cannot be shown becomes a line that says so.
    """
    count = sum(isinstance(part, bytes) for part in parts)
    shown = min(count, max(1, tokens // (MIN_IMAGE_TOKENS + NOTICE_TOKENS)))
    texts: list[str] = []
    images: list[Image] = []
    number = 0
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
            continue
        number += 1
        label = f"{name} #{number}" if count > 1 else name
        if number <= shown and (output := read_media(shell, part, label, tokens // shown)):
            texts.append(output.text)
            images += output.images
        else:
            problem = "unknown_format" if number <= shown else "too_many"
            texts.append(shell.render_result("unreadable_media", name=label, problem=problem, detail=""))
    return RawOutput("\n".join(texts), failed=failed, images=tuple(images))


def _kind_of(header: bytes, name: str) -> Literal["image", "pdf"] | None:
    """The content decides, and not the name. Only a file named as a PDF may have other bytes before its mark."""
    if header.startswith(b"%PDF-") or (b"%PDF-" in header and name.lower().endswith(".pdf")):
        return "pdf"
    return "image" if _IMAGE_HEADER.match(header) else None


def _pdf_output(render: RenderResult, decoded: _Decoded, name: str, last: int, tokens: int) -> RawOutput:
    """The pages that fit in `tokens`, and at least one."""
    texts: list[str] = []
    images: list[Image] = []
    for page in decoded.pages:
        text = render("page", page=page)
        pictured = [page.picture.named(f"{name}#page={page.number}")] if page.picture else []
        tokens -= estimate(text) + 1 + sum(image.tokens for image in pictured)
        if tokens < NOTICE_TOKENS and texts:
            break
        texts.append(text)
        images += pictured
    start = decoded.pages[0].number
    end = start + len(texts) - 1
    notice = render("pages", name=name, start=start, end=end, total=decoded.total, more=end < min(last, decoded.total))
    return RawOutput("\n".join([notice, *texts]), images=tuple(images))


def _decode(shell: Shell, file: BinaryIO, **job: object) -> _Decoded:
    """Run the decoder on `file`, in the sandbox if there is one. It has the import path of this process."""
    path = [str(Path(entry).absolute()) for entry in sys.path]
    argv = [*_DECODER, json.dumps({**job, "path": path, "patch": PATCH_PIXELS, "seconds": math.ceil(MAX_SECONDS)})]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            shell.wrap_in_sandbox(argv) if shell.wrap_in_sandbox else argv,
            stdin=file,
            stdout=output,
            stderr=errors,
            env=plain_environment(),
            start_new_session=True,
        )
        ended = threading.Event()

        def wait() -> None:
            process.wait()
            ended.set()

        in_background(wait)
        if not wait_for(ended, MAX_SECONDS, shell.stop, 1):
            process.kill()
            return _Decoded(problem="interrupted" if shell.stop.is_set() else "too_slow")
        output.seek(0)
        try:
            return msgspec.json.decode(output.read(), type=_Decoded)
        except msgspec.DecodeError:
            detail = os.pread(errors.fileno(), 200, 0).decode(errors="replace").strip()
            return _Decoded(problem="crashed", detail=detail or f"status {process.returncode}")
