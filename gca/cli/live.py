"""The live view: progress scrolls past, above a panel of how things stand now."""

import contextlib
import time
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.rule import Rule
from rich.text import Text

from gca.cli import display
from gca.reports.events import Event
from gca.util.formatting import dollars, duration
from gca.vault.markdown import escape_controls

STYLES = {
    "reply": "dim",
    "tool_result": "yellow",
    "warning": "yellow",
    "fault": "red",
    "retry": "red",
    "shadow": "magenta",
    "operator": "bold green",
    **dict.fromkeys(("generation_started", "handoff_started", "handoff", "order_dispatched"), "bold cyan"),
}
SHADOW = {"look": "reading a digest", "audit": "auditing the handoff", "rescue": "writing the handoff"}


class LiveView:
    def __init__(self) -> None:
        self.live = Live(self, console=Console(highlight=False), refresh_per_second=4, transient=True)
        self.run: dict[str, Any] = {}
        self.generation = self.context = 0
        self.cost = self.started = self.since = self.retry_at = 0.0
        self.doing = self.shadow = ""

    def show(self, event: Event) -> None:
        with contextlib.suppress(OSError):
            self._follow(event)
            if event.type == "run_started":
                self.live.console.print(Text(escape_controls(display.opening(event)) + "\n"), soft_wrap=True)
                self.live.start()
            elif event.type == "run_ended":
                self.live.stop()
            elif event.text:
                line = Text(escape_controls(display.event_line(event)), STYLES.get(event.type, ""))
                self.live.console.print(line, soft_wrap=event.type == "warning", no_wrap=True, overflow="ellipsis")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.live.stop()

    def _follow(self, event: Event) -> None:
        data, now, doing = event.data, time.monotonic(), None
        self.generation, self.cost = event.generation, data.get("cost", self.cost)
        self.context = self.context if "helper" in data else data.get("context", self.context)
        match event.type:
            case "run_started":
                self.run, self.started, doing, self.shadow = data, now - data["seconds"], "starting", "not born yet"
            case "generation_started":
                doing, self.shadow = "waiting for the model", "not born yet"
            case "tool_call":
                doing = event.text
            case "tool_result" | "order_closed":
                doing = "waiting for the model"
            case "checking":
                doing = "running the checks"
            case "handoff_started":
                doing = "handing off"
            case "shadow":
                self.shadow = SHADOW[data["purpose"]]
            case "reply" | "fault" if data["role"] == "shadow":
                self.shadow = "has its notes" if event.type == "reply" else "did not answer"
            case "retry":
                self.retry_at = now + data["seconds"]
        if doing:
            self.doing, self.since = doing, now

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        run, now = self.run, time.monotonic()
        spend = [
            dollars(self.cost) + (f" of ${run['max_cost']:g}" if run["max_cost"] else ""),
            duration(int(now - self.started)) + (f" of {duration(run['max_time'])}" if run["max_time"] else ""),
            f"generation {self.generation}" + (f" of {run['max_generations']}" if run["max_generations"] else ""),
        ]
        doing = Text(f"{duration(int(now - self.since)):>3}  {escape_controls(self.doing)}")
        if self.retry_at > now:
            doing = Text(f"trying again in {duration(int(self.retry_at - now) + 1)}", "red")
        rows = {
            "Life": self._gauge(max(10, min(50, options.max_width - 30))),
            "Shadow": Text(self.shadow if run["shadow_model"] else "off"),
            "Now": doing,
            "Spent": Text(", ".join(spend)),
        }
        yield Rule(style="dim")
        for name, value in rows.items():
            yield Text.assemble((f"{name:<7}", "bold"), value, no_wrap=True, overflow="ellipsis")

    def _gauge(self, width: int) -> Text:
        share = self.context / self.run["lifespan"]
        cells = ["█" if index < share * width else "░" for index in range(width)]
        gauge = Text()
        marks = {int(self.run["shadow_at"] * width): "S"} if self.run["shadow_model"] else {}
        marks[int(self.run["handoff_at"] * width)] = "H"
        colour = "green" if share < self.run["shadow_at"] else "yellow" if share < self.run["handoff_at"] else "red"
        for index, cell in enumerate(cells):
            gauge.append(marks.get(index, cell), "bold" if index in marks else colour if cell == "█" else "dim")
        return gauge.append(f" {share:.0%} of {self.run['lifespan']:,}")
