"""The PDP or ALE of two features, as a map."""

import numpy as np

from gpuxai.methods.ale import LocalEffects
from gpuxai.plots.chart import Boxes, Cells, Chart
from gpuxai.plots.colors import INK
from gpuxai.plots.scales import span_of, widened
from gpuxai.plots.sides import Effect, Side, named_heights, rug_marks, side_of
from gpuxai.plots.text import output_unit


def effect_map(result: Effect, output: int) -> Chart:
    """Beside numbers, categories go down the side, where their labels fit."""
    every, title = named_heights(result)
    across, up = side_of(result, every[[output]], 0), side_of(result, every[[output]], 1)
    cells = every[output][np.ix_(across.kept, up.kept)].T
    empty = _empty_cells(result, across, up)
    if result.categorical[0] and not result.categorical[1]:
        across, up, cells, empty = up, across, cells.T, empty[:, [1, 0, 3, 2]]
    chart = Chart(across.scale.axis(), up.scale.axis(across=False))
    if cells.size:
        x, y, signed = _cell_edges(across), _cell_edges(up), isinstance(result, LocalEffects)
        reach, label = np.abs(np.nan_to_num(cells)).max() or 1, f"{title}\n({output_unit(result, output)})"
        colormap, span = ("RdBu_r", (-reach, reach)) if signed else ("viridis", widened(span_of(cells)))
        chart.marks.append(Cells(x, y, cells, colormap, span, label))
        chart.x.limits, chart.y.limits = (x[0], x[-1]), (y[0], y[-1])
        rug = rug_marks(result.rug[int(result.categorical[0])], across)
        chart.marks += [marks._replace(color=INK if signed else "white", alpha=0.6) for marks in rug]
    if len(empty):
        chart.marks.append(Boxes(empty, (1, 1, 1, 0.6), hatched=True))
    hatched = "hatched: no rows, so filled from the nearest cells" * bool(len(empty))
    chart.note(hatched, across.note, up.note, "" if cells.size else "no values to draw")
    return chart


def _empty_cells(result: Effect, first: Side, second: Side) -> np.ndarray:
    """As Boxes. A cell lies between neighbouring points of the grid, and is shown if both are."""
    if not isinstance(result, LocalEffects) or result.empty is None:
        return np.empty((0, 4))
    shown = np.outer(np.diff(first.kept) == 1, np.diff(second.kept) == 1)
    i, j = np.nonzero(shown & result.empty[np.ix_(first.kept[:-1], second.kept[:-1])])
    return np.column_stack([first.places[i], second.places[j], first.places[i + 1], second.places[j + 1]])


def _cell_edges(side: Side) -> np.ndarray:
    """Halfway between the points. A map of numbers ends where its grid does."""
    places = side.places
    beyond = 0 if side.scale.span and len(places) > 1 else side.scale.width / 2
    return np.concatenate([places[:1] - beyond, (places[:-1] + places[1:]) / 2, places[-1:] + beyond])
