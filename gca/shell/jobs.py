"""Background jobs. They outlive a generation, and end with the run."""

import dataclasses
from pathlib import Path

from gca.core.text import one_line
from gca.shell.process import Process
from gca.shell.runner import DEFAULT_TIMEOUT, MAX_TIMEOUT, Shell
from gca.tools import RawOutput, ToolError
from gca.util.files import write_atomically

MAX_JOBS = 8


class Jobs:
    def __init__(self, shell: Shell, counter: Path) -> None:
        """`counter` keeps ids unique across runs, so that an old id never names a new job."""
        self.shell, self.counter, self.say = shell, counter, shell.say
        self.jobs: dict[int, tuple[str, Process]] = {}
        """A job stays here until its end has been reported."""

    def bash(self, command: str, timeout: float = DEFAULT_TIMEOUT, background: bool = False) -> RawOutput:
        if not background:
            return self.shell.bash(command, timeout)
        if len(self.jobs) >= MAX_JOBS:
            raise ToolError("too_many_jobs", jobs=self.listed())
        last = self.counter.read_text() if self.counter.exists() else ""
        number = int(last) + 1 if last.isdecimal() else 1
        write_atomically(self.counter, str(number))
        self.jobs[number] = (command, self.shell.start(command))
        return RawOutput(self.say("job_started", id=number))

    def job(self, id: int | None = None, wait: float = 0, stop: bool = False) -> RawOutput:
        if id is None:
            return RawOutput("\n".join(self.listed()) or self.say("no_jobs"))
        if id not in self.jobs:
            raise ToolError("no_such_job", id=id, jobs=self.listed())
        process = self.jobs[id][1]
        if stop:
            process.kill()
        ended = process.wait(self.shell.within_limit(min(wait, MAX_TIMEOUT)), self.shell.stop)
        printed = RawOutput(self.say("job", id=id, ended=ended, stopped=stop, output=self.shell.text(process.take())))
        if not ended:
            return printed
        del self.jobs[id]
        return dataclasses.replace(printed, exit_code=None if stop else process.exit_code)

    @property
    def running(self) -> int:
        return sum(process.exit_code is None for _, process in self.jobs.values())

    def listed(self) -> tuple[str, ...]:
        return tuple(
            self.say("job_line", id=number, command=one_line(command, 200), exit_code=process.exit_code)
            for number, (command, process) in self.jobs.items()
        )

    def close(self) -> None:
        for _, process in self.jobs.values():
            process.kill()
