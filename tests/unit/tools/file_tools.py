"""Calls the file tools on real files, with the real prompts and no mission."""

import tomllib
from types import SimpleNamespace

from gca.core.schema.messages import ToolCall
from gca.core.templates import result_renderer
from gca.core.text import estimate
from gca.tools.builtin import builtin_tools
from gca.tools.toolbox import Toolbox
from tests.support.imports import ROOT

SECRET = "sk-0123456789abcdefghijklmnop"
TEMPLATES = {
    f"{group}.{name}": text
    for group in ("tools", "results")
    for name, text in tomllib.loads((ROOT / "prompts" / f"{group}.toml").read_text(encoding="utf-8")).items()
}


class FileTools:
    def __init__(self, folder):
        self.folder = folder
        self.toolbox = Toolbox(builtin_tools(128_000, TEMPLATES), [])

    def put(self, name, content):
        (file := self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def read(self, path, tokens=2000, **arguments):
        text = self._call("read_file", tokens, path=path, **arguments)
        assert estimate(text) <= tokens
        return text

    def write(self, path, content, **arguments):
        return self._call("write_file", 2000, path=path, content=content, **arguments)

    def edit(self, path, *edits, **arguments):
        return self._call("edit_file", 2000, **{"path": path, "edits": list(edits), **arguments})

    def _call(self, tool, tokens, /, **arguments):
        def resolve(name):
            return (self.folder / name).resolve()

        context = SimpleNamespace(
            workspace=SimpleNamespace(
                access=SimpleNamespace(for_reading=resolve, for_writing=resolve),
                shell=SimpleNamespace(
                    mask_secrets=lambda text: text.replace(SECRET, "[KEY]"), render_result=result_renderer(TEMPLATES)
                ),
            ),
            vault=SimpleNamespace(knowledge=self.folder / "Knowledge"),
            knowledge=SimpleNamespace(as_agent_reads=lambda file, text, render: text),
            render_result=result_renderer(TEMPLATES),
            max_tokens=tokens,
        )
        return self.toolbox.run(ToolCall(tool, arguments), context).text
