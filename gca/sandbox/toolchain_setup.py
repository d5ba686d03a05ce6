"""Points each toolchain at a folder under the cache, and gives it the user's configuration without the passwords.

The user's own folders stay read-only, because they hold programs and configuration that the user later runs.
"""

import hashlib
import os
import re
import string
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gca.sandbox.access import SYSTEM_TEMP, Access, Mount, cache_folder
from gca.sandbox.config_secrets import without_secrets
from gca.sandbox.real_path import real_path
from gca.sandbox.shared_downloads import SharedDownloads
from gca.sandbox.toolchains import TOOLCHAINS, Config, NamedIn, Toolchain
from gca.util.files import write_atomically

# A marker file counts if it is at most this many folders below the workspace.
MARKER_DEPTH = 2
# The sandbox has a /dev of its own, which is the one place where it can make a mount point and leave no trace.
MOVED_HOMES = Path("/dev/gca")


@dataclass
class ToolchainSetup:
    access: Access
    environment: Mapping[str, str]
    copies: Path
    """The configuration without its passwords is kept here. Agents must not be able to write this folder."""
    writable: Sequence[Path]
    hidden: Sequence[Path]
    """`writable` and `hidden` are the paths in the settings of those names."""
    network: bool
    variables: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def apply(self) -> None:
        """Prepare the folders and the access rules, and fill in `variables` and `warnings`."""
        file_names = "\n".join(_file_names(self.access.workspace, MARKER_DEPTH))
        home = None
        for toolchain in TOOLCHAINS:
            used = bool(re.search(f"^({toolchain.markers})$", file_names, re.MULTILINE))
            home = next(filter(None, (self._path(place, previous_home=home) for place in toolchain.homes)), None)
            opened = bool(home and self._is_opened_by_user(real_path(home)))
            for config in toolchain.configs:
                given = self._path(config.path, home=home)
                if given and self._should_replace(real_path(given), config, opened):
                    self._replace_config(toolchain, config, given, used)
            if home and not opened:
                self._replace_home(toolchain, home, used)

    def _is_opened_by_user(self, home: Path) -> bool:
        return any(path.is_relative_to(home) or home.is_relative_to(path) for path in self.writable)

    def _replace_home(self, toolchain: Toolchain, home: Path, used: bool) -> None:
        rule, cache = self.access.rule(real_path(home)), cache_folder()
        if rule == "write":
            return
        if not toolchain.folder or not os.access(cache, os.W_OK):
            if used:
                self.warnings.append(
                    f"In the sandbox, {toolchain.name} cannot fetch. To allow it, use --writable {home}."
                )
            return
        # With no network and no marker, the user's own folder serves best, since it has the downloads.
        if not (used or self.network or not toolchain.reads_home_offline):
            return
        if rule is None and SYSTEM_TEMP in home.parents:  # The sandbox has a /tmp of its own.
            self.access.set_rule("read", home)
        folder = cache / toolchain.folder
        if rule != "hide":
            shared = SharedDownloads(toolchain, home, cache, self.access.hidden)
            above = (self.access.workspace, *self.access.workspace.parents)
            shared.add_links([folder / name for folder in above for name in toolchain.found_from_below])
            if used and toolchain.keeps_path and (home_seen_at := self._mount_over(real_path(home), toolchain)):
                shared.add_downloads(home_seen_at)
                folder = home
            elif used:
                shared.add_downloads()
        for name, template in (toolchain.variables | (toolchain.variables_if_used if used else {})).items():
            before = self.environment.get(name, "")
            value = template.format(
                folder=folder, parent=(cache / toolchain.folder).parent, home=home, before=before
            ).strip()
            if "{home}" not in template or (not before and os.path.exists(value)):  # noqa: PTH110
                self.variables[name] = value

    def _mount_over(self, home: Path, toolchain: Toolchain) -> Path | None:
        """Show commands the toolchain's folder at `home`, if that can be done. Return where they then see the home."""
        access, cache = self.access, real_path(cache_folder())
        folder, home_seen_at = cache / toolchain.folder, MOVED_HOMES / toolchain.name
        has_own_rules = any(home in path.parents for path in access.rules)
        if not (access.has_mounts and home.is_dir()) or has_own_rules or real_path(folder) != folder:
            return None
        # A rule makes each of these a mount point, so that no command can put a link in its place.
        access.set_rule("write", folder, *(above for above in folder.parents if cache in above.parents))
        access.mounted_elsewhere += [Mount("read", home, home_seen_at), Mount("write", folder, home)]
        return home_seen_at

    def _should_replace(self, path: Path, config: Config, home_is_opened: bool) -> bool:
        if any(path.is_relative_to(hidden) for hidden in self.hidden):
            return False
        rule, can_replace = self.access.rule(path), self.access.has_mounts or bool(config.variable)
        return can_replace and (rule == "hide" or (rule != "write" and not home_is_opened))

    def _replace_config(self, toolchain: Toolchain, config: Config, given: Path, used: bool) -> None:
        path, access = real_path(given), self.access
        if path in access.shown_instead or (original := _read(path)) is None:
            return
        cleaned = without_secrets(original, config.format)
        if cleaned == original and access.rule(path) != "hide":
            return
        copy = self.copies / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}-{path.name}"
        write_atomically(copy, cleaned, 0o600, sync=False)
        access.set_rule("hide", path)
        access.shown_instead[path] = copy
        if not access.has_mounts:
            self.variables[config.variable] = str(copy)
        if used and cleaned != original:
            self.warnings.append(
                f"In the sandbox, {toolchain.name} gets {given} without its passwords and tokens. "
                "If a registry needs one, give it in an environment variable."
            )

    def _path(self, place: str | NamedIn, **homes: Path | None) -> Path | None:
        """Return the absolute path that `place` stands for, or None if the user's machine does not give one."""
        user = Path.home()
        defaults = {"XDG_CONFIG_HOME": f"{user}/.config", "XDG_DATA_HOME": f"{user}/.local/share"}
        if sys.platform == "darwin":
            defaults["MACOS_LIBRARY"] = f"{user}/Library"
        if isinstance(place, NamedIn):
            file = None if place.source[1:] in self.environment else self._path(place.source)
            text = os.fsdecode(_read(file) or b"") if file else self.environment.get(place.source[1:], "")
            match = re.search(place.pattern, re.sub(r"(?s)<!--.*?-->", "", text), re.MULTILINE)
            place = match[1].strip().replace("${user.home}", "~") if match else ""
        # Of a list such as GOPATH, only the first entry is written to.
        values = {name: value.split(os.pathsep)[0] for name, value in self.environment.items() if value}
        values |= {name: str(home) for name, home in homes.items() if home}
        try:
            path = Path(os.path.expanduser(string.Template(place).substitute(defaults | values)))  # noqa: PTH111
        except (KeyError, ValueError):
            return None
        return path if path.is_absolute() else None


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


def _file_names(folder: Path | str, depth: int) -> set[str]:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".") and entry.name != "node_modules"]
    except OSError:
        return set()
    subfolders = [entry.path for entry in entries if depth and entry.is_dir(follow_symlinks=False)]
    return {entry.name for entry in entries}.union(*(_file_names(subfolder, depth - 1) for subfolder in subfolders))
