"""A write keeps how a file is stored."""

import os

import pytest

TEXT = "déjà vu\nname\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "mark"),
    [
        ("utf-8", ""),
        ("utf-8", "\ufeff"),
        ("utf-16-le", ""),
        ("utf-16-be", "\ufeff"),
        ("utf-32-le", "\ufeff"),
        ("cp1252", ""),
    ],
)
def test_each_way_of_saving_a_text_is_read_alike_and_kept(files, encoding, mark, line_end):
    def saved(text):
        return (mark + text.replace("\n", line_end)).encode(encoding)

    file = files.put("f", saved(TEXT))
    assert files.read("f").endswith("1\tdéjà vu\n2\tname")
    files.edit("f", old="à vu\nname", new="à\n€")
    assert file.read_bytes() == saved("déjà\n€\n")
    files.write("f", "é\nb\n")
    assert file.read_bytes() == saved("é\nb\n")


@pytest.mark.parametrize(("encoding", "text", "said"), [("cp1252", "é a", "cp1252"), ("cp1251", "привет a", "unknown")])
def test_encodings_are_never_mixed(files, encoding, text, said):
    file = files.put("f", text.encode(encoding))
    assert said in files.read("f")
    assert said in files.edit("f", old="a", new="✓")
    files.edit("f", old="a", new="b")
    assert file.read_bytes() == text.replace("a", "b").encode(encoding)


@pytest.mark.parametrize(
    ("old", "content", "encoding"),
    [
        (b"caf\xe9", "café →", "utf-8"),
        ("привет".encode("cp1251"), "пока", "utf-8"),
        (b"# Notes\nbad \xe2\x80 dash\n", "café — ok", "utf-8"),
        (b"<a>\xe9</a>", '<?xml version="1.0" encoding="UTF-8"?><a>é</a>', "utf-8"),
        ("<a/>".encode("utf-16"), '<?xml version="1.0" encoding="UTF-8"?><a/>', "utf-8"),
        (b"\xe9", "# coding: latin-1\nü", "cp1252"),
        (b"caf\xe9", "thé", "cp1252"),
    ],
)
def test_a_write_is_utf_8_unless_the_old_encoding_surely_fits(files, old, content, encoding):
    file = files.put("f", old)
    assert ("now UTF-8" if encoding == "utf-8" else "in cp1252") in files.write("f", content)
    assert file.read_bytes() == content.encode(encoding)


def test_a_guessed_encoding_is_called_one(files):
    files.put("f", "Łódź a".encode("cp1250"))
    assert "cp1252, which is a guess" in files.read("f")
    assert "seems to be cp1252" in files.edit("f", old="a", new="b")


def test_a_stray_nul_is_text_as_it_is_to_search(files):
    files.put("f", "const key = 'a\0b';")
    assert "const key" in files.read("f")


def test_a_stray_byte_does_not_change_the_encoding(files):
    file = files.put("f", "é a ".encode() + b"\xe9")
    assert files.read("f").endswith("cannot match them.]\n1\té a \ufffd")
    files.edit("f", old="a", new="ü")
    assert file.read_bytes() == "é ü ".encode() + b"\xe9"


def test_line_ends_are_kept_aloud_and_changed_when_asked(files):
    file = files.put("f", "a\r\n")
    assert "keeps its CRLF line ends; line_ends=lf" in files.write("f", "b\n")
    assert files.write("f", "c\r\nd\n", line_ends="lf") == "Wrote f."
    assert file.read_bytes() == b"c\nd\n"
    assert "now CRLF" in files.edit("f", line_ends="crlf")
    assert file.read_bytes() == b"c\r\nd\r\n"
    assert "at line 2." in files.edit("f", old="d", new="e", line_ends="lf")
    assert file.read_bytes() == b"c\ne\n"


@pytest.mark.parametrize("has_hard_link", [False, True])
def test_links_owner_and_mode_are_kept(files, has_hard_link):
    file = other = files.put("f", "a long line")
    (files.folder / "link").symlink_to("f")
    if has_hard_link:
        (other := files.folder / "other").hardlink_to(file)
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    file.chmod(0o2750)
    os.utime(file, (0, 0))
    before = file.stat()
    files.write("link", "b")
    after = file.stat()
    assert other.read_text() == "b"
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert after.st_mtime > 0
