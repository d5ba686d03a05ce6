"""Installs the toolchains that are missing. Those that are not Debian's go into the virtual environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.toolchains.registry import DEBIAN_MAVEN_REPOSITORY

FOLDER = Path(sys.prefix, "toolchains")
_APT = "apt-get update -qq && apt-get install -y -qq"

# Each entry is a program, or a path, with the command that installs it.
PACKAGES = {
    "cargo": f"{_APT} cargo",
    "go": 'micromamba create -y -q -p "$FOLDER/go" -c conda-forge go-nocgo',
    "gradle": 'micromamba create -y -q -p "$FOLDER/gradle" -c conda-forge gradle',
    "javac": f"{_APT} default-jdk-headless",
    "mvn": f"{_APT} maven",
    "maven-compiler-plugin": f"{_APT} libmaven-compiler-plugin-java junit5",
    "npm": f"{_APT} npm",
    "pnpm": 'npm install --silent --global --prefix "$FOLDER/pnpm" pnpm@10',
    "uv": f'"{sys.executable}" -m pip install --quiet --target "$FOLDER/uv" uv',
}


def search_path():
    return os.pathsep.join([os.environ["PATH"], *map(str, sorted(FOLDER.glob("*/bin")))])


def install(name):
    is_plugin = (DEBIAN_MAVEN_REPOSITORY / "org/apache/maven/plugins" / name).exists()
    if not (is_plugin or shutil.which(name, path=search_path())):
        print(f"Installing {name} ...", flush=True)
        if subprocess.run(PACKAGES[name], shell=True, env=os.environ | {"FOLDER": str(FOLDER)}).returncode:
            sys.exit(f"{name} could not be installed. Install it yourself, or name other toolchains.")
