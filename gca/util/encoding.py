"""Turns a file's bytes into text, and text back into bytes of the same encoding."""

import codecs
import re
from dataclasses import dataclass
from typing import NamedTuple

SAMPLE_BYTES = 8192  # This much of a file tells whether it is binary.

# Russian, Greek or Chinese in a legacy encoding is valid Windows-1252 too, but has long runs of high bytes.
# The library's own scoring cannot be used for this, because it also refuses short Finnish or Portuguese.
_OTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{4}|[\x80-\xff]{6}")
_NOT_TEXT = re.compile("[\0-\x08\ufffd]")
_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF8)


class Encoding(NamedTuple):
    name: str = "utf-8"
    bom: bytes = b""
    is_guess: bool = False
    """The data is not Unicode, so only its ASCII is sure to be read rightly."""


@dataclass(frozen=True)
class Decoded:
    text: str
    """The text, without the byte order mark."""
    encoding: str
    """The name of a Python codec that has an explicit byte order, and neither adds nor strips a byte order mark."""
    bom: bytes
    """The byte order mark that the data started with. It is empty if there was none."""

    def encode(self, text: str) -> bytes:
        """Encode `text` as the data was encoded. Raises UnicodeEncodeError if Windows-1252 lacks a character."""
        return self.bom + text.encode(self.encoding)


def decode(data: bytes) -> Decoded | None:
    """Read `data` as UTF-8, UTF-16, UTF-32 or Windows-1252. Returns None if it is text in none of them.

    NUL is a valid character in Unicode, so a caller that refuses binary files must also look for it in the text.
    """
    from charset_normalizer import from_bytes  # imported here so that `gca --help` starts quickly

    # An empty sample (steps=1, chunk_size=0) turns off the library's scoring of how natural the text looks, which
    # would prefer Windows-1252 for some valid UTF-8. The library then takes the first encoding in which all the data
    # is valid: the one that a byte order mark names, then UTF-8, then the rest. With preemptive_behaviour, it would
    # obey a line such as `# coding: latin-1`.
    allowed = _allowed_encodings(data)
    match = from_bytes(data, cp_isolation=allowed, steps=1, chunk_size=0, preemptive_behaviour=False).best()
    if match is None or (match.encoding == "cp1252" and _OTHER_SCRIPT.search(data)):
        return None
    encoding = codecs.lookup(match.encoding).name
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    return Decoded(str(match), encoding, "\ufeff".encode(encoding) if match.bom else b"")


def text_encoding(data: bytes) -> Encoding | None:
    """Return the encoding in which the file tools read `data`, or None if it is binary.

    Unlike `decode`, it accepts damaged text, such as a log that is cut in the middle of a character.
    """
    if data.isascii() and 0 not in data:  # The library would agree, but would double the time of a search.
        return Encoding()
    decoded = decode(next(filter(data.startswith, _MARKS), data))
    if decoded and decoded.encoding != "cp1252":
        found = Encoding(decoded.encoding, decoded.bom)
    elif _is_mostly_utf_8(data):
        found = Encoding()
    else:
        found = Encoding(decoded.encoding if decoded else "utf-8", is_guess=True)
    sample = data[:SAMPLE_BYTES].decode(found.name, "replace")
    return None if "\0" in sample and len(_NOT_TEXT.findall(sample)) * 10 > len(sample) else found


def declared_encoding(text: str) -> str | None:
    """Return the codec that `text` names for itself, as in `<?xml encoding="UTF-8"?>` or `# coding: latin-1`."""
    from charset_normalizer.utils import any_specified_encoding

    name = any_specified_encoding(text.encode("ascii", "ignore"))
    return name and codecs.lookup(name).name


def _is_mostly_utf_8(data: bytes) -> bool:
    """Tell whether at least half of the characters outside ASCII are whole."""
    text = data.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd")


def _allowed_encodings(data: bytes) -> list[str]:
    """List the encodings that the library may choose from. It tries utf_16 and utf_32 only after a byte order mark."""
    # Almost any even number of bytes is valid UTF-16, in both byte orders. So UTF-16 with no mark is allowed only
    # when the data starts with a Latin character in that form, which is a NUL beside another byte.
    if data[:2].count(0) == 1 and len(data) % 2 == 0:
        return ["utf_16_le" if data[0] else "utf_16_be"]
    # Almost any bytes are valid Windows-1252, but text in it never holds a NUL or starts with a byte order mark.
    is_unicode = 0 in data or data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return ["utf_8", "utf_16", "utf_32"] if is_unicode else ["utf_8", "cp1252"]
