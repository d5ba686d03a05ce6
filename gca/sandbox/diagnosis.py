"""Explains why the sandbox cannot start, and what the user can do about it."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path("/")
_NAMESPACE_REFUSED = re.compile(r"namespace|uid map|RTM_NEW|make / slave|mount (proc|tmpfs)|pivot_root", re.IGNORECASE)


def remedy(error: str, program: str, folders: Iterable[Path]) -> str:
    """Name the cause of a failed self-test and its remedy, or return nothing if the cause is not known.

    `error` is what went wrong, `program` is the sandbox's path, and commands need to write `folders`.
    """
    if "sandbox_apply" in error:
        return "gca is itself in a sandbox, and macOS cannot nest them. Start gca from an ordinary terminal."
    if _NAMESPACE_REFUSED.search(error):
        return _namespace_remedy(program)
    if os.geteuid() == 0 and sys.platform != "darwin" and re.search("Permission denied|could not write", error):
        if folder := next(filter(None, map(_closed_to_root, folders)), None):
            owner = folder.stat().st_uid
            return (
                f"gca runs as root, but {folder} belongs to user {owner}, and in the sandbox root has no rights over "
                f"other users' files. Run gca as that user (in Docker, with --user {owner}), or change the owner."
            )
    return ""


def _namespace_remedy(program: str) -> str:
    # A container comes first, because it shows the host's kernel settings but cannot change them.
    if (ROOT / ".dockerenv").exists() or (ROOT / "run/.containerenv").exists() or os.getenv("KUBERNETES_SERVICE_HOST"):
        return (
            "This container does not allow the namespaces that bubblewrap needs. Start it with --security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined. "
            "If the container is protection enough, use --sandbox off."
        )
    if _kernel_setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        profile = f"abi <abi/4.0>, profile bwrap {os.path.realpath(program)} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor denies user namespaces to bubblewrap, as Ubuntu does from 24.04. To allow them, run "
            f"`echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor`."
        )
    for name, value in (("kernel/unprivileged_userns_clone", 1), ("user/max_user_namespaces", 15000)):
        if _kernel_setting(name) == "0":
            return f"User namespaces are turned off. Turn them on with `sudo sysctl {name.replace('/', '.')}={value}`."
    if _kernel_setting("kernel/osrelease").endswith("-Microsoft"):
        return "WSL 1 has no namespaces. Convert the distribution with `wsl --set-version NAME 2`."
    return "Something denies user namespaces to bubblewrap, such as a chroot or another sandbox. Run gca outside it."


def _kernel_setting(name: str) -> str:
    try:
        return (ROOT / "proc/sys" / name).read_text().strip()
    except OSError:
        return ""


def _closed_to_root(folder: Path) -> Path | None:
    """Return the folder of another user that keeps root from writing `folder` once it has no capabilities."""
    for step in (*reversed(folder.parents), folder):
        info = step.stat()
        rights = info.st_mode >> 3 if info.st_gid == os.getegid() else info.st_mode
        needed = os.W_OK | os.X_OK if step == folder else os.X_OK
        if info.st_uid != 0 and rights & needed != needed:
            return step
    return None
