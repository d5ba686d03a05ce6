import xml.etree.ElementTree as ElementTree

from gca.core.state.parts import ChartPoint
from gca.vault.chart import draw_chart


def test_the_chart_at_any_size():
    for generations in (0, 1, 500):
        traces = [
            [ChartPoint(60 * g + s, 3_000 + 6_000 * s, g + s / 16) for s in range(16)] for g in range(generations)
        ]
        svg = draw_chart(traces, 128_000, 0.85)
        assert len(ElementTree.fromstring(svg)) < 50
        assert len(svg) < 50_000
