"""Colours that colour-blind readers can tell apart, and what they stand for."""

from typing import Any

import matplotlib
import numpy as np

from gpuxai.methods.picking import strongest

# Okabe and Ito's palette, without its pale yellow.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MAIN, INK, MUTED, FAINT, GREY = SERIES[0], "#1a1a1a", "#5f6368", "#e4e6e8", "#a6a9ad"
UNORDERED, GROUP, RARE, PALE = SERIES[2], SERIES[5], "#d9cfb8", "#a9cfe8"


def ramp(shares: Any) -> np.ndarray:
    """From dark blue at 0 to orange at 1. It grows lighter all the way, so it also reads in grey."""
    return np.asarray(matplotlib.colormaps["plasma"](0.04 + 0.78 * np.asarray(shares, float)))


def series_colors(strengths: np.ndarray) -> dict[int, str]:
    """The series that get a colour of their own: all of them, or the strongest when there are too many."""
    kept = len(SERIES) - (len(strengths) > len(SERIES))
    return dict(zip(np.sort(strongest(strengths, kept)).tolist(), SERIES, strict=False))


def sequence_colors(count: int) -> list[Any]:
    """A colour for each of a sequence, such as months. Too many to tell apart take the ramp, which shows a trend."""
    return list(SERIES[:count] if count <= len(SERIES) else map(tuple, ramp(np.linspace(0, 1, count))))
