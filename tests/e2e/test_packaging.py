"""The wheel, and the docs that are generated from the source."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent


@pytest.mark.slow
def test_the_wheel_runs_the_demo_outside_the_checkout(gca, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    child = gca.spawn("demo", "project", env={**os.environ, "PYTHONPATH": str(tmp_path / "site")})
    output = child.communicate()[0]
    assert child.returncode == 0, output
    assert f"script:{tmp_path}/site/gca/data/demo" in output


def test_the_generated_docs_are_current():
    check = subprocess.run([sys.executable, ROOT / "scripts" / "reference.py", "--check"], capture_output=True)
    assert check.returncode == 0, check.stderr
