"""Real git repositories for tests."""

import subprocess
from pathlib import Path

IDENTITY = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"


def sh(script, cwd=None):
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.rstrip("\n")


def make_repository(more="", init=""):
    """Make the current folder a repository whose one commit holds `README`, and then run `more` in it."""
    (Path.home() / ".gitconfig").write_text(IDENTITY)
    sh(f"git init -q {init}; echo start > README; git add README; git commit -qm Start; {more}")
