"""`fetch` in whole missions, against a server on loopback."""

import threading

import pytest

import gca as api
from gca.core.schema.records import ToolRan
from tests.support.harness import FINISH, command, needs_bubblewrap
from tests.support.site import Site, slow_drip


@pytest.fixture
def site():
    with Site() as server:
        yield server


def fetch(url):
    return {"fetch": {"url": url}}


def setup_of(gca):
    return gca.entries()[0].record.setup


@needs_bubblewrap
def test_research_in_the_sandbox(gca, site):
    lines = [f"<p>Paragraph {number} says little." for number in range(2000)]
    lines[1000] = "<p>The wombat limit is 7431."
    page, pdf = site.add("/long", "<title>Limits</title>" + "".join(lines)), site.add("/paper", b"%PDF-1.4\0")
    missing = site.add("/gone", "<h1>No such page</h1>", status=404)
    script = gca.script(
        *map(fetch, (page, pdf, missing)),
        {"recall": {"query": "wombat"}},
        {"search": {"pattern": "wombat", "path": str(gca.vault / ".gca/outputs/0001-1.txt")}},
        command('grep -l PDF-1.4 "$TMPDIR"/fetch-*/*'),
        FINISH,
    )
    gca("run", "Work.", "--verify", "true", "--sandbox", "required", *script)
    long, saved, error, recalled, found, path = gca.results()

    assert long.startswith(f"[{page}: Limits]\nParagraph 0")
    assert "7431" not in long
    assert "7431" in recalled
    assert found == "0001-1.txt:2002:The wombat limit is 7431."
    assert saved == f"[{pdf}]\nSaved for read_file as {path} (application/pdf, 9 bytes)."
    assert error == f"[HTTP 404 from {missing}]\n# No such page"
    assert "read_only_delegate" in setup_of(gca).tool_rules["fetch"].users


@needs_bubblewrap
def test_with_no_network_there_is_no_fetch(gca, site):
    gca("run", "Work.", "--verify", "true", "--no-network", *gca.script(fetch(site.add("/", "text")), FINISH))
    assert gca.results()[0].startswith("There is no tool named fetch.")
    assert site.requests == []


def test_a_slow_drip_ends_at_the_time_limit(gca, site, monkeypatch):
    monkeypatch.setattr("gca.tools.builtin.fetch.TIMEOUT", 0.5)
    script = gca.script(fetch(site.add("/", slow_drip())), FINISH)
    gca("run", "Work.", "--verify", "true", "--sandbox", "off", *script)
    assert "[Timed out" in gca.results()[0]


def test_a_slow_drip_does_not_hold_up_the_operator(gca, site, monkeypatch):
    monkeypatch.setattr("gca.shell.process.GRACE_SECONDS", 0.1)
    stop = threading.Event()
    _, model = gca.script(fetch(site.add("/", slow_drip(stop.set))), FINISH)
    api.run("Work.", verify="true", model=model, sandbox="off", stop=stop)
    [ran] = [entry.record for entry in gca.entries() if isinstance(entry.record, ToolRan)]
    assert ran.output.stopped == "interrupted"


def test_a_users_own_fetch_replaces_the_built_in_one(gca):
    def fetch(order: int):
        """Fetch an order."""
        return f"order {order}"

    _, model = gca.script({"fetch": {"order": 7}}, FINISH)
    api.run("Work.", verify="true", model=model, sandbox="off", lifespan="8k", tools=[fetch])
    assert gca.results()[0] == "order 7"
    assert "fetch" not in setup_of(gca).tool_rules  # Read-only delegates therefore do not get it.
