"""The parts of a PDF or an image that an agent can ask for, and files that only look damaged."""

import io

import pytest
from PIL import Image, PngImagePlugin

from bench.trials.documents import pdf_of
from gca.tools import media_decoder
from gca.tools.media import combine, read_media
from tests.unit.tools.test_media import BLACK, HALVES, PROSE, WHITE, decoded, saved, shell

__all__ = ["shell"]

BOOK = pdf_of([f"Title {number}. {PROSE}" for number in range(1, 10)])
ANNOTATED = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[5 0 R]>>/Outlines<</First 6 0 R>>>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R 4 0 R]/Count 2>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Annots[
<</Subtype/Text/Contents(The fee is 250)>> <</Subtype/Popup/Contents(The fee is 250)>>
<</Subtype/FreeText/Contents<FEFF65E5672C>>> <</Subtype/Highlight/Contents(Why?)>> <</Subtype/StrikeOut>>
<</Subtype/Link/A<</S/URI/URI(http://localhost/a)>>>> <</Subtype/Link/Dest[4 0 R/Fit]>>]>>endobj
4 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Annots[5 0 R]>>endobj
5 0 obj<</Type/Annot/Subtype/Widget/FT/Tx/T(age)/V(99)/Rect[0 0 50 20]>>endobj
6 0 obj<</Title(Fees)/Dest[3 0 R/Fit]/First<</Title(Form)/A<</S/GoTo/D[4 0 R/Fit]>>>>>>endobj
trailer<</Root 1 0 R>>"""


def test_comments_links_and_fields_come_as_text(shell):
    assert list(filter(None, read_media(shell, ANNOTATED, "a", 5_000).text.split("\n")))[1:] == [
        "[Page 1 also has drawings or tables. To see them, set start and end to 1.]",
        "[Comment: The fee is 250]",
        "[Text box: 日本]",
        "[Highlight: Why?]",
        "[Link: http://localhost/a]",
        "[Page 2 has no text, and is given as an image.]",
        "[Field age: 99]",
    ]


def test_parts_are_ranges_of_pages_and_the_notice_names_what_did_not_fit(shell):
    text = read_media(shell, BOOK, "a", 600, parts="1, 3-4,4,6,8-").text
    assert text.startswith('[a, pages 1,3-4 of 9. The rest did not fit in one result. Read on with parts="6,8-9".]')
    assert [number for number in range(10) if f"Title {number}." in text] == [1, 3, 4]


def test_a_part_that_is_no_range_is_refused(shell):
    output = read_media(shell, BOOK, "a", 600, parts="1,Fees")
    assert (output.failed, output.text) == (True, 'In a, parts takes only page numbers and ranges, as "3,7-9".')


def test_the_outline_is_the_bookmarks(shell):
    text = read_media(shell, ANNOTATED, "a", 600, outline=True).text
    assert text == "[a has 2 page(s). Each line starts with its page.]\n1 Fees\n2   Form"


def test_with_no_bookmarks_the_outline_is_the_first_lines(shell):
    notice, *rows = read_media(shell, BOOK, "a", 130, 3, outline=True).text.split("\n")
    assert notice.endswith("Read on with start=5.]")
    assert [row[:10] for row in rows] == ["3 Title 3.", "4 Title 4."]


def test_start_picks_a_slice_of_a_tall_image(shell):
    tall = Image.new("1", (100, 2_000), 1)
    tall.paste(0, (0, 1_990, 100, 2_000))
    data = saved(tall)
    assert [decoded(data, start).size for start in (1, 2, 3, 4)] == [(78, 1_568), (100, 800), (100, 800), (100, 480)]
    assert [decoded(data, start).getpixel((0, -1)) for start in (3, 4)] == [WHITE, BLACK]
    assert read_media(shell, data, "a", 2_000).text.endswith("start=2 to 4 give its slices, from the top.]")
    assert read_media(shell, data, "a", 2_000, 5).text == "a has its last slice at start=4."


@pytest.mark.parametrize("text", ["GIF89a is the header", "RIFF....WEBP", "The ftypavif box", "%PDF-1.7 comes first"])
def test_a_text_that_begins_as_an_image_or_a_pdf_does_is_left_to_the_caller(shell, tmp_path, text):
    (file := tmp_path / "notes.md").write_text(text)
    assert read_media(shell, file, file.name, 1_000) is None


def test_damaged_metadata_is_ignored_but_missing_pixels_are_not():
    (info := PngImagePlugin.PngInfo()).add_text("note", "right")
    data = saved(HALVES, pnginfo=info, compress_level=0).replace(b"right", b"wrong")
    assert decoded(data).getpixel((56, 16)) == WHITE
    with pytest.raises(OSError, match="truncated"):
        media_decoder.decode_image(io.BytesIO(data[:1_000]), 1, 28, 100)


def test_an_svg_from_a_server_is_text(shell):
    assert combine(shell, ["<svg>é</svg>".encode()], "s", 600).text == "<svg>é</svg>"
