"""How near the two main kernels come to one core's limits, on the *credit* model.

    python benchmarks/limits.py

Two small kernels find the core's rates of multiply-adds and of stores to its first cache. The real kernels' own
are counted from their steps. On a processor with AVX-512, a second run with NUMBA_CPU_NAME=haswell and
NUMBA_CPU_FEATURES=+avx2,+fma shows what AVX2 alone loses.
"""

import models
import numpy as np
from timing import print_header, print_row, timed

from gpuxai import Explainer
from gpuxai.data.batch import Batch
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import Scratch
from gpuxai.kernels.lanes import BIT_ROWS, vectorized
from gpuxai.kernels.softtree_tables import SoftTree
from gpuxai.kernels.steps import DOWN, ECHO, FEATURE, OP, UP

ROWS, TURNS, CELLS, REPEATS, POINTS = 8192, 10_000, 64, 5, 3


@vectorized
def multiply(turns, numbers):
    first, second, third = numbers[0], numbers[1], numbers[2]
    for _ in range(turns):
        first, second, third = first * 0.5 + 1, second * 0.5 + 1, third * 0.5 + 1
    numbers[0] = first + second + third


@vectorized
def store(turns, numbers, cells):
    for turn in range(turns):
        cells[turn & (CELLS - 1)] = turn


def seconds_a_row(call):
    return timed(call, 5)[1][0] / ROWS


def soft_tree_work(tour):
    """Multiplications and stores for a row, as softtree.py and forks.py have them."""
    ops, echo, forks = tour.steps[:, OP], tour.steps[:, ECHO] >= 0, tour.forks()
    plain = int((~echo[forks[:, None] + np.arange(3)].any(axis=1)).sum())
    inner = int((ops == DOWN).sum()) - len(forks)
    twigs = int((ops != UP).sum()) - inner - 3 * len(forks)
    counts = np.array([plain, len(forks) - plain, inner, twigs])
    multiplications = [3 * POINTS + 9, 10 * POINTS + 5, 5 * POINTS + 1, 2 * POINTS + 2]
    return counts @ multiplications, counts @ [POINTS + 3, POINTS + 6, 3 * POINTS + 2, POINTS + 2]


def sweep_work(tour, values, donors):
    """It multiplies only in the link. Stores are counted for the splits that some row of a vector is on, and leaves."""
    splits = np.flatnonzero(tour.steps[:, OP] != UP)
    left = np.empty((len(tour.steps), len(values)), bool)
    left[splits] = tour.forest.goes_left(tour.node[splits], values)
    on, moves = np.ones_like(left), np.zeros_like(left)
    for step, parent in zip(splits, tour.parent[splits], strict=True):
        if parent >= 0:
            on[step] = on[parent >> 1] & (left[parent >> 1] != parent & 1)
    for own in donors:
        moves[splits] |= tour.forest.goes_left(tour.node[splits], own) != left[splits]
    listed = (on & moves).reshape(len(on), -1, BIT_ROWS).any(axis=2).sum(axis=0).mean()
    return 0, REPEATS * listed + 2 * int((tour.steps[:, OP] == DOWN).sum())


if __name__ == "__main__":
    numbers = CPU.columns(np.ones((3, ROWS), np.float32))
    a_multiply = seconds_a_row(lambda: CPU.launch(multiply, TURNS, numbers, width=BIT_ROWS)) / (3 * TURNS)
    a_store = (
        seconds_a_row(lambda: CPU.launch(store, TURNS, numbers, Scratch(CELLS, np.float32), width=BIT_ROWS)) / TURNS
    )

    X = models.rows("credit", ROWS)[0].to_numpy(np.float64)
    model = Explainer(models.model("credit"), X)._study.model
    batch, tour, random = Batch.of(CPU, X.T), model._tour, np.random.default_rng(0)
    donors = [random.permuted(X, axis=0) for _ in range(REPEATS)]
    points = np.stack([Batch.of(CPU, own.T).codes(model.bins) for own in donors], axis=1).reshape(-1, ROWS)
    soft_tree, alone = SoftTree(tour), [[feature] for feature in np.unique(tour.steps[:, FEATURE])]
    kernels = {
        "the soft tree, for SHAP values": (lambda: soft_tree(CPU, batch.codes(model.bins)), soft_tree_work(tour)),
        "the sweep, for permutation importance": (
            lambda: model.responses(batch, "auto", alone, points),
            sweep_work(tour, X[:1024], [own[:1024] for own in donors]),
        ),
    }
    print_header([], "kernel", "µs a row on one core", "of the multiply limit", "of the store limit")
    for name, (call, (multiplications, stores)) in kernels.items():
        seconds = seconds_a_row(call)
        shares = multiplications * a_multiply / seconds, stores * a_store / seconds
        print_row(name, f"{seconds * 1e6:.1f}", *(f"{share:.0%}" for share in shares))
    print(f"\nA second allows {1e-9 / a_multiply:.0f} billion multiply-adds, or {4e-9 / a_store:.0f} GB of stores.")
