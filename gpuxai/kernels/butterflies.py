"""Fills the pattern kernel's tables from the background's shares of each pattern.

A butterfly pass for each player gives a leaf's reach at t, for every pattern of the row. That is linear in each
player's own t, so the derivative by one is found from the two patterns that differ in its bit.
"""

import numpy as np

from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.paths import at_child, end_patterns

END = 9
STEP, ROOT, PLACE, ABOVE, FIRST_FOUND, FOUND_STOP, TABLE, PATTERNS, PITCH = range(END)
"""An end's ints: its step and its unit's, its player's place and those above it, its patterns among the found,
and its unit's table: where that starts, its patterns, and its terms for each.
"""


@compiled
def _reach(shares: np.ndarray, length: int, t: np.ndarray, w: np.ndarray, reach: np.ndarray) -> None:
    """Shaped (patterns, 2 × points), with the left leaf's points and then the right's."""
    size, columns = 1 << length, len(t)
    for pattern in range(size):
        for q in range(columns):
            reach[pattern, q] = shares[pattern, 2 * q // columns] * w[q]
    for place in range(length):
        for start in range(0, size, 2 << place):
            for pattern in range(start, start + (1 << place)):
                other = pattern | 1 << place
                for q in range(columns):
                    agreeing = reach[pattern, q]
                    reach[pattern, q] = agreeing + t[q] * reach[other, q]
                    reach[other, q] = (1 - t[q]) * agreeing


@compiled
def _derive(reach: np.ndarray, length: int, place: int, inverses: np.ndarray, slope: np.ndarray) -> None:
    """`inverses` are 1 / t and 1 / (1 − t)."""
    for start in range(0, 1 << length, 2 << place):
        for pattern in range(start, start + (1 << place)):
            other = pattern | 1 << place
            for q in range(inverses.shape[1]):
                others = reach[other, q] * inverses[1, q]
                slope[pattern, q] = (reach[pattern, q] - others) * inverses[0, q]
                slope[other, q] = -others


@compiled
def fill_tables(
    ends: np.ndarray,
    leaves: np.ndarray,
    term_spans: np.ndarray,
    terms: np.ndarray,
    found_patterns: np.ndarray,
    found_shares: np.ndarray,
    rules: np.ndarray,
    parent: np.ndarray,
    places: np.ndarray,
    number: np.ndarray,
    tables: np.ndarray,
) -> None:
    """A term is two places on the path, the same for one player, and its column. rules[d] has d points and weights."""
    most, width = 2 << ends[:, ABOVE].max(), leaves.shape[2]
    shares, own_patterns = np.empty((most, 2)), np.empty(ends[:, PATTERNS].max(), np.int32)
    reach, first_slope, second_slope = np.empty((3, most, 2 * rules.shape[2]))
    amounts = np.empty((most, width, (term_spans[:, 1] - term_spans[:, 0]).max()), np.float32)
    for at, end in enumerate(ends):
        place, above, own_terms = end[PLACE], end[ABOVE], terms[term_spans[at, 0] : term_spans[at, 1]]
        length = max(above, place + 1)
        points = (length + 1) // 2
        t, w = np.hstack((rules[points, :, :points], rules[points, :, :points]))
        inverses = np.stack((1 / t, 1 / (1 - t)))
        shares[: 1 << length] = 0
        for found in range(end[FIRST_FOUND], end[FOUND_STOP]):
            for side in range(2):
                shares[at_child(found_patterns[found], place, above, side), side] += found_shares[found]
        _reach(shares, length, t, w, reach)
        for term in range(len(own_terms)):
            first, second = own_terms[term, 0], own_terms[term, 1]
            if term == 0 or first != own_terms[term - 1, 0]:
                _derive(reach, length, first, inverses, first_slope)
            slope = first_slope
            if second != first:
                slope = second_slope
                _derive(first_slope, length, second, inverses, slope)
            for pattern in range(2 << above):
                on_left, on_right = at_child(pattern, place, above, 0), at_child(pattern, place, above, 1)
                left = right = 0.0
                for q in range(points):
                    left, right = left + slope[on_left, q], right + slope[on_right, points + q]
                for k in range(width):
                    amounts[pattern, k, term] = left * leaves[at, 0, k] + right * leaves[at, 1, k]
        end_patterns(end[STEP], end[ROOT], parent, places, number, own_patterns[: end[PATTERNS]])
        for pattern in range(end[PATTERNS]):
            for k in range(width):
                record = end[TABLE] + (pattern * width + k) * end[PITCH]
                for term in range(len(own_terms)):
                    tables[record + own_terms[term, 2]] += amounts[own_patterns[pattern], k, term]
