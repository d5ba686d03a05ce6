"""The wheel, and the rules that keep the layers apart."""

import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
SHARED = {"errors", "util", "version"}
MAY_IMPORT = {
    "core": {"errors"},
    **{layer: {"core", *SHARED} for layer in ("models", "store")},
    "vault": {"core", "store", *SHARED},
}
PURE = {"collections", "dataclasses", "enum", "functools", "hashlib", "jinja2", "math", "msgspec", "re", "typing"}


def test_the_wheel_runs_the_demo_outside_the_checkout(gca, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    child = gca.spawn("demo", "project", env={**os.environ, "PYTHONPATH": str(tmp_path / "site")})
    output = child.communicate()[0]
    assert child.returncode == 0, output
    assert f"script:{tmp_path}/site/gca/data/demo" in output


def imports(layer):
    for path in (ROOT / "gca" / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]


def test_imports_point_one_way():
    for layer, allowed in MAY_IMPORT.items():
        assert {name.split(".")[1] for name in imports(layer) if name.startswith("gca.")} <= {layer, *allowed}


def test_the_core_is_pure():
    assert {name.split(".")[0] for name in imports("core")} <= {"gca", *PURE}


def test_the_generated_docs_are_current():
    check = subprocess.run([sys.executable, ROOT / "scripts" / "reference.py", "--check"], capture_output=True)
    assert check.returncode == 0, check.stderr
