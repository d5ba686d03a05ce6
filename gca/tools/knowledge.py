"""Memory, skills and recall: what a birth loads of them, and the tools that reach them."""

import dataclasses
import re
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from gca.core.schema import records as r
from gca.core.schema.mission import Fact
from gca.core.state.context import fingerprint
from gca.core.state.generation import State
from gca.core.text import clean, estimate, one_line, take
from gca.sandbox.access import Access
from gca.shell.runner import Shell
from gca.store.index import Index
from gca.tools import RawOutput, ToolError
from gca.vault.layout import Vault
from gca.vault.markdown import read_exact
from gca.vault.memory import Memory
from gca.vault.skills import Draft, Skills, legal_name

SHORT_FACT = 150  # tokens; a longer one is listed by name
LINE_TOKENS = 8  # around each fact or skill in a birth
MAX_BYTES = 100_000
RECALLED = 6
SKILL_CHECK_SECONDS = 600


class Knowledge:
    def __init__(self, vault: Vault, store: Path, access: Access, shell: Shell, warn: Callable[[str], None]) -> None:
        self.memory = Memory(vault, warn)
        self.skills = Skills(vault, access.workspace, warn)
        self.index = Index(store, vault.knowledge)
        self.access, self.shell, self.say, self.warn = access, shell, shell.say, warn
        self.generation = 1

    def gather(self, tokens: int) -> r.VaultLoaded:
        """Only what could fit in a birth, so that the journal does not grow with memory."""
        facts, skills = self.memory.facts(), self.skills.listed()
        short = [fact for fact in facts if fact.promoted or estimate(fact.value) <= SHORT_FACT]
        whole, room = [], tokens
        for fact in short:
            if (size := estimate(f"{fact.name} {fact.value} {fact.check} {fact.doubt}") + LINE_TOKENS) <= room:
                whole.append(fact)
                room -= size
        loaded = {fact.name for fact in whole}
        names = take((fact.name for fact in facts if fact.name not in loaded), tokens // 4)
        listed = take((f"- {skill.name}: {skill.description}" for skill in skills), tokens // 2)
        return r.VaultLoaded(
            facts=tuple(whole),
            fact_names=tuple(names),
            fact_count=len(facts),
            overflow=len(whole) < len(short) or len(whole) + len(names) < len(facts),
            skills=tuple(skills[: len(listed)]),
            skill_count=len(skills),
            memory=self.fingerprint(),
        )

    def fingerprint(self) -> str:
        return fingerprint(sorted((fact.name, fact.value) for fact in self.memory.facts()), self.skills.listed())

    def file(self, *facts: Fact) -> None:
        facts = tuple(replace(fact, skill=legal_name(fact.skill)) if fact.skill else fact for fact in facts)
        for fact in self.memory.remember(*facts):
            if fact.kind == "correction":
                about = f" against the skill {fact.skill}" if fact.skill else ""
                self.warn(f"A correction was filed{about}: {one_line(fact.value, 200)}")

    def links(self, state: State) -> tuple[str, ...]:
        def named(tool: str) -> list[str]:
            calls = (step.call for step in state.steps if step.call.name == tool and not step.failed)
            return [one_line(str(call.arguments["name"]), 200) for call in calls]

        facts = {*named("remember"), *(fact.name for fact in (state.handoff.facts if state.handoff else ()))}
        skills = dict.fromkeys(map(legal_name, named("save_skill")))
        return (*(self.memory.links(facts) if facts else ()), *(f"[[Skills/{name}/SKILL|{name}]]" for name in skills))

    def present(self, path: Path, text: str) -> str:
        """An agent reads a skill or a fact as its author wrote it, and a skill with the reports against it."""
        if not path.is_relative_to(self.skills.folder.parent):
            return text
        text = re.sub(r"(?m)^```json-string\n.*\n```$", lambda block: read_exact(block[0]), text)
        skill = legal_name(path.parent.name) if path.name == "SKILL.md" else None
        corrections = [fact for fact in self.memory.corrections() if fact.skill == skill]
        return f"{text}\n{self.say('corrections', corrections=corrections)}" if corrections else text

    def remember(
        self,
        name: str,
        value: str,
        basis: Literal["observed", "inferred"] = "inferred",
        check: str = "",
        kind: Literal["context", "correction"] = "context",
        skill: str = "",
    ) -> str:
        _require(name=name, value=value)
        fact = Fact(one_line(clean(name), 200), value, basis, check, self.generation, kind=kind, skill=skill)
        self.file(fact)
        return self.say("remembered", kind=kind)

    def recall(self, query: str) -> str:
        fact = next((fact for fact in self.memory.facts() if fact.name == query.strip()), None)
        return self.say("recalled", fact=fact, hits=[] if fact else self.index.search(query, RECALLED))

    def save_skill(
        self, name: str, description: str, instructions: str, check: str, scripts: tuple[str, ...] = ()
    ) -> RawOutput:
        _require(name=name, description=description, instructions=instructions, check=check)
        draft = Draft(legal_name(name), description, instructions, check, dict(map(self._script, scripts)))
        with tempfile.TemporaryDirectory(dir=self.access.temp, ignore_cleanup_errors=True) as folder:
            draft.write(Path(folder))
            result = self.shell.run(f"set -e; export SKILL_DIR={shlex.quote(folder)}\n{check}", SKILL_CHECK_SECONDS)
        if result.exit_code != 0:
            text = self.say("skill_refused", stopped=result.stopped, output=result.text)
            return dataclasses.replace(result, text=text)
        saved = self.skills.admit(draft)
        closed = [fact.name for fact in self.memory.corrections() if fact.skill == draft.name]
        self.memory.archive(dict.fromkeys(closed, "closed: the skill was saved anew"), "correction")
        return RawOutput(self.say("skill_saved", folder=saved))

    def _script(self, name: str) -> tuple[str, bytes]:
        if not (path := self.access.for_reading(name)).is_file():
            raise ToolError("no_such_file", path=name)
        if path.stat().st_size > 10 * MAX_BYTES:
            raise ToolError("too_long", name=name, limit=10 * MAX_BYTES)
        return path.name, self.shell.mask(path.read_bytes().decode("latin-1")).encode("latin-1")


def _require(**arguments: str) -> None:
    for name, value in arguments.items():
        if not value.strip():
            raise ToolError("missing_argument", name=name)
        if len(value.encode()) > MAX_BYTES:
            raise ToolError("too_long", name=name, limit=MAX_BYTES)
