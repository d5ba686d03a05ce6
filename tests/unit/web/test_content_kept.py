"""What a page says reaches the agent with its meaning."""

import itertools
import tempfile
from pathlib import Path

import pytest

from gca.web.content import as_page
from gca.web.download import Download
from gca.web.markdown import to_markdown
from gca.web.program import outcome_of
from tests.support.site import Site

BASE = "http://localhost/page"
FRACTION = "<mfrac><mi>a</mi><mi>b</mi></mfrac>"
TEX = '<annotation encoding="application/x-tex">a/b</annotation>'


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        (
            "<table><tr><th>a<th>b<th>c<tr><td><h3>x</h3><td>1<td><pre>t=1\nu=2</pre><tr><td>y<td><td>5</table>",
            "| a | b | c |\n| --- | --- | --- |\n| x | 1 | `t=1<br>u=2` |\n| y |  | 5 |",
        ),
        ("<table><tr><td><pre>a\nb</pre><table><tr><th>c</table></table>", "```\na\nb\n```\n\n| c |\n| --- |"),
        (f"<math>{FRACTION}</math>", f"<math>{FRACTION}</math>"),
        (f'<math alttext="a/b">{FRACTION}</math>', "$a/b$"),
        (f'<math><semantics>{FRACTION}{TEX}</semantics></math><span class="katex-html">ba</span>', "$a/b$"),
        ("x<sub>2</sub>", "x~2~"),
        ("<select><option>A<option selected>B</select><textarea>c\nd</textarea>", "[ ] A [x] B\n\n```\nc\nd\n```"),
        ("<input value=a><input type=hidden value=b><button>c</button><button>d</button>", "a c d"),
        ("<input type=checkbox checked>done", "[x] done"),
        (
            "<iframe src=/a></iframe><video><source src=b></video>",
            "[iframe](http://localhost/a) [source](http://localhost/b)",
        ),
        ("<frameset><frame src=a><frame src=b></frameset>", "[frame](http://localhost/a) [frame](http://localhost/b)"),
    ],
    ids=itertools.count(),
)
def test_markdown_keeps_the_meaning(html, markdown):
    assert to_markdown(html.encode(), None, BASE).text == markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2 id=é>B</h2>", "## B"),
        ("<section id=é><h2>B</h2></section>", "## B"),
        ('<h2>B<a id=é href="#é"></a></h2>', "## B"),
        ("<a name=é></a><h2>B</h2>", "## B"),
        ("<h2 id=user-content-é>B</h2>", "## B"),
        ("<table><tr><th>B<tr id=é><td>C</table>", "| B |\n| --- |\n| C |"),
        ("<pre>B\n<span id=é>C</span></pre>", "```\nB\nC\n```"),
        ("<h2 id=other>B</h2>", "A\n\n## B"),
        ("<a id=é></a>", "A"),
    ],
    ids=itertools.count(),
)
def test_the_text_starts_at_the_section_in_the_address(html, markdown):
    page = to_markdown(f"<p>A</p>{html}".encode(), "utf-8", f"{BASE}#%C3%A9")
    assert (page.text, page.section) == (markdown, "" if markdown.startswith("A") else "é")


def test_a_redirect_keeps_the_section(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with Site() as site:
        site.add("/new", "<p>A<p id=b>B")
        assert outcome_of(site.add("/old", status=301, Location="/new") + "#b").text == "B"


@pytest.mark.parametrize(
    ("kind", "text", "encoding", "expected"),
    [
        ("application/xml", "<?xml version='1.0' encoding='KOI8-R'?><a>привет</a>", "koi8-r", "<a>привет</a>"),
        ("application/xhtml+xml", '<?xml version="1.0" encoding="koi8-r"?><p>привет</p>', "koi8-r", "привет"),
        ("text/xml", '<?xml version="1.0" encoding="nonsense"?><a>é</a>', "utf-8", "<a>é</a>"),
        ("text/html", "<p>a\0b", "utf-8", "ab"),
        ("text/html", "<p>é", "utf-16", "é"),
    ],
)
def test_text_is_decoded_as_it_declares(kind, text, encoding, expected):
    assert as_page(Download(BASE, 200, kind, None, text.encode(encoding))).text.endswith(expected)


def test_binary_data_that_is_served_as_html_is_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    data = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    saved = Path(as_page(Download(f"{BASE}.png", 200, "text/html", "utf-8", data)).saved_as)
    assert (saved.name, saved.read_bytes()) == ("page.png", data)
