"""Makes the pictures and PDFs that missions and tests read."""

import ctypes
import io
import textwrap
from collections.abc import Sequence

import pypdfium2
from PIL import Image, ImageDraw, ImageFont
from pypdfium2 import raw

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 595, 842, 50  # These are in points, and make an A4 page.
LINE_CHARACTERS, LINE_HEIGHT, FONT_SIZE = 100, 14, 10


def picture_of(lines: Sequence[str], size: tuple[int, int], background: str = "white") -> Image.Image:
    """Draw lines of text. A tab starts a new column."""
    picture = Image.new("RGB", size, background)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(24)
    for row, line in enumerate(lines):
        for column, cell in enumerate(line.split("\t")):
            draw.text((40 + 260 * column, 40 + 40 * row), cell, fill="black", font=font)
    return picture


def pdf_of(pages: Sequence[str | Image.Image]) -> bytes:
    """Make a PDF in which each page is either text, or a picture with no text, as a scan is."""
    with pypdfium2.PdfDocument.new() as document:
        for content in pages:
            page = document.new_page(PAGE_WIDTH, PAGE_HEIGHT)
            if isinstance(content, str):
                _write(document, page, content)
            else:
                picture = pypdfium2.PdfImage.new(document)
                picture.set_bitmap(pypdfium2.PdfBitmap.from_pil(content))
                picture.set_matrix(pypdfium2.PdfMatrix().scale(PAGE_WIDTH, PAGE_HEIGHT))
                page.insert_obj(picture)
            page.gen_content()
        document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _write(document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage, text: str) -> None:
    wrap = textwrap.TextWrapper(LINE_CHARACTERS, break_on_hyphens=False).wrap
    for row, line in enumerate(line for paragraph in text.split("\n") for line in wrap(paragraph) or [""]):
        if line:
            words = raw.FPDFPageObj_NewTextObj(document, b"Helvetica", FONT_SIZE)
            encoded = ctypes.create_string_buffer(f"{line}\0".encode("utf-16-le"))
            raw.FPDFText_SetText(words, ctypes.cast(encoded, raw.FPDF_WIDESTRING))
            raw.FPDFPageObj_Transform(words, 1, 0, 0, 1, MARGIN, PAGE_HEIGHT - MARGIN - LINE_HEIGHT * row)
            raw.FPDFPage_InsertObject(page, words)
