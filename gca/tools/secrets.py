"""Keeps provider keys from tools, and out of whatever tools print."""

import os
import re
from collections.abc import Iterable

_PROVIDER_KEY = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE_OPENAI|OPENROUTER|GEMINI|MISTRAL|GROQ|DEEPSEEK|XAI|TOGETHER|FIREWORKS|OLLAMA|LITELLM)"
    r"_(\w+_)?(KEY|TOKEN|SECRET|HEADERS)"
)
MIN_LENGTH = 8  # masking a placeholder such as "x" would mangle all output


class Secrets:
    def __init__(self, named: Iterable[str | None] = ()) -> None:
        names = set(named)
        self.keys = {
            name: v.strip() for name, v in os.environ.items() if name in names or _PROVIDER_KEY.fullmatch(name)
        }
        self._masked = sorted(
            (item for item in self.keys.items() if len(item[1]) >= MIN_LENGTH), key=lambda i: -len(i[1])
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
