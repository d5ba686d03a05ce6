"""Decodes an image or some pages of a PDF. `media.py` runs this file's source as a program of its own.

The program reads the file from standard input, and prints JSON. A file that crashes a decoder, or that needs too much
time or memory, ends only this process. The source imports nothing from gca, whose files a mission may be changing.
"""

import base64
import contextlib
import ctypes
import io
import json
import math
import resource
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

Json = dict[str, Any]

# Pillow knows more formats, and reads some of them by running other programs.
FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "ICO")
MAX_MEMORY_BYTES = 3 << 30
MAX_EDGE = 1_568  # Every provider takes this many pixels on a side.
MAX_PNG_BYTES = 400_000  # An image that is larger than this as a PNG is sent as a JPEG.
MAX_PRINTED_BYTES = 3_000_000  # One more page may follow this much, and a command's output is kept up to twice this.
MIN_SLICE_ROWS = 800
SLICE_OVERLAP = 40  # Slices share this many rows of pixels, so that each line of text is whole in one of them.
MAX_HEADING_CHARACTERS = 110
MAX_PAGE_SCALE = 3  # This is in pixels for each point, so a small page is not enlarged beyond 216 dpi.
MAX_PAGE_CHARACTERS = 200_000
MIN_PAGE_CHARACTERS = 100  # A page with less text than this is shown as an image, if anything else is on it.
MIN_FIGURE_SHARE = 0.05  # A page is shown as an image if pictures cover this share of it.
MIN_DRAWING_PATHS = 5  # Fewer lines and shapes than this are taken for decoration.


def decode_image(file: BinaryIO, first: int, patch: int, patches: int) -> Json:
    """Return frame number `first`, upright and scaled to cover at most `patches` squares of `patch` pixels.

    A tall image is whole as number 1, and the further numbers are its slices.
    """
    from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

    try:
        ImageFile.LOAD_TRUNCATED_IMAGES = True  # This lets damaged metadata pass, as viewers do.
        source = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        return {"problem": "unknown_format"}
    except Image.DecompressionBombError:
        return {"problem": "too_large"}
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = False  # Missing pixels are still an error.
    # The further frames of a camera's MPO file are previews and depth maps.
    total = 1 if source.format == "MPO" else getattr(source, "n_frames", 1)
    if first > total > 1:
        return {"total": total}
    if total > 1:
        source.seek(first - 1)
    is_photo = source.format in ("JPEG", "MPO")
    ImageOps.exif_transpose(source, in_place=True)
    slices = _slices(*source.size) if total == 1 else []
    total += len(slices)
    if first > total > 1:
        return {"total": total, "is_sliced": True}
    if slices and first > 1:
        source = source.crop(slices[first - 2])  # type: ignore[assignment]
    image = _with_8_bits(source)
    size = _fitted(image.width, image.height, patch, patches, max_scale=1)
    image = _opaque(image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3))
    page = {"number": min(first, total), "original": source.size, "picture": _encode(image, as_jpeg=is_photo)}
    return {"total": total, "pages": [page], "is_sliced": bool(slices)}


