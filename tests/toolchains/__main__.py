"""Builds each project twice through `gca run`, each time with a fresh home folder.

In `fetch`, the agent's build downloads the dependency. In `offline`, the user has built once, and the agent has no
network. Both fail if the agent can read the registry's password, or if the home folder changes outside the cache.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.harness import FINISH, command, tree
from tests.toolchains.install import install, search_path
from tests.toolchains.projects import PASSWORD, PROJECTS
from tests.toolchains.registry import serving, write

# A build keeps the variables that let it reach a registry from this machine.
PASSED_ON = re.compile(r"(?i:.*_proxy)|SSL_CERT_.*|NODE_EXTRA_CA_CERTS|UV_(DEFAULT_)?INDEX.*|(?i:npm_config_registry)")


def trial(project, gca, root, url, offline):
    """Return what went wrong, or nothing."""
    home, work = root / "home", root / "work"
    home.mkdir(parents=True)
    write(work, project.files)
    write(home, {name: text.replace("@URL@", url) for name, text in project.home.items()})
    environment = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)} | {
        "HOME": str(home),
        "PATH": search_path(),
        "LANG": "C.UTF-8",
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        **{name: value.replace("@HOME@", str(home)) for name, value in project.variables.items()},
    }

    def run(arguments):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(arguments, cwd=work, env=environment, timeout=600, **options)

    if offline:
        if (own := run(["bash", "-c", f"{project.build} && rm -r {project.outputs}"])).returncode:
            return f"The build fails without gca too:\n{own.stdout}"
        environment["OFFLINE"] = project.offline_option
    before = outside_cache(home)
    calls = [command(project.build, timeout=300), command(f"cd; cat /dev/null {' '.join(project.home)}"), FINISH]
    (root / "script.json").write_text(json.dumps([{"calls": [call]} for call in calls]))
    flags = ["--json", "--vault", root / "vault", "--model", f"script:{root / 'script.json'}", "--verify", "true"]
    ran = run([*gca, "run", "Build.", *flags, *["--no-network"] * offline])
    events = [json.loads(line) for line in ran.stdout.splitlines() if line.startswith('{"')]
    results = [event["data"] for event in events if event["type"] == "tool_result"]
    if ran.returncode or "sandbox is off" in ran.stdout:
        return f"The mission did not finish in the sandbox:\n{ran.stdout[-2000:]}"
    if results[0]["failed"] or "answer 42" not in results[0]["result"]:
        return f"The build failed:\n{results[0]['result'][-1500:]}"
    if PASSWORD in ran.stdout:
        return "The agent could read the registry's password."
    return "The home folder changed." if outside_cache(home) != before else ""


def outside_cache(home):
    return {name: content for name, content in tree(home).items() if not name.startswith(".cache/")}


def main():
    parser = argparse.ArgumentParser(prog="scripts/toolchain-test", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TOOLCHAIN", help=f"any of {', '.join(PROJECTS)}")
    parser.add_argument("--gca", type=shlex.split, default=[sys.executable, "-m", "gca"], help="another gca to test")
    options = parser.parse_args()
    if unknown := set(options.names) - PROJECTS.keys():
        parser.error(f"there is no project for {', '.join(sorted(unknown))}. Choose from {', '.join(PROJECTS)}.")
    failures = 0
    for name in options.names or PROJECTS:
        project = PROJECTS[name]
        for package in project.needs:
            install(package)
        with tempfile.TemporaryDirectory() as folder, serving(Path(folder, "registry")) as url:
            if project.publish:
                project.publish(Path(folder, "registry"), url)
            for kind in ("fetch", "offline"):
                started = time.monotonic()
                problem = trial(project, options.gca, Path(folder, kind).resolve(), url, kind == "offline")
                print(f"{name:9}{kind:8}{time.monotonic() - started:4.0f} s  {problem or 'ok'}", flush=True)
                failures += bool(problem)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
