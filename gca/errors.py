"""Errors meant for a person. Each message names the cause and the fix."""

import errno

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class GcaError(Exception):
    """Something a person can put right. `exit_status` is what the command line exits with."""

    exit_status = 1


class DamagedStore(GcaError):
    """The journal, or something it refers to, cannot be read."""


class BadInput(GcaError):
    """A wrong flag, file, model or URL, or a vault that is in use."""

    exit_status = 2


class NeedsPerson(GcaError):
    """A key, a bill or a disk needs attention before anything can run."""

    exit_status = 4


class ToolError(Exception):
    """A tool call that cannot be carried out. It is meant for the agent, and never reaches a person.

    The agent gets the template called `template` in `prompts/results.toml`, rendered with `values`.
    """

    def __init__(self, template: str, /, **values: object) -> None:
        self.template, self.values = template, values