def _slices(width: int, height: int) -> list[tuple[int, int, int, int]]:
    """Return the box of each slice, if the whole image is so tall that scaling may make it hard to read."""
    if height <= max(2 * width, MAX_EDGE):
        return []
    rows = max(width * 3 // 4, MIN_SLICE_ROWS)
    tops = range(0, height - SLICE_OVERLAP, rows - SLICE_OVERLAP)
    return [(0, top, width, min(top + rows, height)) for top in tops]


def decode_pdf(
    file: BinaryIO, ranges: list[tuple[int, int]], patch: int, patches: int, tokens: int, outline: bool = False
) -> Json:
    """Return the pages in `ranges`, or their outline. It stops once they are sure to take more than `tokens`."""
    import pypdfium2  # type: ignore[import-untyped]

    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            return {"problem": "encrypted"}
        raise
    document.init_forms()
    numbers = sorted({number for first, last in ranges for number in range(first, min(last, len(document)) + 1)})
    bookmarks = _bookmarks(document, set(numbers)) if outline else []

    def read(number: int) -> Json:
        try:
            page = document[number - 1]
            if outline:
                return {"number": number, "text": _text_of(page).partition("\n")[0][:MAX_HEADING_CHARACTERS]}
            return {"number": number, **_decode_page(page, patch, patches, is_alone=len(numbers) == 1)}
        except pypdfium2.PdfiumError:
            return {"number": number, "damaged": True}

    pages, size = [], 0
    for page in bookmarks or map(read, numbers):
        pages.append(page)
        size += len(json.dumps(page))
        tokens -= 1 + len(page.get("text", "")) // 4 + (patches // 2 if "picture" in page else 0)
        if tokens < 0 or size > MAX_PRINTED_BYTES:
            break
    wanted = [page["number"] for page in bookmarks] or numbers
    return {"total": len(document), "pages": pages, "wanted": wanted}


def _bookmarks(document: Any, numbers: set[int]) -> list[Json]:
    """Return the bookmarks that lead to these pages, in the order of the pages and indented by their depth."""
    found = []
    for bookmark in document.get_toc():
        index = target.get_index() if (target := bookmark.get_dest()) else None
        if index is not None and index + 1 in numbers:
            title = " ".join(bookmark.get_title().split())[:MAX_HEADING_CHARACTERS]
            found.append({"number": index + 1, "text": "  " * bookmark.level + title})
    return sorted(found, key=lambda each: each["number"])


def _text_of(page: Any) -> str:
    text: str = page.get_textpage().get_text_range()[:MAX_PAGE_CHARACTERS]
    # PDFium puts one of these two characters where a word was hyphenated at the end of a line.
    return text.replace("\x02", "-").replace("\ufffe", "-").replace("\r\n", "\n").strip()


def _annotations(page: Any) -> Iterator[tuple[str, str, str]]:
    """Yield the kind, the name and the text of each comment, mark, link and form field. Only a field has a name."""
    from pypdfium2 import raw

    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Subtype")
        if kind == "Link":
            action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
            yield kind, "", _string(raw.FPDFAction_GetURIPath, page.pdf, action, encoding="utf-8")
        elif kind == "Widget":
            field = (page.formenv or None, annotation)
            yield (
                kind,
                _string(raw.FPDFAnnot_GetFormFieldName, *field),
                _string(raw.FPDFAnnot_GetFormFieldValue, *field),
            )
        elif kind != "Popup":  # A pop-up is the window of another annotation.
            yield kind, "", _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        raw.FPDFPage_CloseAnnot(annotation)


def _string(getter: Callable[..., int], *arguments: Any, encoding: str = "utf-16-le") -> str:
    """Call one of the PDFium functions that first give the size of a text, and then fill a buffer with it."""
    size = getter(*arguments, None, 0)
    getter(*arguments, buffer := (ctypes.c_ushort * size)(), size)
    return bytes(buffer).decode(encoding, "replace").partition("\0")[0].strip()


def _decode_page(page: Any, patch: int, patches: int, *, is_alone: bool) -> Json:
    from pypdfium2 import raw

    width, height = page.get_size()
    text, annotations = _text_of(page), dict.fromkeys(_annotations(page))
    kinds = {kind for kind, _, _ in annotations}
    notes = [
        (kind, name, said)
        for kind, name, said in annotations
        if name or (said and (kind != "Link" or said not in text))
    ]
    drawn = list(page.get_objects(filter=(raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH)))
    pictures = [each.get_bounds() for each in drawn if each.type == raw.FPDF_PAGEOBJ_IMAGE]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    lacks_text = len(text) < MIN_PAGE_CHARACTERS and bool(drawn)
    if not (is_alone or lacks_text or "Widget" in kinds or covered >= MIN_FIGURE_SHARE * width * height):
        has_drawings = bool(pictures or kinds - {"Link"}) or len(drawn) >= MIN_DRAWING_PATHS
        return {"text": text, "notes": notes, "has_drawings": has_drawings}
    size = _fitted(width, height, patch, patches, MAX_PAGE_SCALE)
    # The renderer rounds each side up, so the scale is set just under the one that gives `size`.
    scale = min(size[0] / width, size[1] / height) * 0.9999
    picture = _encode(page.render(scale=scale).to_pil().convert("RGB"), as_jpeg=False)
    return {"text": text, "notes": notes, "picture": picture}


def _with_8_bits(image: Any) -> Any:
    """Convert to RGB, or to RGBA if anything may be transparent."""
    if image.mode.startswith(("I", "F")):  # A plain conversion would turn every value above 255 into white.
        image = image.convert("F")
        low, high = image.getextrema()
        low = min(low, 0)
        image = image.point(lambda value: (value - low) * (255 / ((high - low) or 1)))
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _opaque(image: Any) -> Any:
    """What is transparent becomes white, or dark grey if the rest is nearly white."""
    from PIL import Image, ImageStat

    if image.mode == "RGB":
        return image
    visible = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    is_light = visible.count[0] and visible.mean[0] > 240
    return Image.alpha_composite(Image.new("RGBA", image.size, "#333" if is_light else "white"), image).convert("RGB")


def _fitted(width: float, height: float, patch: int, patches: int, max_scale: float) -> tuple[int, int]:
    """The largest size of the same shape that is within the limits."""
    scale = min(max_scale, MAX_EDGE / max(width, height))
    while math.ceil(width * scale / patch) * math.ceil(height * scale / patch) > max(patches, 1):
        scale *= 0.99
    return max(1, int(width * scale)), max(1, int(height * scale))


def _encode(image: Any, *, as_jpeg: bool) -> Json:
    image.info.clear()  # This drops metadata, such as where a photo was taken.
    buffer = io.BytesIO()
    image.save(buffer, "JPEG" if as_jpeg else "PNG", quality=85)
    if not as_jpeg and buffer.tell() > MAX_PNG_BYTES:
        return _encode(image, as_jpeg=True)
    return {
        "media_type": "image/jpeg" if as_jpeg else "image/png",
        "width": image.width,
        "height": image.height,
        "data": base64.b64encode(buffer.getvalue()).decode(),
    }


def main() -> None:
    job = json.loads(sys.argv[1])
    # The limit on processor time ends this process even if the supervisor has died.
    limits = {resource.RLIMIT_AS: MAX_MEMORY_BYTES, resource.RLIMIT_CPU: job["seconds"] + 1, resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError, OSError):  # macOS refuses some limits.
            resource.setrlimit(kind, (limit, limit))
    file, ranges, patch, patches = sys.stdin.buffer, job["ranges"], job["patch"], job["patches"]
    try:
        if job["kind"] == "pdf":
            result = decode_pdf(file, ranges, patch, patches, job["tokens"], job["outline"])
        else:
            result = decode_image(file, ranges[0][0], patch, patches)
    except MemoryError:
        result = {"problem": "too_large"}
    except ImportError as error:
        result = {"problem": "no_decoder", "detail": str(error)}
    except Exception as error:  # Decoders raise many kinds of error for a damaged file.
        result = {"problem": "damaged", "detail": str(error)[:200]}
    sys.stdout.write("\n" + json.dumps(result))


if __name__ == "__main__":
    main()
