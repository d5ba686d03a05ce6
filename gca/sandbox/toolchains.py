"""Lists where each toolchain keeps its downloads and its registry's address. `toolchain_setup.py` acts on the list.

A path here can hold `~` and environment variables. One that names an unset variable is passed over. `$home` is the
entry's own home, and `$previous_home` is that of the entry before it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from gca.sandbox.config_secrets import Format


class NamedIn(NamedTuple):
    """A path that the user's configuration gives."""

    source: str
    """This is a file, or a single variable such as `$MAVEN_OPTS`."""
    pattern: str
    """The first group of this regular expression is the path."""


class Config(NamedTuple):
    """A file that can hold both a registry's address and its password."""

    path: str
    format: Format
    variable: str = ""
    """This variable points the toolchain at another file. It is used where the sandbox cannot mount one."""


@dataclass(frozen=True)
class Toolchain:
    name: str
    markers: str
    """A workspace uses the toolchain if it has a file whose whole name matches this regular expression."""
    homes: tuple[str | NamedIn, ...] = ()
    """The first of these that is given is the user's own folder, which the sandbox makes read-only."""
    folder: str = ""
    """This folder under the cache takes the home's place. If there is none, gca can only warn."""
    variables: dict[str, str] = field(default_factory=dict)
    """These point the toolchain at `{folder}` or its `{parent}`. `{before}` is the variable's own value.

    One that names a path in `{home}` is set only if the path exists and the user has not set the variable.
    """
    variables_if_used: dict[str, str] = field(default_factory=dict)
    """These are set only in a workspace that uses the toolchain, because other programs complain of them."""
    links: tuple[str, ...] = ()
    """The folder gets a link to each path in the home that matches one of these globs."""
    found_from_below: tuple[str, ...] = ()
    """The toolchain also finds these links' targets by searching upward from the workspace, and would read both."""
    downloads: tuple[str, ...] = ()
    """These subfolders of the home are reproduced in the folder, if the workspace uses the toolchain."""
    never_rewritten: str = ""
    """A download whose path matches this regular expression is linked. Any other is copied."""
    built_here: str = ""
    """A file of this name marks a folder of the user's own builds. A new build rewrites them, so they are copied."""
    keeps_path: bool = False
    """Whether the toolchain refuses a project that was installed from another folder than its present one.

    Where the sandbox has mounts, commands then see the folder at the home's path.
    """
    reads_home_offline: bool = True
    """Whether the toolchain can work from a read-only home when it has nothing to fetch."""
    configs: tuple[Config, ...] = ()


_CARGO = r"Cargo\.toml"
_GO = r"go\.(mod|work)"
_GO_ENV = "$XDG_CONFIG_HOME/go/env", "~/Library/Application Support/go/env"
_MAVEN = r"pom\.xml"
_PYTHON = r"pyproject\.toml|uv\.lock|setup\.py|requirements.*\.txt"

