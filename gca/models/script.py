"""A model that plays replies from a YAML file. docs/models.md has the format."""

from pathlib import Path
from typing import Literal

import msgspec
import yaml

from gca.core.schema.messages import Fault, Json, Reply, Request, Role, ToolCall, Usage
from gca.core.schema.setup import ModelInfo
from gca.errors import BadInput
from gca.models import prices

WINDOW = 1_000_000


class Line(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    role: Role = "primary"
    generation: int | None = None
    text: str = ""
    calls: tuple[dict[str, Json], ...] = ()
    stop: Literal["end", "cut", "refusal"] = "end"
    usage: Usage | None = None


class ScriptModel:
    """It keeps no position of its own, so a resumed mission goes on from the right line."""

    def __init__(self, lines: list[Line], info: ModelInfo) -> None:
        self.info = info
        self.lines = lines
        self.work = [line for line in lines if line.role == "primary"]

    @classmethod
    def load(cls, path: Path, price: tuple[float, ...] | None = None) -> "ScriptModel":
        try:
            data = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            lines = msgspec.json.decode(msgspec.json.encode(data), type=list[Line])
        except OSError as error:
            raise BadInput(f"The script {path} cannot be read: {error.strerror}. Check the path in --model.") from error
        except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
            problem = " ".join(str(error).split())
            raise BadInput(
                f"The script {path} is not a list of replies: {problem}. "
                "Each reply may have role, generation, text, calls, stop and usage."
            ) from error
        return cls(lines, ModelInfo(f"script:{path}", WINDOW, rates=prices.given(price, "script") if price else ()))

    def complete(self, request: Request) -> Reply | Fault:
        if request.role == "primary":
            # One sequence for the whole mission: wherever the meter ends a generation, no step is skipped.
            lines = self.work[request.turn : request.turn + 1]
            if lines and (lines[0].generation or 0) > request.generation:
                return Fault("yield", f"the script goes on in generation {lines[0].generation}")
        else:
            mine = [line for line in self.lines if line.role == request.role]
            lines = [line for line in mine if line.generation == request.generation][request.turn :]
            lines += [line for line in mine if line.generation is None]
        if not lines:
            return Fault("rejected", f"the script has no more {request.role} replies")
        line = lines[0]
        calls = (ToolCall(name, arguments) for call in line.calls for name, arguments in call.items())
        return Reply(line.text, tuple(calls), line.stop, line.usage)
