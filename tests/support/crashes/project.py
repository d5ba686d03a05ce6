"""A user's repository with a mission in it, and the checks that neither was harmed."""

import itertools
import json
import shlex
import signal
from collections import Counter

import yaml

from gca.store.journal import Journal
from gca.store.layout import Store
from gca.store.lock import is_locked
from tests.support.crashes.killing import Kill, run_forked
from tests.support.harness import FINISH, command, git, long_sleep, running, wait_for

USER_FILES = {"staged.txt": "staged\nand more\n", "unstaged.txt": "unstaged\n", "untracked.txt": "untracked\n"}
USER_STATUS = {"MM staged.txt", " M unstaged.txt", "?? untracked.txt"}
CTRL_C_SHARE = 0.15
OTHER_ROLES = [
    {"role": "handoff", "text": '<state>Going.</state><next_steps>Go on.</next_steps><fact name="port">80</fact>'},
    {"role": "shadow", "text": "nothing to add"},
]


class Project:
    def __init__(self, folder, rng, *, commit, plan, sandbox):
        self.folder, self.rng, self.commit, self.plan, self.sandbox = folder, rng, commit, plan, sandbox
        self.workspace, self.vault = folder / "work", folder / "work" / "GCA_Vault"
        self.script, self.sleep = folder / "script.yaml", long_sleep()
        self.kills, self.ctrl_cs, self.left_unfinished = Counter(), Counter(), Counter()
        self.log, self._numbers = [], itertools.count(1)
        self.agent_files, self.next_files = {}, {}
        self.first_files = {}
        """The workspace as it was at the birth of the present mission's first generation."""
        self._make_repository()

    def _make_repository(self):
        self.workspace.mkdir()
        self.git("init", "-q", "-b", "main")
        for version in ("first", "second"):
            self.write(
                dict.fromkeys(("app.txt", "staged.txt", "unstaged.txt"), f"{version}\n") | {".gitignore": "*.log\n"}
            )
            self.git("add", "-A")
            self.git("commit", "-q", "-m", version)
            self.git("tag", version)
        self.write({"unstaged.txt": "stashed\n"})
        self.git("stash", "-q")
        self.write({"staged.txt": "staged\n"})
        self.git("add", "staged.txt")
        self.write(USER_FILES)
        self._refs = self.git("rev-parse", "first", "second", "stash")

    def git(self, *arguments):
        return git("--no-optional-locks", *arguments, cwd=self.workspace)

    def write(self, files):
        for name, text in files.items():
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / name).write_text(text)

    def number(self):
        return next(self._numbers)

    @property
    def store(self):
        return Store.of_vault(self.vault)

    def state(self):
        return Journal(self.store).load()

    def files(self, folder=None):
        """The text of each file in a workspace that a checkpoint should hold."""
        folder = folder or self.workspace
        tops = [path for path in folder.iterdir() if path.name not in (".git", "GCA_Vault", "calls.log", "part.log")]
        paths = [path for top in tops for path in (top, *top.rglob("*")) if path.is_file()]
        return {str(path.relative_to(folder)): path.read_text() for path in paths}

    def play(self, *lines, from_start=False):
        """Make these the model's next replies."""
        state = None if from_start else self.state()
        replies = [line if {"role", "calls"} & line.keys() else {"calls": [line]} for line in lines]
        used = [{"text": "Used."}] * (state.mission.turns if state else 0)
        self.script.write_text(yaml.dump(used + replies + OTHER_ROLES, Dumper=yaml.CSafeDumper))

    def writing(self, files):
        """A tool call that writes `files`. It logs a number of its own, which shows whether it ran twice.

        Each file is renamed into place, because a script cannot mend a file that a kill left half written.
        """
        writes = (f"printf %s {shlex.quote(text)} > part.log; mv part.log {name}" for name, text in files.items())
        return command("; ".join([f"echo {self.number()} >> calls.log", "mkdir -p src", *writes]))

    def ending(self):
        """Replies that finish the mission from wherever it is, even if kills cost some of them their effect."""
        complete = [{"complete": {"evidence": "It is there."}}] if self.plan else []
        return [line for _ in range(12) for line in (self.writing(self.agent_files), *complete, FINISH)]

    def gca(self, *arguments, expect=(0,), kill=None):
        if arguments[0] == "run":
            arguments = (*arguments, "--sandbox", self.sandbox)
        ended = run_forked(arguments, self.workspace, kill)
        self.log.append(f"$ gca {shlex.join(map(str, arguments))}  # {kill}, exit {ended.code}\n{ended.output[-1500:]}")
        interrupted = ({signal.SIGKILL: -signal.SIGKILL, signal.SIGINT: 130}[kill.signal],) if kill else ()
        assert ended.code in (*expect, *interrupted), f"exit {ended.code}"
        assert "Traceback" not in ended.output
        return ended

    def interrupt(self, name, arguments, effects, expect=(0,), counts_if=lambda: True):
        """Run a command, and signal it within its first `effects`. Return False if it ended before the signal."""
        rng = self.rng
        number = signal.SIGINT if rng.random() < CTRL_C_SHARE else signal.SIGKILL
        kill = Kill(rng.randint(1, effects), rng.choice([0, rng.uniform(0, 0.01)]), number)
        if self.gca(*arguments, expect=expect, kill=kill).code in expect:
            return False
        if counts_if():
            (self.kills if number == signal.SIGKILL else self.ctrl_cs)[name] += 1
        return True

    def advice(self, vault=None):
        """The commands that `gca status` advises, each as a list of arguments."""
        # A child that was forked just before a kill shares the lock, for the instant until it starts its program.
        wait_for(lambda: not is_locked(self.vault), 1)
        status = json.loads(self.gca("status", "--json", "--vault", vault or self.vault).output)
        assert status["state"] != "running"
        return [shlex.split(line.partition(": gca ")[2]) for line in status["advice"].splitlines()]

    def follow_advice_to_the_end(self):
        if advice := self.advice():
            self.gca(*advice[-1])
        assert self.state().done

    def check(self):
        """Assert that the repository holds the user's work and the agent's, and nothing else."""
        self.git("fsck", "--strict")
        assert not list((self.workspace / ".git").rglob("*.lock")), "git is left locked"
        assert self.git("rev-parse", "first", "second", "stash") == self._refs
        self.git("merge-base", "--is-ancestor", "second", "main")
        assert self.git("show", ":staged.txt") == "staged\n"
        assert self.files() == {".gitignore": "*.log\n", **USER_FILES, **self.agent_files}
        uncommitted = {" M app.txt" if name == "app.txt" else f"?? {name}" for name in self.agent_files}
        status = set(self.git("status", "--porcelain", "-uall").splitlines())
        assert status == USER_STATUS | (set() if self.commit else uncommitted), sorted(status)
        assert set(self.git("diff", "--name-only", "second", "main").split()) <= set(self.agent_files)
        calls = (self.workspace / "calls.log").read_text().split()
        assert len(calls) == len(set(calls)), "a call ran twice"
        assert not (self.vault / "Runtime" / "Set aside").exists(), "a file of gca's was taken for the user's edit"
        assert not self.store.unfinished_command.exists()
        wait_for(lambda: not running(self.sleep), 10)
