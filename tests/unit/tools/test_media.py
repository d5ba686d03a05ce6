"""Images and PDFs as people save them, and what a model gets of each."""

import base64
import io
import os
import random
import threading

import pypdfium2
import pytest
from PIL import Image, ImageOps

from bench.trials.documents import pdf_of
from gca.core.templates import result_renderer
from gca.shell.runner import Shell
from gca.tools import media, media_decoder
from gca.tools.media import combine, read_media
from tests.unit.core.support import TEMPLATES

BLACK, WHITE, DARK = (0, 0, 0), (255, 255, 255), (51, 51, 51)
PROSE = "A line of ordinary words. " * 20
# Its left half is black, and its right half is white.
HALVES = Image.new("L", (64, 32), 255)
HALVES.paste(0, (0, 0, 32, 32))


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path, {}, result_renderer(TEMPLATES), str, threading.Event())


def saved(image, format="PNG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def decoded(data, first=1, patches=1600):
    (page,) = media_decoder.decode_image(io.BytesIO(data), first, 28, patches)["pages"]
    return Image.open(io.BytesIO(base64.b64decode(page["picture"]["data"])))


def sideways():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "A camera's maker"
    return saved(HALVES.rotate(90, expand=True), "JPEG", exif=exif)


def cut_out(shade):
    """The left half has this shade, and the right half is transparent with the same shade under it."""
    return Image.merge("LA", (Image.new("L", HALVES.size, shade), ImageOps.invert(HALVES)))


FILES = {
    **{name: lambda name=name: saved(HALVES.convert("RGB"), name) for name in media_decoder.FORMATS if name != "ICO"},
    "ICO": lambda: saved(HALVES.convert("RGB"), "ICO", sizes=[HALVES.size]),
    "a photo taken sideways": sideways,
    "CMYK": lambda: saved(HALVES.convert("CMYK"), "JPEG"),
    "one bit": lambda: saved(HALVES.convert("1"), "TIFF", compression="group4"),
    "16 bits": lambda: saved(HALVES.convert("I").point(lambda value: value * 250 + 1_000).convert("I;16")),
    "floating point": lambda: saved(HALVES.convert("F").point(lambda value: value / 255), "TIFF"),
    "black on transparent": lambda: saved(cut_out(0)),
    "a transparent colour": lambda: saved(HALVES.point(lambda v: v and 9).convert("P"), "GIF", transparency=9),
    "an animation": lambda: saved(HALVES, "GIF", save_all=True, append_images=[ImageOps.invert(HALVES)]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_a_picture_looks_the_same(name):
    data = FILES[name]()
    picture = decoded(data)
    assert media._kind_of(data[:1024], "no-suffix") == "image"
    assert (picture.size, picture.mode, dict(picture.getexif())) == ((64, 32), "RGB", {})
    assert picture.getpixel((8, 16)) == pytest.approx(BLACK, abs=6)
    assert picture.getpixel((56, 16)) == pytest.approx(WHITE, abs=6)


def test_white_on_transparent_stays_visible():
    picture = decoded(saved(cut_out(255)))
    assert (picture.getpixel((8, 16)), picture.getpixel((56, 16))) == (WHITE, DARK)


def test_start_picks_a_frame():
    assert decoded(FILES["an animation"](), first=2).getpixel((8, 16)) == WHITE


@pytest.mark.parametrize(
    ("size", "patches", "expected"),
    [((1280, 720), 1600, (1280, 720)), ((3136, 2), 1600, (1568, 1)), ((1000, 1000), 400, (558, 558))],
)
def test_only_what_is_too_large_is_scaled(size, patches, expected):
    assert decoded(saved(Image.new("1", size)), patches=patches).size == expected


def test_a_png_of_many_bytes_becomes_a_jpeg():
    noise = Image.frombytes("RGB", (400, 400), random.Random(1).randbytes(400 * 400 * 3))
    assert decoded(saved(noise, compress_level=0)).format == "JPEG"


@pytest.mark.parametrize("content", [b"", b"BMW cars\n", b'MARK = "%PDF-1.7"\n', b"<svg/>", b"\0\1\2\3"])
def test_other_files_are_left_to_the_caller(shell, content):
    assert read_media(shell, content, "picture.png", 1_000) is None


def test_a_pipe_is_not_opened(shell, tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    assert read_media(shell, tmp_path / "pipe.png", "pipe.png", 1_000) is None


def test_a_pdf_gives_text_and_only_a_scan_as_an_image(shell):
    pdf = b"\xef\xbb\xbf\r\n" + pdf_of([f"First. {PROSE}", "", HALVES, f"Fourth. {PROSE}", HALVES, PROSE])
    output = read_media(shell, pdf, "a.PDF", 2_500)
    assert output.text.startswith(
        "[a.PDF, pages 1-4 of 6. The rest did not fit in one result. Read on with start=5.]\n[Page 1]\nFirst. A line"
    )
    assert "[Page 2 is blank.]\n[Page 3 has no text, and is given as an image.]\n[Page 4]\nFourth." in output.text
    assert " ".join(output.text.split()).count(PROSE.strip()) == 2
    assert [image.name for image in output.images] == ["a.PDF#page=3"]


def test_a_single_page_is_text_and_an_image_that_fits_a_small_lifespan(shell):
    output = read_media(shell, pdf_of(["One.", "Two.", "Three."]), "a.pdf", 800, 2, 2)
    assert output.text == "[a.pdf, page 2 of 3.]\n[Page 2, also as an image]\nTwo."
    assert 600 < output.images[0].tokens < 800


def test_a_pdf_that_needs_a_password_is_named_as_such():
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>" % (b"o" * 32, b"u" * 32)
    locked = pdf_of(["Secret."]).replace(b"/Root", lock + b"/Root")
    assert media_decoder.decode_pdf(io.BytesIO(locked), [(1, 1)], 28, 100, 100) == {"problem": "encrypted"}


def test_a_huge_page_is_drawn_within_the_limit():
    with pypdfium2.PdfDocument.new() as document:
        document.new_page(14_000, 14_000)
        document.save(file := io.BytesIO())
    (page,) = media_decoder.decode_pdf(file, [(1, 1)], 28, 100, 100)["pages"]
    assert 270 < page["picture"]["width"] <= 280


def test_an_image_of_too_many_pixels_is_refused_before_it_is_decoded():
    header = bytearray(saved(HALVES, "BMP"))
    header[18:26] = (60_000).to_bytes(4, "little") * 2
    assert media_decoder.decode_image(io.BytesIO(header), 1, 28, 100) == {"problem": "too_large"}


@pytest.mark.parametrize(
    ("content", "start", "words"),
    [
        (b"%PDF-1.7 and no more", 1, "x cannot be shown: it is damaged or incomplete"),
        (FILES["an animation"](), 3, "x has 2 frame(s), and none in that range."),
    ],
    ids=["damaged", "past the end"],
)
def test_a_failure_names_its_cause(shell, content, start, words):
    output = read_media(shell, content, "x", 1_000, start)
    assert (output.failed, output.images) == (True, ())
    assert output.text.startswith(words)


@pytest.mark.parametrize(
    ("program", "seconds", "words"),
    [("import os; os.kill(os.getpid(), 9)", 30, "the decoder failed"), ("while True: pass", 0.05, "took too long")],
)
def test_a_decoder_that_dies_or_hangs_gives_a_result(shell, monkeypatch, program, seconds, words):
    monkeypatch.setattr(media, "_DECODER", program)
    monkeypatch.setattr(media, "MAX_SECONDS", seconds)
    output = read_media(shell, saved(HALVES), "x", 1_000)
    assert output.failed
    assert words in output.text


def test_parts_are_joined_and_share_the_room(shell):
    output = combine(shell, ["Before.", saved(Image.new("1", (900, 900))), b"junk", saved(HALVES), "After."], "s", 600)
    before, first, second, third, after = output.text.split("\n")
    assert (before, after, output.failed) == ("Before.", "After.", False)
    assert first.startswith("[Image s #1, 900x900 pixels, scaled to 4")
    assert second.startswith("s #2 cannot be shown: it is damaged")
    assert third == "s #3 cannot be shown: one result has no room for so many images."
    assert [image.tokens <= 300 for image in output.images] == [True]
