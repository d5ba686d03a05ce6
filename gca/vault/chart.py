"""The sawtooth: context size and cost over running time, as an SVG that holds only numbers."""

import math
from collections.abc import Callable, Sequence

from gca.core.state.generation import ChartPoint
from gca.util.formatting import count, dollars

WIDTH, FOOT, LEFT, RIGHT = 800, 38, 64, 780
CONTEXT, COST = (34, 224), (272, 362)  # each panel's top and bottom
MAX_TEETH = 120  # more would be a smear, so they are drawn as a band
MAX_POINTS = 400
# Mid-tones on no background, so that one picture serves light and dark themes.
GREY, BLUE, ORANGE, GREEN = "#7d8590", "#3b82d9", "#cf6f1e", "#2f9660"

Scale = Callable[[float], float]


def chart(traces: Sequence[Sequence[ChartPoint]], lifespan: int, handoff_at: float) -> str:
    traces = [trace for trace in traces if trace]
    points = [point for trace in traces for point in trace] or [ChartPoint(0, 0, 0)]
    end, cost = max(points[-1].seconds, 0.1), points[-1].cost
    top = max(lifespan, *(point.size for point in points))
    x, size_y, cost_y = _scale(end, LEFT, RIGHT), _scale(top, *CONTEXT[::-1]), _scale(cost or 1, *COST[::-1])
    unit, per = next((unit, per) for unit, per in (("h", 3600), ("min", 60), ("s", 1)) if end >= 2 * per or per == 1)
    bottom, limit = COST[1] if cost else CONTEXT[1], size_y(lifespan * handoff_at)
    parts = [
        _text(LEFT, CONTEXT[0] - 16, f"Context, in tokens, over {count(len(traces), 'generation')}", "start", BLUE),
        _text(RIGHT, CONTEXT[0] - 16, f"- - handoff at {handoff_at:.0%}", "end", ORANGE),
        *(_rule(size_y(tick), f"{tick / 1000:g}k" if tick else "0") for tick in _ticks(top, 4)),
        *(_text(x(tick * per), bottom + 22, f"{tick:g} {unit}", "middle") for tick in _ticks(end / per, 6)),
        *_teeth(traces, x, size_y),
        _path([(LEFT, limit), (RIGHT, limit)], ORANGE, 'stroke-dasharray="6 4"'),
    ]
    if cost:
        sample = (*points[:: len(points) // MAX_POINTS + 1], points[-1])
        parts += [
            _text(LEFT, COST[0] - 14, f"Cost: {dollars(cost)}", "start", GREEN),
            *(_rule(cost_y(tick), f"${tick:g}") for tick in _ticks(cost, 2)),
            _path([(x(point.seconds), cost_y(point.cost)) for point in sample], GREEN),
        ]
    size = f'viewBox="0 0 {WIDTH} {bottom + FOOT}" width="{WIDTH}" height="{bottom + FOOT}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">'
    return "\n".join([head, "<title>Context size and cost over running time</title>", *parts, "</svg>\n"])


def _teeth(traces: Sequence[Sequence[ChartPoint]], x: Scale, y: Scale) -> list[str]:
    if len(traces) <= MAX_TEETH:
        return [_path([(x(point.seconds), y(point.size)) for trace in traces for point in trace], BLUE)]
    births = [(x(trace[0].seconds), y(trace[0].size)) for trace in traces]
    peaks = [(x(trace[-1].seconds), y(max(point.size for point in trace))) for trace in traces]
    band = f'<polygon points="{_points(peaks + births[::-1])}" fill="{BLUE}" fill-opacity="0.25"/>'
    return [
        band,
        _path(peaks, BLUE),
        _path(births, BLUE),
        _text(WIDTH / 2 + 60, CONTEXT[0] - 16, "(from birth to handoff)", "middle"),
    ]


def _scale(most: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * value / most


def _ticks(most: float, about: int) -> list[float]:
    power = 10 ** math.floor(math.log10(most / about))
    step = next(power * factor for factor in (1, 2, 5, 10) if most / (power * factor) < about + 1)
    return [round(step * index, 10) for index in range(int(most / step) + 1)]


def _rule(y: float, label: str) -> str:
    line = f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="{GREY}" stroke-opacity="0.3"/>'
    return line + _text(LEFT - 8, y + 5, label, "end")


def _text(x: float, y: float, text: str, anchor: str, colour: str = GREY) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _path(points: Sequence[tuple[float, float]], colour: str, more: str = "") -> str:
    stroke = f'stroke="{colour}" stroke-width="1.5" stroke-linejoin="round"'
    return f'<polyline points="{_points(points)}" fill="none" {stroke} {more}/>'


def _points(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
