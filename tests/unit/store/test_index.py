"""`recall` never finds its own queries or results."""

import sqlite3
from contextlib import closing

import msgspec
import pytest

from gca.core.schema import records as r
from gca.core.schema.messages import ToolCall
from gca.core.schema.results import Output
from gca.store.index import Index
from gca.store.layout import Store


@pytest.fixture
def store(tmp_path):
    store = Store.of_vault(tmp_path)
    for folder in (store.journal, store.outputs, tmp_path / "notes"):
        folder.mkdir(parents=True)
    return store


def record(store, *records):
    with (store.journal / "0001.jsonl").open("ab") as file:
        file.writelines(msgspec.json.encode(r.Entry("", 0, each)) + b"\n" for each in records)


def test_recall_does_not_index_its_own_results(store, tmp_path):
    index = Index(store, tmp_path / "notes")
    record(store, r.RunTool(ToolCall("bash"), 9), r.ToolRan(Output("a quince")))
    record(store, r.RunTool(ToolCall("recall", {"query": "quince"}), 9))
    hits = index.search("quince", 9)
    (whole := store.outputs / "0001-1.txt").write_text("the whole result: a quince")
    index.search("quince", 9)
    record(store, r.ToolRan(Output("the result: a quince", stored=str(whole))))
    (tmp_path / "notes" / "Generation 0001.md").write_text("### Calls\n\n1. `recall quince`\n")

    assert [hit.text for hit in hits] == ["a quince"]
    assert index.search("quince", 9) == hits
    index.path.unlink()
    assert index.search("quince", 9) == hits


def test_an_index_that_may_hold_such_results_is_built_again(store, tmp_path):
    index = Index(store, tmp_path / "notes")
    record(store, r.RunTool(ToolCall("bash"), 9), r.ToolRan(Output("a quince")))
    index.search("quince", 9)
    with closing(sqlite3.connect(index.path)) as db:
        db.executescript("ALTER TABLE file DROP COLUMN in_recall; UPDATE chunk SET text = 'an old result: quince'")
    assert [hit.text for hit in index.search("quince", 9)] == ["a quince"]
