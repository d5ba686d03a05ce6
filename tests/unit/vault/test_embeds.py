"""Which images and PDFs a note embeds, and where they are."""

import pytest

from gca.vault.layout import Vault
from gca.vault.link_resolver import LinkResolver
from gca.vault.wikilinks import links_in


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("![[shot.png]] and ![](shot.png)", ["shot.png", "shot.png"]),
        ("![[Pasted image 1.PNG|300]] ![[a_b_c.jpg|A caption]]", ["Pasted image 1.PNG", "a_b_c.jpg"]),
        ("| ![[cell.png\\|100]] |", ["cell.png"]),
        ("![[a.pdf#page=3]] ![[a.pdf#height=400]] ![](a.pdf#page=4)", ["a.pdf#page=3", "a.pdf", "a.pdf#page=4"]),
        ('![x](my%20shot.png "Title") ![](<é b.png>) ![y][r]\n\n[r]: c.gif', ["my shot.png", "é b.png", "c.gif"]),
        ("![](typed with spaces.png) ![a](shot(1).png)", ["typed with spaces.png", "shot(1).png"]),
        ("![](no%20%2312.png) ![](q.png?raw=true) ![](file:///a/b.png)", ["no #12.png", "q.png", "/a/b.png"]),
        ('<img width="9" src="d/h.png"> <img src="https://example.invalid/a.png">', ["d/h.png"]),
        ("- item\n\n\t![[deep.png]]\n> ![[quoted.png]]", ["deep.png", "quoted.png"]),
        ("`![[a.png]]`\n```\n![](b.png)\n```\n\n    ![[c.png]]\n\n<!-- ![](d.png) -->", []),
        ("[[a.png]] ![[Note]] ![](https://example.invalid/a.png) ![](data:image/png;base64,AAAA)", []),
    ],
)
def test_links(text, links):
    media = [link for link in links_in(text) if link.shows_media]
    assert [f"{link.name}#page={link.page}" if link.page else link.name for link in media] == links


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("a.png", "notes/gca/System/a.png"),
        ("../b.png", "notes/gca/b.png"),
        ("docs/c.png", "work/docs/c.png"),
        ("./docs/c.png", "work/docs/c.png"),
        ("../../../work/a.png", "work/a.png"),
        ("~/Desktop/d.png", "Desktop/d.png"),
        ("c.png", None),
        ("PASTED.png", "notes/Attachments/pasted.png"),
        ("old.png", None),
        ("asted.png", None),
    ],
)
def test_the_likeliest_file(tmp_path, monkeypatch, name, found):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = "notes/gca/System/a.png notes/gca/b.png notes/Attachments/pasted.png notes/.trash/old.png notes/.obsidian/x"
    for path in map(tmp_path.joinpath, [*files.split(), "work/a.png", "work/docs/c.png", "Desktop/d.png"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    vault, work = Vault(tmp_path / "notes/gca"), tmp_path / "work"
    resolver = LinkResolver(vault, work, lambda path: path.is_relative_to(work))
    assert resolver.resolve(name, vault.objective) == (found and tmp_path / found)


@pytest.mark.parametrize(
    ("obsidian", "vault", "work"),
    [("notes", "notes/gca", "work"), ("notes", "notes/work/gca", "notes/work"), ("work/gca", "work/gca", "work")],
)
@pytest.mark.parametrize("ending", [".md", ".png"])
def test_nothing_that_an_agent_writes_changes_what_a_link_means(tmp_path, obsidian, vault, work, ending):
    obsidian, vault, work = tmp_path / obsidian, Vault(tmp_path / vault), tmp_path / work

    def add(*paths):
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_name(path.name + ending).touch()

    def meanings():
        resolver = LinkResolver(vault, work, lambda p: p.is_relative_to(work) and not p.is_relative_to(vault.root))
        names = ("Spec", "Plan", "docs/Design", "Missing")
        return [resolver.resolve(name + ending.removesuffix(".md"), vault.objective) for name in names]

    meant = [obsidian / "Projects/Old/Spec", obsidian / "Projects/Old/Plan", work / "docs/Design"]
    add(obsidian / ".obsidian/app", *meant)
    before = meanings()
    assert before == [*(path.with_suffix(ending) for path in meant), None]

    add(work / ".obsidian/app", work / "Spec", work / "docs/design", work / "a/Missing", vault.plan.parent / "Plan")
    for folder in (vault.memory, vault.skills / "a", vault.history, vault.set_aside_folder):
        add(folder / "spec", folder / "docs/Design", folder / "Missing")
    assert meanings() == before
