"""Confines commands to the access rules: with bubblewrap on Linux, and Seatbelt on macOS."""

import json
import os
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gca.sandbox.access import SYSTEM_TEMP, Access, Rule
from gca.shell.runner import Shell

MAX_PROTECTED = 300  # each is a mount, and costs time on every command; the guard covers the rest


class NoSandbox(Exception):
    pass


def engage(shell: Shell, access: Access, probes: Path, *, network: bool) -> str:
    """Put `shell` in the sandbox once it has passed a self-test, and name it. `probes` is a read-only folder."""
    name, program = ("Seatbelt", "sandbox-exec") if sys.platform == "darwin" else ("bubblewrap", "bwrap")
    if not (path := shutil.which(program)):
        raise NoSandbox(f"{program} is not installed")
    build = seatbelt if name == "Seatbelt" else bubblewrap

    def confine(command: list[str]) -> list[str]:
        return [path, *build(access, network), *command]

    shell.wrap_in_sandbox = confine
    try:
        _self_test(shell, access, probes, network)
    except NoSandbox:
        shell.wrap_in_sandbox = None
        raise
    access.private_temp = name == "bubblewrap"
    return name


def bubblewrap(access: Access, network: bool) -> list[str]:
    # As root a command would keep the power to undo its mounts, were capabilities not dropped.
    arguments = ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
    arguments += ["--unshare-net"] * (not network)
    arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    arguments += ["--bind", str(access.temp), str(SYSTEM_TEMP)]
    for path, rule in _mounts(access):
        if rule != "hide":
            arguments += ["--bind" if rule == "write" else "--ro-bind", str(path), str(path)]
        else:
            arguments += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    return [*arguments, "--chdir", str(access.workspace), "--"]


def seatbelt(access: Access, network: bool) -> list[str]:
    """The last rule that matches wins."""
    verbs = {
        "write": ["allow file-read* file-write*"],
        "read": ["allow file-read*", "deny file-write*"],
        "hide": ["deny file-read* file-write*"],
    }
    lines = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    lines += ["(deny network*)"] * (not network)
    for path, rule in _rules(access).items():
        lines += [f"({verb} (subpath {json.dumps(str(path), ensure_ascii=False)}))" for verb in verbs[rule]]
    for folder in _pinned(access, _rules(access)):
        lines.append(f"(deny file-write-unlink (literal {json.dumps(str(folder), ensure_ascii=False)}))")
    return ["-p", "\n".join(lines)]


def _rules(access: Access) -> dict[Path, Rule]:
    protected: dict[Path, Rule] = dict.fromkeys(access.protected.covering[:MAX_PROTECTED], "read")
    return dict(sorted((protected | access.rules).items(), key=lambda item: len(item[0].parts)))


def _pinned(access: Access, rules: dict[Path, Rule]) -> set[Path]:
    """Folders that must not be renamed, or a command could build a writable copy of what is inside them."""
    folders = {folder for path, rule in rules.items() if rule != "write" for folder in path.parents}
    inner = (folder for folder in folders - rules.keys() if access.workspace in folder.parents)
    return {f for f in inner if next(rules[above] for above in f.parents if above in rules) == "write"}


def _mounts(access: Access) -> Iterator[tuple[Path, Rule]]:
    rules = {path: rule for path, rule in _rules(access).items() if os.path.exists(path)}  # noqa: PTH110  (never raises)
    rules |= dict.fromkeys(_pinned(access, rules), "write")
    yield from sorted(rules.items(), key=lambda item: len(item[0].parts))


def _self_test(shell: Shell, access: Access, probes: Path, network: bool) -> None:
    with tempfile.TemporaryDirectory(dir=probes) as folder, socket.create_server(("127.0.0.1", 0)) as server:
        secret = Path(folder, "secret")
        secret.write_text("secret")
        trials = {
            "write the workspace": (
                f"test -w {shlex.quote(str(access.workspace))}",
                os.access(access.workspace, os.W_OK),
            ),
            "write the temp folder": ('echo > "$TMPDIR/.probe" && rm "$TMPDIR/.probe"', True),
            "write the vault": (f"echo > {shlex.quote(folder)}/probe", False),
            "write outside": (
                f"test -w {shlex.quote(str(Path.home()))}",
                access.rule(Path.home().resolve()) == "write",
            ),
            "read a hidden file": (f"grep -q secret {shlex.quote(str(secret))}", False),
        }
        if not network:
            trials["use the network"] = (f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}", False)
        script = "\n".join(f"({command}) 2>/dev/null && echo {what}" for what, (command, _) in trials.items())
        with access.hiding(secret):
            result = shell.run(f"{script}\ntrue", 30)
    if result.exit_code != 0:
        raise NoSandbox(f"it does not start ({' '.join(result.text.split())[:200]})")
    for what, (_, allowed) in trials.items():
        if (what in result.text.splitlines()) != allowed:
            raise NoSandbox(f"in its self-test, a command {'could not' if allowed else 'could'} {what}")
