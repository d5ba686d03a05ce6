"""Full-text search over notes, transcripts and stored outputs. It is only a cache: delete it and it is rebuilt."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gca.core.text import clean
from gca.store.layout import Store

CHUNK = 1_200
MAX_TERMS = 24
MAX_FILE = 20_000_000
SNIPPET = 500
# These scripts put no spaces between words, so each character is indexed as one, and a word is found as a phrase.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_SCHEMA = """
CREATE TABLE IF NOT EXISTS file (path TEXT PRIMARY KEY, size INTEGER, mtime INTEGER, done INTEGER, lines INTEGER);
CREATE TABLE IF NOT EXISTS chunk (id INTEGER PRIMARY KEY, path TEXT, line INTEGER, text TEXT);
CREATE INDEX IF NOT EXISTS chunk_path ON chunk (path);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (text, content='', tokenize='porter unicode61 remove_diacritics 2');
"""


@dataclass(frozen=True)
class Hit:
    path: str
    line: int
    text: str


class Index:
    def __init__(self, store: Store, notes: Path) -> None:
        self.path = store.search_index
        self.folders = [notes, store.journal, store.outputs, store.archived_missions]

    def search(self, query: str, limit: int) -> list[Hit]:
        """Any text is a safe query. The best matches hold it whole, the next all of its words, the rest some."""
        try:
            return self._search(clean(query), limit)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError) and "locked" in str(error):
                raise
            self.path.unlink(missing_ok=True)
            return self._search(clean(query), limit)

    def _search(self, query: str, limit: int) -> list[Hit]:
        self.path.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=120)) as db:
            db.executescript(_SCHEMA)
            with db:
                db.execute("BEGIN IMMEDIATE")
                self._refresh(db)
            terms = [term for term in query.split() if re.search(r"[^\W_]", term)][:MAX_TERMS]
            hits: dict[str, Hit] = {}
            for path, line, text in _matches(db, query, terms, limit):
                offset, snippet = _snippet(text, query, terms)
                hits.setdefault(snippet, Hit(path, line if path.endswith(".jsonl") else line + offset, snippet))
                if len(hits) == limit:
                    break
            return list(hits.values())

    def _refresh(self, db: sqlite3.Connection) -> None:
        known = {row[0]: row[1:] for row in db.execute("SELECT path, size, mtime, done, lines FROM file")}
        for entry in (entry for folder in self.folders for entry in _files(str(folder))):
            try:
                info, (size, mtime, done, lines) = entry.stat(), known.pop(entry.path, (0, 0, 0, 0))
                if (size, mtime) == (info.st_size, info.st_mtime_ns):
                    continue
                # A journal only grows, so only its new lines are read.
                if not (entry.name.endswith(".jsonl") and info.st_size > size):
                    _forget(db, entry.path)
                    done = lines = 0
                done, lines = _read(db, entry.path, done, lines)
            except OSError:  # it went while we looked
                continue
            db.execute(
                "REPLACE INTO file VALUES (?, ?, ?, ?, ?)", (entry.path, info.st_size, info.st_mtime_ns, done, lines)
            )
        for path in known:
            _forget(db, path)


def _files(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        if entry.name.endswith((".md", ".txt", ".jsonl")) and entry.is_file() and entry.path.isprintable():
            yield entry
        elif entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
            yield from _files(entry.path)


def _forget(db: sqlite3.Connection, path: str) -> None:
    for number, text in db.execute("SELECT id, text FROM chunk WHERE path = ?", (path,)).fetchall():
        db.execute("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", (number, _spaced(text)))
    db.execute("DELETE FROM chunk WHERE path = ?", (path,))
    db.execute("DELETE FROM file WHERE path = ?", (path,))


def _read(db: sqlite3.Connection, path: str, done: int, lines: int) -> tuple[int, int]:
    with Path(path).open("rb") as file:
        file.seek(done)
        data = file.read(-1 if path.endswith(".jsonl") else MAX_FILE)
    if path.endswith(".jsonl"):
        data = data[: data.rfind(b"\n") + 1]
        chunks = [(n, text) for n, said in _transcript(data, lines + 1) for _, text in _chunks(said)]
    else:
        chunks = list(_chunks(clean(data.decode(errors="replace"))))
    for line, text in chunks:
        number = db.execute("INSERT INTO chunk (path, line, text) VALUES (?, ?, ?)", (path, line, text)).lastrowid
        db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, _spaced(text)))
    return done + len(data), lines + data.count(b"\n")


def _transcript(data: bytes, first_line: int) -> Iterator[tuple[int, str]]:
    """What models said and tools printed. Earlier searches are left out, or every query would find itself."""
    searching = False
    for number, line in enumerate(data.split(b"\n"), first_line):
        try:
            record = msgspec.json.decode(line)["record"]
            record = record.get("decision") or record.get("event") or record  # a helper's
            if record["type"] == "run":
                searching = record["call"]["name"] == "recall"
            elif record["type"] == "ran" and not searching:
                yield number, f"{record['output'].get('head', '')}\n{record['output'].get('tail', '')}"
            elif record["type"] == "steered":
                yield number, record["note"]["text"]
            elif record["type"] == "replied":
                calls = [call for call in record["reply"].get("calls", []) if call["name"] != "recall"]
                arguments = (str(value) for call in calls for value in call.get("arguments", {}).values())
                yield number, "\n".join([record["reply"].get("text", ""), *arguments])
        except (ValueError, LookupError, TypeError):  # damage is for the journal to report
            continue


def _chunks(text: str) -> Iterator[tuple[int, str]]:
    line, start = 1, 0
    while start < len(text):
        end = start + CHUNK
        if end < len(text):
            ends = (text.rfind(separator, start + CHUNK // 4, end) + 1 for separator in "\n ,")
            end = next(filter(None, ends), end)
        if text[start:end].strip():
            yield line, text[start:end]
        line, start = line + text.count("\n", start, end), end


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def _matches(db: sqlite3.Connection, query: str, terms: list[str], limit: int) -> Iterator[tuple[str, int, str]]:
    if not terms:  # punctuation only, which the index does not hold
        if literal := query.strip():
            yield from db.execute("SELECT path, line, text FROM chunk WHERE instr(text, ?) LIMIT ?", (literal, limit))
        return
    phrases = ['"' + _spaced(term).replace('"', " ") + '"' for term in terms]
    ranked = "SELECT rowid AS id, rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
    found = False
    for match in dict.fromkeys(operator.join(phrases) for operator in (" + ", " AND ", " OR ")):
        if found and " OR " in match:
            return
        sql = f"SELECT path, line, text FROM ({ranked}) JOIN chunk USING (id) ORDER BY rank"
        for row in db.execute(sql, (match, 5 * limit)):
            found = True
            yield row


def _snippet(text: str, query: str, terms: list[str]) -> tuple[int, str]:
    """The line that matches best, with its neighbours, and how far down the chunk that line is."""
    words = [word.lower()[: max(4, len(word) - 2)] for term in terms for word in re.findall(r"[^\W_]+", term)]
    wanted, lines = [query.strip().lower(), *words], text.rstrip("\n").split("\n")
    best = max(range(len(lines)), key=lambda index: sum(word in lines[index].lower() for word in wanted))
    at = next((at for word in wanted if (at := lines[best].lower().find(word)) >= 0), 0)
    if len(lines[best]) > SNIPPET:
        return best, lines[best][max(0, at - SNIPPET // 2) :][:SNIPPET]
    near = [line[: SNIPPET // 3] if i != best else line for i, line in enumerate(lines) if abs(i - best) <= 1]
    return best, "\n".join(near).strip("\n")
