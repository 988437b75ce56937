"""Rows as dots: which of them to draw, and in what colour."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba, to_rgba_array

from gpuxai.execution.threads import Threads
from gpuxai.methods.points import WithRows
from gpuxai.methods.shap import ShapRows
from gpuxai.plots.chart import Dots, Entry, Marker, Span
from gpuxai.plots.colors import GREY, GROUP, RARE, UNORDERED, ramp, series_colors
from gpuxai.plots.text import level_label, number

MOST_DOTS = 2000
BLOCK_ROWS, TASK_ROWS = 4096, 1 << 18
TAIL_ROWS = 5
BANDS, SHADES = 5, 16


def thinned(values: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
    """The rows to draw of `values` (m, C): a seeded sample, and those at the extremes of each of `columns`."""
    if len(values) <= MOST_DOTS:
        return np.arange(len(values))

    def extremes(first: int) -> np.ndarray:
        # Blocks stay in the cache, which makes this one fast read of a table of any length.
        starts = range(first, min(first + TASK_ROWS, len(values)), BLOCK_ROWS)
        blocks = ((start, np.ascontiguousarray(values[start : start + BLOCK_ROWS].T[columns])) for start in starts)
        return np.concatenate([[start + own.argmin(axis=1), start + own.argmax(axis=1)] for start, own in blocks])

    firsts = range(0, len(values), TASK_ROWS)
    found = np.concatenate(Threads().map(extremes, firsts)) if len(firsts) > 1 else extremes(0)
    order = np.argsort(values[found, np.arange(values.shape[1])[columns]], axis=0)
    ranked = np.take_along_axis(found, order, axis=0)
    sample = np.random.default_rng(0).choice(len(values), MOST_DOTS, replace=False)
    return np.union1d(sample, [ranked[:TAIL_ROWS], ranked[-TAIL_ROWS:]])


def unlinked(colors: np.ndarray, *places: np.ndarray) -> np.ndarray:
    """An order for dots that looks random, and depends on nothing but what they show.

    So no order in the data decides which lies on top, and a dot's jitter cannot match it to its row in another plot.
    """
    return np.random.default_rng(0).permutation(np.lexsort((colors @ [1, 3, 9, 27], *places)))


def sample_note(result: WithRows, drawn: int, with_extremes: bool) -> str:
    if drawn >= result.n_rows:
        return ""
    return f"a sample of {drawn:,} of {result.n_rows:,} rows" + ", with the extremes" * with_extremes


def is_group(result: WithRows, feature: int) -> bool:
    """A group has no one value, so its `data` is NaN, though nothing is missing."""
    return isinstance(result, ShapRows) and len(result.groups.get(result.feature_names[feature], ())) > 1


def is_ordinary(result: WithRows, feature: int, data: np.ndarray) -> np.ndarray:
    return ~np.isnan(data) & ~np.isin(data, result.special_values[feature])


def clipped_dots(x: np.ndarray, y: np.ndarray, colors: np.ndarray, spans: tuple[Span, Span]) -> list[Dots]:
    """A dot beyond a span becomes a triangle at its edge, which points the way."""
    (left, right), (bottom, top) = spans
    kinds = np.select([y > top, y < bottom, x > right, x < left], [1, 2, 3, 4], 0)
    x, y, size = x.clip(left, right), y.clip(bottom, top), 2.8 if len(x) > 300 else 4.2
    markers: tuple[Marker, ...] = "o", "^", "v", ">", "<"
    groups = {kind: kinds == kind for kind in np.unique(kinds).tolist()}
    return [Dots(x[own], y[own], colors[own], 5.5 if kind else size, markers[kind]) for kind, own in groups.items()]


def rank_colors(result: WithRows, feature: int, data: np.ndarray) -> np.ndarray:
    """By rank, so that outliers do not give every other row one colour. Categories have no order to show."""
    colors, ordinary = np.tile(to_rgba(GREY), (len(data), 1)), is_ordinary(result, feature, data)
    if is_group(result, feature):
        colors[:] = to_rgba(GROUP)
    elif result.levels[feature]:
        colors[ordinary] = to_rgba(UNORDERED)
    elif ordinary.any():
        _, places, counts = np.unique(data[ordinary], return_inverse=True, return_counts=True)
        ranks = np.cumsum(counts) - counts / 2
        shares = (ranks - ranks[0]) / np.ptp(ranks) if len(ranks) > 1 else np.array([0.5])
        colors[ordinary] = ramp(np.rint(shares * SHADES) / SHADES)[places]
    return colors


def rank_key(result: WithRows, features: np.ndarray, rows: np.ndarray, categories: list[Entry]) -> list[Entry]:
    entries = [Entry(name, ramp(share)) for share, name in ((1, "high"), (0.5, "middle"), (0, "low"))]
    entries += categories * any(result.levels[at] for at in features)
    alone = [at for at in features if not is_group(result, at)]
    if len(alone) < len(features):
        entries.append(Entry("group", GROUP))
    if not all(is_ordinary(result, at, result.feature_values(rows, at)).all() for at in alone):
        entries.append(Entry(_apart_name(result, features), GREY))
    return entries


def _apart_name(result: WithRows, features: Any) -> str:
    return "missing or special" if any(len(result.special_values[at]) for at in features) else "missing"


def band_colors(result: WithRows, feature: int, data: np.ndarray) -> tuple[np.ndarray, list[Entry]]:
    """Colours by category, or by bands with about as many rows in each, and the entries of their key."""
    colors, ordinary = np.tile(to_rgba(GREY), (len(data), 1)), is_ordinary(result, feature, data)
    distinct, places, counts = np.unique(data[ordinary], return_inverse=True, return_counts=True)
    if levels := result.levels[feature]:
        own = series_colors(counts)
        colors[ordinary] = to_rgba_array([own.get(at, RARE) for at in range(len(distinct))])[places]
        entries = [Entry(level_label(levels[int(distinct[at])]), color) for at, color in own.items()]
        entries += [Entry(f"{len(distinct) - len(own)} others", RARE)] * (len(own) < len(distinct))
    else:
        middles = (np.cumsum(counts) - counts / 2) * BANDS // max(len(places), 1)
        found, bands = np.unique(distinct if len(distinct) <= BANDS else middles, return_inverse=True)
        shades = ramp(np.linspace(0, 1, len(found)))
        colors[ordinary] = shades[bands[places]]
        entries = [Entry(_band_name(distinct[bands == at]), shade) for at, shade in enumerate(shades)][::-1]
    return colors, entries + [Entry(_apart_name(result, [feature]), GREY)] * (not ordinary.all())


def _band_name(values: np.ndarray) -> str:
    """With as few digits as tell its ends apart."""
    for digits in (3, 6, 9):
        low, high = number(values[0], digits), number(values[-1], digits)
        if low != high:
            return f"{low} to {high}"
    return number(values[0], 6)
