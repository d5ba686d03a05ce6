"""The work-order protocol. An order is dispatched, completed with evidence, checked apart from that, and closed."""

from msgspec.structs import replace

from gca.core.policy import budget, helpers
from gca.core.policy.modes import MODES
from gca.core.policy.wording import answer, say, show_output, tell
from gca.core.schema.messages import ToolCall
from gca.core.schema.plan import Item, Order, OrderResult, Outcome
from gca.core.schema.records import (
    AppendMessage,
    CloseOrder,
    Decision,
    EndRun,
    OpenOrder,
    ReadPlan,
    RunChecks,
    StartHandoff,
    StartHelper,
)
from gca.core.state.generation import State
from gca.core.text import clip

FOLLOW_UPS = 3
CHECK_TOKENS = 600


def settle(state: State) -> Decision | None:
    """What the supervisor has to do about the plan by itself, before the Primary goes on."""
    board, order = state.board, state.mission.order
    if state.seat:
        return None
    if board.closing:
        return CloseOrder(board.closing)
    if board.plan is None:
        return ReadPlan(order.item.id if order else "")
    if not order:
        return _dispatch(state, board.plan.next) if board.plan.next else None
    if board.plan.next != order.item:
        return _close(state, order, "superseded")
    return _judge(state, order) if order.rolls_up or board.evidence is not None else None


def announce(state: State) -> AppendMessage | StartHandoff | None:
    """Between orders a generation may end. Otherwise the Primary hears what is next."""
    board, order, size = state.board, state.mission.order, state.size
    if not order:
        return replace(tell(state, "plan_done"), order="") if board.closed else None
    if order.id == board.told:
        return None
    if MODES[state.setup.settings.mode].resets:
        return StartHandoff("reset", size)
    can_complete = any(tool.name == "complete" for tool in state.primary.tools)
    if not can_complete or (board.closed and size >= state.setup.settings.soft_at * state.lifespan):
        return StartHandoff("order", size)
    return replace(tell(state, "order", order=order), order=order.id)


def complete(state: State, call: ToolCall) -> AppendMessage:
    """The answer is a receipt, and says nothing of the work."""
    order, evidence = state.mission.order, str(call.arguments.get("evidence") or "").strip()
    if not order or order.id != state.board.told:
        return answer(state, "results.no_order")
    if not evidence:
        return answer(state, "results.missing_argument", name="evidence")
    return replace(answer(state, "results.received", failed=False, order=order), evidence=evidence)


def _dispatch(state: State, item: Item) -> OpenOrder | EndRun:
    mission, last = state.mission, state.mission.last_order
    number = f"{item.id}.{mission.issued.get(item.id, 0) + 1}"
    if mission.unmet.get(item.id, 0) > FOLLOW_UPS:
        return EndRun("order", f"{item.title} (order {item.id}.{mission.issued[item.id]})")
    if not last or last.order.item.id != item.id or last.met:
        return OpenOrder(Order(number, item))
    return OpenOrder(Order(number, item, last.order.id, last.prints))


def _judge(state: State, order: Order) -> Decision:
    verdict = state.board.verdict
    if order.item.check and verdict is None:
        return budget.out_of_time(state) or RunChecks(min(CHECK_TOKENS, state.lifespan // 20), order=order.item.check)
    if verdict:
        prints = "\n".join(show_output(state, result.output) for result in verdict.results)
        undone = [say(state, "results.undone", paths=verdict.tampered)] if verdict.tampered else []
        return _close(state, order, "passed" if verdict.passed else "unmet", "\n".join([prints, *undone]))
    # A parent that only groups its children needs no more. One with work of its own must not escape its review.
    if order.rolls_up and not order.item.artifact and state.mission.issued[order.item.id] == 1:
        return _close(state, order, "passed")
    review = helpers.review(state, StartHelper(order.reviewer, "review", say(state, "review", order=order)))
    if not isinstance(review, helpers.Report):
        return review
    return _close(
        state, order, "unmet" if review.rejected else "passed" if review.complete else "unreviewed", review.text
    )


def _close(state: State, order: Order, outcome: Outcome, prints: str = "") -> CloseOrder:
    return CloseOrder(
        OrderResult(order, outcome, state.mission.generation, clip(state.board.evidence or "", 1_000), prints)
    )
