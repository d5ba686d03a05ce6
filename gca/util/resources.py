"""Finds the data folders, which sit beside the package in a checkout and inside it in a wheel."""

from pathlib import Path


def resource(name: str) -> Path:
    package = Path(__file__).parent.parent
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parent / name
