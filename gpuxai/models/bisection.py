"""Inverts many rising functions to the last bit, in few calls. Floats are searched by their ranks, which are ints."""

from collections.abc import Callable

import numpy as np

from gpuxai.models.columnwise import LARGEST

TOP = int(np.float64(LARGEST).view(np.int64))
FAR = 2.0**40
AROUND_GUESS = np.array([-(2**31), -4096, -64, -8, -2, -1, 0, 1, 2, 8, 64, 4096, 2**31])

Functions = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Given which functions, and some trials of each shaped (trials, functions), their values there."""


def least_reaching(functions: Functions, goals: np.ndarray, groups: np.ndarray, most_trials: int) -> np.ndarray:
    """For each, the least float at which it reaches its goal: -inf if all within LARGEST do, and inf if none.

    A round aims at `most_trials` for the functions of each group, or else takes the fewest that it can.
    """
    which = np.arange(len(goals))
    failing, passing = np.full(len(goals), -TOP - 1), np.full(len(goals), TOP + 1)
    # Most are straight lines, but for rounding.
    at_zero, far_out = functions(which, np.repeat([[0.0], [FAR]], len(goals), axis=1))
    with np.errstate(all="ignore"):
        guesses = _rank(np.nan_to_num((goals - at_zero) / (far_out - at_zero) * FAR).clip(-LARGEST, LARGEST))
    trials = guesses + AROUND_GUESS[:, None]
    while True:
        trials = trials.clip(-TOP, TOP)
        passed = functions(which, _float(trials)) >= goals[which]
        failing[which] = np.maximum(failing[which], np.where(passed, -TOP - 1, trials).max(axis=0))
        passing[which] = np.minimum(passing[which], np.where(passed, trials, TOP + 1).min(axis=0))
        if not len(which := np.flatnonzero(failing + 1 < passing)):
            return np.select([passing <= -TOP, passing > TOP], [-np.inf, np.inf], _float(passing))
        # A call costs more than a few rows do, so each round cuts the ranges into many parts.
        widths = (passing[which] - failing[which]).view(np.uint64)
        parts = np.uint64(min(max(most_trials // int(np.bincount(groups[which]).max()), 2), int(widths.max())))
        steps = np.arange(1, parts, dtype=np.uint64)[:, None] * np.maximum(widths // parts, 1)
        trials = failing[which] + np.minimum(steps, widths - 1).view(np.int64)


def _rank(numbers: np.ndarray) -> np.ndarray:
    return np.abs(numbers).view(np.int64) * np.where(numbers < 0, -1, 1)


def _float(ranks: np.ndarray) -> np.ndarray:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
