"""The parts of a trial's folder that every mission has."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bench.trials import TrialError

VAULT = "GCA_Vault"
# A player can be slow to arrive and slow to answer, and neither may change what gca does.
SETTINGS = 'shadow-timeout = "6h"\nstall-timeout = "6h"\n'
NO_NETWORK = "network = false\n"
IGNORED = "__pycache__/\n.pytest_cache/\n.venv/\n"


def set_up(
    folder: Path, objective: str, verify: Sequence[str], protect: Sequence[str], settings: str = NO_NETWORK
) -> None:
    """Commit the files that the mission has put in `folder`, and add the vault."""
    (folder / ".gitignore").write_text(IGNORED)
    author = ["-c", "user.name=trial", "-c", "user.email=trial@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "base"]):
        call(["git", *arguments], folder)
    system = folder / VAULT / "System"
    system.mkdir(parents=True)
    properties = f"verify: {json.dumps(verify)}\nprotect: {json.dumps(protect)}"
    (system / "Objective.md").write_text(f"---\n{properties}\n---\n{objective}\n")
    (system / "gca.toml").write_text(SETTINGS + settings)


def journal_files(folder: Path) -> list[Path]:
    return sorted((folder / VAULT).glob(".gca/journal/*.jsonl"))


def call(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise TrialError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
