import codecs
import re

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from gca.util.encoding import Decoded, decode

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
WESTERN_TEXT = st.text(st.characters(codec="cp1252", exclude_characters="\0"))


@given(TEXT)
@example("")
@example("🙂")
@example("修复")
@example("\x1b[31mred\x1b[0m\x07\x01\x02")
@example("# coding: latin-1\nname = 'é'\n")
@example('<meta charset="windows-1252">é')
@example("+/v8 is how UTF-7 starts")
@example("Ã©" * 5000)
@example("{[(<$%^&*>)]}§" * 5000)
def test_valid_utf_8_is_always_read_as_utf_8(text):
    assume(not text.startswith("\ufeff"))
    assert decode(text.encode()) == Decoded(text, "utf-8", b"")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@given(text=TEXT)
def test_a_byte_order_mark_names_the_encoding_and_is_written_back(encoding, text):
    data = f"\ufeff{text}".encode(encoding)
    decoded = decode(data)
    assert decoded == Decoded(text, encoding, "\ufeff".encode(encoding))
    assert decoded.encode(text) == data


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@given(first=st.characters(min_codepoint=1, max_codepoint=255), rest=TEXT)
def test_utf_16_needs_no_mark_if_it_starts_with_a_latin_character(encoding, first, rest):
    assert decode((first + rest).encode(encoding)) == Decoded(first + rest, encoding, b"")


@given(WESTERN_TEXT)
def test_windows_1252_is_never_taken_for_utf_16(text):
    data = text.encode("cp1252")
    is_valid_utf_8 = data.decode(errors="ignore").encode() == data
    assume(not is_valid_utf_8 and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)))
    assume(not re.search(rb"[\x80-\xff]{4}", data))
    assert decode(data) == Decoded(text, "cp1252", b"")


@pytest.mark.parametrize(
    "text",
    [
        "é",
        "café",
        "€5",
        "Hyvää päivää",
        "Não há ação",
        "Größe ändern “sofort”",
        "año señor ¿qué?",
        "Réparer l'été à Noël",
        "x" * 100_000 + "é",
    ],
    ids=lambda text: text[:20],
)
def test_western_text_is_read_as_windows_1252(text):
    assert decode(text.encode("cp1252")) == Decoded(text, "cp1252", b"")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Исправь ошибку", "cp1251"), ("Исправь ошибку", "koi8-r"), ("バグを直して", "shift_jis"), ("修复错误", "gbk")],
)
def test_another_legacy_encoding_is_refused_and_not_garbled(text, encoding):
    assert decode(text.encode(encoding)) is None


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE]), st.binary())
def test_whatever_is_decoded_is_written_back_byte_for_byte(mark, rest):
    decoded = decode(mark + rest)
    assert decoded is None or decoded.encode(decoded.text) == mark + rest


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\r", b"\x81\x8d", b"\xff\xfea", "text".encode("utf-16")[:-1]]
)
def test_data_in_none_of_the_encodings_is_not_text(data):
    assert decode(data) is None


def test_a_stray_nul_does_not_make_utf_8_into_utf_16():
    assert decode(b"abc\0") == Decoded("abc\0", "utf-8", b"")
