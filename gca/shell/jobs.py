"""Background jobs. They outlive a generation, and end with the run."""

from pathlib import Path
from typing import NamedTuple

from gca.core.templates import RenderResult
from gca.core.text import one_line
from gca.shell.process import Process
from gca.shell.runner import Shell
from gca.util.files import write_atomically


class Job(NamedTuple):
    command: str
    process: Process


class Jobs:
    def __init__(self, shell: Shell, last_id_file: Path, render_result: RenderResult) -> None:
        """`last_id_file` keeps ids unique across runs, so that an id from an earlier run never names a new job."""
        self._shell, self._last_id_file, self._render_result = shell, last_id_file, render_result
        self.by_id: dict[int, Job] = {}
        """A job stays here until an agent has been told of its end."""

    def start(self, command: str) -> int:
        """Start a job, and return its id."""
        last_id = self._last_id_file.read_text() if self._last_id_file.exists() else ""
        job_id = int(last_id) + 1 if last_id.isdecimal() else 1
        write_atomically(self._last_id_file, str(job_id))
        self.by_id[job_id] = Job(command, self._shell.start(command))
        return job_id

    def count_running(self) -> int:
        return sum(job.process.exit_code is None for job in self.by_id.values())

    def describe(self) -> tuple[str, ...]:
        """One line for each job, as an agent is told of it."""
        return tuple(
            self._render_result("job_line", id=job_id, command=one_line(command, 200), exit_code=process.exit_code)
            for job_id, (command, process) in self.by_id.items()
        )

    def close(self) -> None:
        for job in self.by_id.values():
            job.process.kill()
