"""`fetch`. The download is a command, so the sandbox confines it, it has no keys, and it can be killed at any time."""

import os
import shlex
import sys

import msgspec

from gca.core.schema.setup import ToolRule
from gca.core.text import clip
from gca.errors import ToolError
from gca.sandbox import own_code
from gca.shell.output import RawOutput
from gca.tools.builtin import builtin
from gca.tools.context import ToolContext
from gca.web.page import Failure, Page

TIMEOUT = 60
ERROR_PAGE_TOKENS = 300


@builtin(ToolRule(("primary", "orchestrator", "delegate", "read_only_delegate"), "withheld"), needs_network=True)
def fetch(context: ToolContext, url: str) -> RawOutput:
    printed = _run_download(context, url)
    if printed.exit_code != 0:
        return printed
    # Any warnings that Python or a library printed come before the last line.
    outcome: Page | Failure = msgspec.json.decode(printed.text.rpartition("\n")[2], type=Page | Failure)
    if isinstance(outcome, Failure):
        raise ToolError(outcome.template, **outcome.values)
    failed = outcome.status >= 300
    text = clip(outcome.text, ERROR_PAGE_TOKENS) if failed else outcome.text
    return RawOutput(context.render_result("fetched", page=outcome, text=text, failed=failed), failed=failed)


def _run_download(context: ToolContext, url: str) -> RawOutput:
    access = context.workspace.access
    import_path = os.pathsep.join([*filter(None, sys.path), str(own_code.PACKAGE.parent)])
    command = f"PYTHONPATH={shlex.quote(import_path)} {shlex.join([sys.executable, '-Pm', 'gca.web', url])}"
    # gca can be installed where commands do not see it, such as under /tmp or in a hidden folder.
    with access.temporarily("read", own_code.PACKAGE, *own_code.installed_paths(access.workspace)):
        return context.run_command(command, TIMEOUT)
