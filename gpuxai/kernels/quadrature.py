"""Gauss-Legendre points, and how many a tree needs."""

import math

import numpy as np

from gpuxai.kernels.steps import LEFT, OP, RIGHT, UP
from gpuxai.kernels.tour import Tour

FLOAT32_STEP = 2.0**-23
FEWER_POINTS = range(7, 32)
"""The counts that are tried. With less, the two leaves at the end of one path already pass FLOAT32_STEP."""


def quadrature(count: int) -> np.ndarray:
    """The points on [0, 1], and their weights."""
    return (np.array(np.polynomial.legendre.leggauss(count)) + [[1], [0]]) / 2


def points_for_path(players: np.ndarray) -> np.ndarray:
    """⌈d/2⌉ points are exact for d players on a path. Past 64 players, 4√d leave less than float32's error."""
    return np.ceil(np.minimum(players / 2, 4 * np.sqrt(players))).clip(1).astype(np.int64)


def points_for_trees(tour: Tour) -> np.ndarray:
    """Fewer than their longest paths need, where too few leaves lie that deep for float32 to hold the difference.

    A leaf's term integrates d − 1 linear factors that stay within [0, 1]. By Gauss's remainder, n points miss at most
    C(d − 1, 2n) / ((2n + 1)·C(2n, n)²) of the leaf's value, which may be counted from the middle of the deep leaves'.
    """
    points, players = points_for_path(tour.path_players), np.maximum(tour.places[:, 1], tour.places[:, 0] + 1)
    deep = np.flatnonzero((players > 2 * FEWER_POINTS.start) & (tour.steps[:, OP] != UP))
    trees, leaves = tour.starts.searchsorted(deep, "right") - 1, (tour.steps[deep][:, [LEFT, RIGHT]] == 0).sum(axis=1)
    lengths, length_of = np.unique(players[deep], return_inverse=True)
    for n in range(FEWER_POINTS.start, min(points.max(), FEWER_POINTS.stop)):
        scale = (2 * n + 1) * math.comb(2 * n, n) ** 2
        missed = np.array([min(math.comb(d - 1, 2 * n), scale) / scale for d in lengths.tolist()])
        enough = np.bincount(trees, leaves * missed[length_of], len(points)) <= FLOAT32_STEP
        points[enough] = points[enough].clip(max=n)
    return points
