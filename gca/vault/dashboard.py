"""`Dashboard.md`: what a person opens first."""

from collections.abc import Iterator

from gca.core.state.generation import State
from gca.core.text import clip, one_line
from gca.util.formatting import dollars, duration
from gca.vault import inbox
from gca.vault.handoffs import link
from gca.vault.layout import Vault
from gca.vault.markdown import code_span, escape_prose

RECEIVED = 5


def dashboard(vault: Vault, state: State, word: str, message: str, advice: str) -> str:
    """`word`, `message` and `advice` are those of the mission's status."""
    title = one_line(state.mission.objective.text.lstrip("# ").partition("\n")[0], 160)
    blocks = [
        "# Mission",
        f"{escape_prose(title)} ([[System/Objective|objective]], [[System/Rules|rules]])",
        _callout(state, word, message, advice.replace(f"{vault.root}/", "")),
        _figures(state),
        *_plan(vault, state),
        *_handoff(vault, state),
        *_notes(vault, state.done),
        "## Context and cost",
        f"![[{vault.chart.name}]]",
        "## Generations",
        "![[Generations.base]]",
    ]
    return "\n\n".join(blocks) + "\n"


def _callout(state: State, word: str, message: str, advice: str) -> str:
    if word == "running":
        doing = "handing off" if state.ending else "working"
        failing = any(context.failures for agent, context in state.contexts.items() if agent == "primary")
        kind, title, lines = "info", "Running", [f"Generation {state.mission.generation} is {doing}."]
        lines += ["The provider is failing, and gca is trying again."] * failing
    elif word == "done":
        kind, title = "success", message
        lines = [escape_prose(clip(state.handoff.thought.state, 300))] if state.handoff else []
    else:
        kind, title = ("question", "It needs you") if state.stop_reason == "question" else ("warning", "Paused")
        lines = [escape_prose(message), escape_prose(advice)]
    body = "\n\n".join(filter(None, lines)).split("\n")
    return "\n".join([f"> [!{kind}] {title}", *(f"> {line}".rstrip() for line in body)])


def _figures(state: State) -> str:
    settings, mission, spend = state.setup.settings, state.mission, state.mission.spend
    priced = settings.max_cost and state.setup.primary.rates
    limit = state.setup.max_generations
    cells = {
        "Generation": f"{mission.generation}" + (f" of {limit + mission.budget_start.generation}" if limit else ""),
        "Context": f"{state.size / state.lifespan:.0%} of {state.lifespan:,}",
        "Cost": dollars(spend.cost)
        + (f" of ${(settings.max_cost or 0) + mission.budget_start.cost:g}" if priced else ""),
        "Tokens": f"{spend.input + spend.output:,}",
        "Time": duration(state.seconds)
        + (f" of {duration(settings.max_time + mission.budget_start.seconds)}" if settings.max_time else ""),
    }
    cells["Cost"] = cells["Cost"].replace("$", "\\$") + " (estimated)" * spend.estimated
    return "\n".join(f"| {' | '.join(row)} |" for row in (cells, ["---"] * len(cells), cells.values()))


def _plan(vault: Vault, state: State) -> Iterator[str]:
    plan, order = state.orders.plan, state.mission.order
    if plan.total and vault.plan.exists():
        yield "## Plan"
        now = f" Now on order {order.id}: {escape_prose(one_line(order.item.title, 160))}" if order else ""
        yield f"[[Runtime/Plan|{plan.total - plan.open} of {plan.total} items]] are done.{now}"


def _handoff(vault: Vault, state: State) -> Iterator[str]:
    handoff = state.handoff if state.published and not state.done else state.mission.handoff
    if handoff and vault.generation(handoff.generation).exists():
        yield "## Latest handoff"
        yield f"From {link(handoff.generation)}. Edit [[Runtime/Current_State|the current state]] to correct it."
        for title, text in (("State", handoff.thought.state), ("Next steps", handoff.thought.next_steps)):
            if text:
                yield f"**{title}**\n\n{escape_prose(clip(text, 250))}"


def _notes(vault: Vault, done: bool) -> Iterator[str]:
    yield "## Your notes"
    yield "Save a note in `Runtime/Inbox` to steer. It may set the property `rule`, `handoff` or `stop` to true."
    lines = [
        f"- {'Too late' if done else 'Waiting'}: {code_span(path.name)} {escape_prose(inbox.why_not_sendable(path))}"
        for path in inbox.waiting(vault)
    ]
    lines += [
        f"- Received: {code_span(path.name)} {escape_prose(inbox.preview(path))}"
        for path in inbox.received(vault)[-RECEIVED:]
    ]
    corrections = sorted(vault.memory.glob("Corrections/*.md"))
    if lines:
        yield "\n".join(lines)
    if corrections:
        yield "## Open corrections"
        yield "\n".join(f"- [[Corrections/{path.stem}|{path.stem}]]" for path in corrections[:20])
