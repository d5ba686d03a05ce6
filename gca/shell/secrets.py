"""Keeps provider keys from tools, and out of whatever tools print."""

import os
import re
from collections.abc import Iterable

_PROVIDER_KEY = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE_OPENAI|OPENROUTER|GEMINI|MISTRAL|GROQ|DEEPSEEK|XAI|TOGETHER|FIREWORKS|OLLAMA|LITELLM)"
    r"_(\w+_)?(KEY|TOKEN|SECRET|HEADERS)"
)
# Local servers take any key, and masking a word such as these would mangle all output.
_PLACEHOLDER = re.compile(
    r".{0,7}|(sk-)?(lm-?studio|no-?key.*|not-?needed|placeholder|anything|dummy.*)", re.IGNORECASE
)


class Secrets:
    def __init__(self, named: Iterable[str | None] = ()) -> None:
        names = set(named)
        self.keys = {
            name: v.strip() for name, v in os.environ.items() if name in names or _PROVIDER_KEY.fullmatch(name)
        }
        self._masked = sorted(
            (item for item in self.keys.items() if not _PLACEHOLDER.fullmatch(item[1])), key=lambda i: -len(i[1])
        )

    def mask(self, text: str) -> str:
        for name, key in self._masked:
            text = text.replace(key, f"[{name}]")
        return text

    def environment(self) -> dict[str, str]:
        """This process's, less the keys under their own names or any other."""
        return {
            name: value for name, value in os.environ.items() if name not in self.keys and self.mask(value) == value
        }
