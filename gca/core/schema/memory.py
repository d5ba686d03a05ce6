"""What agents keep for all later generations: facts and skills."""

from typing import Literal

from gca.core.schema.value import Value


class Fact(Value):
    name: str
    value: str
    basis: Literal["observed", "inferred"] = "inferred"
    check: str = ""
    """A command that succeeds for as long as the fact holds."""
    generation: int = 0
    """The generation that wrote the fact, or 0 if the operator did."""
    doubt: str = ""
    """Why curation thinks that the fact may be wrong."""
    promoted: bool = False
    """Whether births load this fact before the others."""
    kind: Literal["context", "correction"] = "context"
    """`context` is an ordinary fact. A `correction` is a bug report against `skill`, and no birth loads it."""
    skill: str = ""


class Skill(Value):
    name: str
    description: str
    path: str = ""
    """The path of its SKILL.md, if that is not the usual one in the vault."""


MemoryEditKind = Literal["promote", "merge", "flag", "confirm", "correction", "archive", "add"]


class MemoryEdit(Value):
    """One change that curation makes to the fact called `name`."""

    kind: MemoryEditKind
    name: str
    reason: str
    target: str = ""
    """For `merge`, the fact to merge into. For `correction`, the skill. For `add`, the new fact's value."""
