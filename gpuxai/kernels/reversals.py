"""Where curves fall and where they rise."""

from gpuxai.kernels.lanes import Column, Table, add_total, any_lane, as_float64, vectorized, where

WAYS = 2
"""Falls, and then rises."""


@vectorized
def total_moves(
    cells: Table,
    starts: Table,
    tolerance: Table,
    curves: int,
    points: int,
    responses: Column,
    weights: Column,
    shares: Table,
    sizes: Table,
    largest: Column,
) -> None:
    """Curve c runs through the responses of cells[starts[c] : starts[c + 1]].

    For each way and point, totals the weights and the weighted sizes of the moves that end there.
    For each way and curve, keeps each row's largest move.
    """
    for curve in range(curves):
        for way in range(WAYS):
            most = as_float64(0)
            for point in range(starts[curve] + 1, starts[curve + 1]):
                before = as_float64(responses[cells[point - 1]])
                move = (as_float64(responses[cells[point]]) - before) * (2 * way - 1)
                counts = (move > before * tolerance[0]) & (move > before * -tolerance[0])
                if any_lane(counts):
                    add_total(shares, way * points + point, where(counts, weights[0], 0))
                    add_total(sizes, way * points + point, where(counts, weights[0] * move, 0))
                    most = where(counts & (move > most), move, most)
            largest[way * curves + curve] = most
