"""An agent asks for parts of a PDF and of a web page, in the sandbox."""

from bench.trials.documents import pdf_of
from tests.support.harness import FINISH, needs_bubblewrap
from tests.support.site import Site


@needs_bubblewrap
def test_an_agent_gets_the_part_that_it_asks_for(gca):
    (gca.workspace / "a.pdf").write_bytes(pdf_of(["One.", "Two.", "Three."]))
    reads = ({"path": "a.pdf", "parts": "2-3", "outline": True}, {"path": "a.pdf#page=2"})
    with Site() as site:
        url = site.add("/", "<p>A<p id=b>B") + "#b"
        script = gca.script(*({"read_file": each} for each in reads), {"fetch": {"url": url}}, FINISH)
        gca("run", "Work.", "--verify", "true", "--sandbox", "required", *script)
    outline, page, section = gca.results()[:3]
    assert outline.endswith("]\n2 Two.\n3 Three.")
    assert page == "[a.pdf, page 2 of 3.]\n[Page 2, also as an image]\nTwo."
    assert section == f"[{url}]\n[This starts at #b. The address without it gives the whole page.]\nB"
