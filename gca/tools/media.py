"""Turns images and PDFs into results that a model can take. `read_media` is for a file, and `combine` for parts."""

import inspect
import math
import os
import re
import sys
import tempfile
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
from gca.tools.python_program import run_python
from gca.tools.text.pages import span_of
from gca.util.encoding import decode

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
# This is read before any command runs, because the workspace can hold gca's own source.
_DECODER = inspect.getsource(media_decoder)
PAGE_NAME = re.compile(r"(.+\.pdf)#page=(\d+)", re.IGNORECASE)
"""This matches the name that the image of a page gets."""


class _Picture(msgspec.Struct):
    media_type: str
    width: int
    height: int
    data: bytes

    def named(self, name: str) -> Image:
        return Image(name, self.media_type, self.width, self.height, len(self.data), data=self.data)


class _Page(msgspec.Struct):
    """A page of a PDF, or a line of its outline, or a frame or slice of an image."""

    number: int
    text: str = ""
    notes: list[tuple[str, str, str]] = []
    """The kind, name and text of each annotation."""
    picture: _Picture | None = None
    original: tuple[int, int] = (0, 0)
    """An image's width and height before it was scaled."""
    has_drawings: bool = False
    damaged: bool = False


class _Decoded(msgspec.Struct):
    total: int = 0
    pages: list[_Page] = []
    wanted: list[int] = []
    """The numbers of a PDF's `pages`, and then of those for which there was no room."""
    is_sliced: bool = False
    problem: str = ""
    detail: str = ""


def read_media(
    shell: Shell,
    source: Path | bytes,
    name: str,
    tokens: int,
    start: int = 1,
    end: int | None = None,
    parts: str = "",
    outline: bool = False,
) -> RawOutput | None:
    """Read an image, or the pages of a PDF from `start` to `end`, into about `tokens`. It is None for anything else.

    `name` is what the agent calls the source. The caller has to check that the agent may read a path.
    `parts` lists ranges of pages in place of `start` and `end`. With `outline`, a PDF gives their headings.
    """
    if isinstance(source, Path) and not source.is_file():  # Opening a pipe or a device could block for ever.
        return None
    render = shell.render_result
    with source.open("rb") if isinstance(source, Path) else tempfile.TemporaryFile() as file:
        if isinstance(source, bytes):
            file.write(source)
            file.seek(0)
        if not (kind := _kind_of(os.pread(file.fileno(), HEADER_BYTES, 0), name)):
            return None
        ranges = _ranges_in(parts) if parts.strip() else [(max(start, 1), end if end and end > 0 else sys.maxsize)]
        if not ranges:
            return RawOutput(render("not_page_ranges", name=name), failed=True)
        patches = max(min(tokens - NOTICE_TOKENS, MAX_IMAGE_TOKENS), MIN_IMAGE_TOKENS)
        decoded = _decode(shell, file, kind=kind, ranges=ranges, patches=patches, tokens=tokens, outline=outline)
    if (kind, decoded.problem) == ("pdf", "damaged") and isinstance(source, Path) and source.suffix.lower() != ".pdf":
        return None  # It may be a text that begins as a PDF does.
    if decoded.problem:
        text = render("unreadable_media", name=name, problem=decoded.problem, detail=decoded.detail)
        return RawOutput(text, failed=True)
    if not decoded.pages:
        return RawOutput(
            render("no_such_pages", name=name, total=decoded.total, kind="slice" if decoded.is_sliced else kind),
            failed=True,
        )
    if kind == "pdf":
        return _pdf_output(render, decoded, name, tokens, outline=outline, by_parts=bool(parts.strip()))
    frame = decoded.pages[0]
    assert frame.picture
    image = frame.picture.named(name)
    text = render(
        "image",
        image=image,
        original=frame.original,
        frame=frame.number,
        frames=decoded.total,
        is_sliced=decoded.is_sliced,
    )
    return RawOutput(text, images=(image,))


def combine(shell: Shell, parts: Sequence[str | bytes], name: str, tokens: int, *, failed: bool = False) -> RawOutput:
    """Join texts, and the bytes of images or PDFs, into one result. The images share `tokens`, and are numbered.

    A part that cannot be shown becomes a line that says so.
    """
    parts = [_svg_as_text(part) if isinstance(part, bytes) else part for part in parts]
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


def _svg_as_text(data: bytes) -> str | bytes:
    decoded = decode(data) if b"<svg" in data and not _kind_of(data[:HEADER_BYTES], "") else None
    return decoded.text if decoded else data


def _kind_of(header: bytes, name: str) -> Literal["image", "pdf"] | None:
    """The content decides, and not the name. Only a file named as a PDF may have other bytes before its mark."""
    if header.startswith(b"%PDF-") or (b"%PDF-" in header and name.lower().endswith(".pdf")):
        return "pdf"
    # A text can begin with "GIF89a" too, but only an image has a NUL so early.
    return "image" if _IMAGE_HEADER.match(header) and 0 in header else None


def _ranges_in(parts: str) -> list[tuple[int, int]]:
    """Read a list such as "3,7-9,20-". The result is empty if any part is not a range."""
    ranges = []
    for part in filter(None, (each.strip(" \n\"'[]") for each in parts.split(","))):
        if not (span := span_of(part)):
            return []
        ranges.append((span.first, sys.maxsize if span.last is None else span.last))
    return ranges


def _as_parts(numbers: list[int]) -> str:
    """Write rising page numbers as a list such as "3,7-9"."""
    known = dict.fromkeys(numbers)
    firsts, lasts = ([number for number in known if number + step not in known] for step in (-1, 1))
    return ",".join(
        str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True)
    )


def _pdf_output(
    render: RenderResult, decoded: _Decoded, name: str, tokens: int, *, outline: bool, by_parts: bool
) -> RawOutput:
    """The pages or lines of the outline that fit in `tokens`, and at least one."""
    texts: list[str] = []
    images: list[Image] = []
    for page in decoded.pages:
        text = f"{page.number} {page.text}" if outline else render("page", page=page)
        pictured = [page.picture.named(f"{name}#page={page.number}")] if page.picture else []
        tokens -= estimate(text) + 1 + sum(image.tokens for image in pictured)
        if tokens < NOTICE_TOKENS and texts:
            break
        texts.append(text)
        images += pictured
    shown, rest = _as_parts(decoded.wanted[: len(texts)]), decoded.wanted[len(texts) :]
    values = {"start": rest[0] if rest else 0, "parts": _as_parts(rest) if by_parts else "", "outline": outline}
    notice = render("pages", name=name, shown=shown, total=decoded.total, **values)
    return RawOutput("\n".join([notice, *texts]), images=tuple(images))


def _decode(shell: Shell, file: BinaryIO, **job: object) -> _Decoded:
    job |= {"patch": PATCH_PIXELS, "seconds": math.ceil(MAX_SECONDS)}
    answer: _Decoded | RawOutput = run_python(shell, _DECODER, job, _Decoded, MAX_SECONDS, stdin=file)
    if isinstance(answer, _Decoded):
        return answer
    if answer.stopped:
        return _Decoded(problem="too_slow" if answer.stopped == "timeout" else "interrupted")
    return _Decoded(problem="crashed", detail=answer.text[:200].strip() or f"status {answer.exit_code}")