TOOLCHAINS = (
    Toolchain(
        "cargo",
        _CARGO,
        homes=("$CARGO_HOME", "~/.cargo"),
        folder="gca/cargo",
        variables={"CARGO_HOME": "{folder}"},
        links=("config", "config.toml", "bin/cargo-*"),
        found_from_below=(".cargo/config", ".cargo/config.toml"),
        downloads=("registry/index", "registry/cache", "git/db"),
        never_rewritten=r"\.(crate|pack|idx)$",
        configs=(Config("$home/config.toml", "toml"), Config("$home/config", "toml")),
    ),
    Toolchain(
        "Go",
        _GO,
        homes=("$GOPATH", *(NamedIn(file, r"^GOPATH=([^:\n]+)") for file in _GO_ENV), "~/go"),
        folder="gca/go",
        variables={"GOPATH": "{folder}"},
        links=("bin/*", "src"),
        downloads=("pkg/sumdb",),
    ),
    Toolchain(
        "Go",
        _GO,
        homes=(
            "$GOMODCACHE",
            *(NamedIn(file, r"^GOMODCACHE=(.+)") for file in _GO_ENV),
            "$previous_home/pkg/mod",
        ),
        folder="gca/go/pkg/mod",
        variables={"GOMODCACHE": "{folder}"},
        downloads=("cache/download",),
        never_rewritten=r"\.(zip|mod)$",
        configs=tuple(Config(file, "lines") for file in _GO_ENV),
    ),
    Toolchain("Go", _GO, homes=("$GOCACHE",), folder="gca/go-build", variables={"GOCACHE": "{folder}"}),
    Toolchain(
        "uv",
        _PYTHON,
        homes=("$UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python"),
        folder="gca/uv/python",
        variables={"UV_PYTHON_INSTALL_DIR": "{folder}", "UV_PYTHON_BIN_DIR": "{parent}/bin"},
        links=("*-*",),
        configs=(Config("$XDG_CONFIG_HOME/uv/uv.toml", "toml"),),
    ),
    Toolchain(
        "uv",
        _PYTHON,
        homes=("$UV_TOOL_DIR", "$XDG_DATA_HOME/uv/tools"),
        folder="gca/uv/tools",
        variables={"UV_TOOL_DIR": "{folder}", "UV_TOOL_BIN_DIR": "{parent}/bin"},
        links=("[!.]*",),
    ),
    Toolchain("uv", _PYTHON, homes=("$UV_CACHE_DIR",), folder="gca/uv/cache", variables={"UV_CACHE_DIR": "{folder}"}),
    Toolchain(
        "pip",
        _PYTHON,
        configs=(Config("$XDG_CONFIG_HOME/pip/pip.conf", "lines"), Config("~/.pip/pip.conf", "lines")),
    ),
    Toolchain(
        "Maven",
        _MAVEN,
        homes=(
            NamedIn("$MAVEN_OPTS", r"-Dmaven\.repo\.local=(\S+)"),
            NamedIn("~/.m2/settings.xml", r"<localRepository>\s*([^<]+?)\s*<"),
            "~/.m2/repository",
        ),
        folder="gca/maven/repository",
        variables={"MAVEN_OPTS": "{before} -Dmaven.repo.local={folder}"},
        downloads=(".",),
        never_rewritten=r"(?<!-SNAPSHOT)\.(jar|pom|war|aar|zip|gz|exe)(\.sha1)?$",
        built_here="maven-metadata-local.xml",
        configs=(Config("~/.m2/settings.xml", "xml"),),
    ),
    Toolchain(
        "Maven",
        _MAVEN,
        homes=("$MAVEN_USER_HOME", "~/.m2"),
        folder="gca/maven",
        variables={"MAVEN_USER_HOME": "{folder}"},
        links=("wrapper/dists/*/*",),
    ),
    Toolchain(
        "Gradle",
        r"(build|settings)\.gradle(\.kts)?",
        homes=("$GRADLE_USER_HOME", "~/.gradle"),
        folder="gca/gradle",
        variables={"GRADLE_USER_HOME": "{folder}", "GRADLE_RO_DEP_CACHE": "{home}/caches"},
        links=(
            "gradle.properties",
            "init.gradle*",
            "init.d",
            "jdks/*/",
            "wrapper/dists/*/*/*/",
            "wrapper/dists/*/*/*.ok",
        ),
        reads_home_offline=False,
        configs=(Config("$home/gradle.properties", "properties"),),
    ),
    Toolchain(
        "npm",
        r"package\.json",
        homes=("$npm_config_cache", "$NPM_CONFIG_CACHE", "~/.npm"),
        folder="npm",
        variables={"npm_config_cache": "{folder}"},
        downloads=("_cacache/index-v5", "_cacache/content-v2"),
        never_rewritten="/content-v2/",
        reads_home_offline=False,
        configs=(
            Config("~/.npmrc", "lines", "npm_config_userconfig"),
            Config("$npm_config_userconfig", "lines", "npm_config_userconfig"),
            Config("$NPM_CONFIG_USERCONFIG", "lines", "npm_config_userconfig"),
        ),
    ),
    Toolchain(
        "pnpm",
        r"pnpm-(lock|workspace)\.yaml",
        homes=(
            "$npm_config_store_dir",
            *(NamedIn(file, r"^store-dir *= *(.+)") for file in ("~/.npmrc", "$XDG_CONFIG_HOME/pnpm/rc")),
            "$PNPM_HOME/store",
            "$MACOS_LIBRARY/pnpm/store",
            "$XDG_DATA_HOME/pnpm/store",
        ),
        folder="gca/pnpm/store",
        variables={"PNPM_HOME": "{parent}", "pnpm_config_store_dir": "{folder}"},
        variables_if_used={"npm_config_store_dir": "{folder}"},
        downloads=(".",),
        never_rewritten=r"/files/\w\w/\w+(-exec)?$",
        keeps_path=True,
        configs=(Config("$XDG_CONFIG_HOME/pnpm/rc", "lines"), Config("$XDG_CONFIG_HOME/pnpm/auth.ini", "lines")),
    ),
    Toolchain(
        "Yarn",
        r"yarn\.lock",
        homes=("$YARN_GLOBAL_FOLDER", "~/.yarn/berry"),
        folder="gca/yarn",
        variables={"YARN_GLOBAL_FOLDER": "{folder}"},
        downloads=("cache",),
        never_rewritten=r"\.zip$",
        configs=(Config("~/.yarnrc", "lines"), Config("~/.yarnrc.yml", "yaml")),
    ),
    Toolchain("NuGet", r".*\.(cs|fs|vb)proj", homes=("$NUGET_PACKAGES", "~/.nuget")),
)
