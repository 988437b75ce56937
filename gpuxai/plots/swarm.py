"""Beeswarms: a row of dots for each feature, piled up where they are dense."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuxai.plots.chart import Chart, Rule, Span
from gpuxai.plots.dots import clipped_dots, unlinked
from gpuxai.plots.frame import measure_axis, rows_axis
from gpuxai.plots.scales import effect_span

PILES = 100


class Swarm(NamedTuple):
    row: int
    values: np.ndarray
    colors: np.ndarray


def swarm_span(swarms: list[Swarm]) -> Span:
    ends = np.array([(0, 0), *(effect_span(swarm.values) for swarm in swarms)])
    return float(ends.min()), float(ends.max())


def swarm_chart(names: Sequence[object], swarms: list[Swarm], span: Span, label: str) -> Chart:
    chart = Chart(measure_axis(label), rows_axis(names), [Rule(0, upright=True)])
    for row, values, colors in swarms:
        order = unlinked(colors, values)
        heights = row + _offsets(values[order], span)
        chart.marks += clipped_dots(values[order], heights, colors[order], (span, (-np.inf, np.inf)))
    margin = 0.04 * (span[1] - span[0]) or 1
    chart.x.limits = span[0] - margin, span[1] + margin
    return chart


def _offsets(values: np.ndarray, span: Span) -> np.ndarray:
    """The dots of a pile go above and below the row in turn, so its height shows how many there are."""
    piles = np.rint((values.clip(*span) - span[0]) / (span[1] - span[0] or 1) * PILES)
    order = np.argsort(piles, kind="stable")
    places = np.empty(len(values))
    places[order] = np.arange(len(values)) - np.searchsorted(piles[order], piles[order])
    layers = np.ceil(places / 2)
    return 0.38 * layers * np.where(places % 2, 1, -1) / max(layers.max(), 4)
