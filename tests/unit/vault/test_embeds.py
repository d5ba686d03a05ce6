"""Which images and PDFs a note embeds, and where they are."""

import pytest

from gca.vault.embeds import embedded_links, files_named


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("![[shot.png]] and ![](shot.png)", ["shot.png"]),
        ("![[Pasted image 1.PNG|300]] ![[a_b_c.jpg|A caption]]", ["Pasted image 1.PNG", "a_b_c.jpg"]),
        ("| ![[cell.png\\|100]] |", ["cell.png"]),
        ("![[a.pdf#page=3]] ![[a.pdf#height=400]] ![](a.pdf#page=4)", ["a.pdf#page=3", "a.pdf", "a.pdf#page=4"]),
        ('![x](my%20shot.png "Title") ![](<é b.png>) ![y][r]\n\n[r]: c.gif', ["my shot.png", "é b.png", "c.gif"]),
        ("![](typed with spaces.png)", ["typed with spaces.png"]),
        ("- item\n\n\t\t![[deep.png]]\n> ![[quoted.png]]", ["deep.png", "quoted.png"]),
        ("`![[a.png]]`\n```\n![](b.png)\n```", []),
        ("[[a.png]] ![[Note]] ![](https://example.invalid/a.png) ![](data:image/png;base64,AAAA)", []),
    ],
)
def test_links(text, links):
    assert list(map(str, embedded_links(text))) == links


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("a.png", "notes/gca/System/a.png"),
        ("../b.png", "notes/gca/b.png"),
        ("docs/c.png", "work/docs/c.png"),
        ("C.PNG", "work/docs/c.png"),
        ("pasted.png", "notes/Attachments/pasted.png"),
        ("old.png", None),
        ("asted.png", None),
    ],
)
def test_the_likeliest_file(tmp_path, name, found):
    files = "notes/gca/System/a.png notes/gca/b.png notes/Attachments/pasted.png notes/.trash/old.png notes/.obsidian/x"
    for path in map(tmp_path.joinpath, [*files.split(), "work/a.png", "work/docs/c.png", "work/build/docs/c.png"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    candidates = files_named(
        name, tmp_path / "notes/gca/System/Objective.md", [tmp_path / "notes/gca", tmp_path / "work"]
    )
    assert next(candidates, None) == (found and tmp_path / found)
