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
