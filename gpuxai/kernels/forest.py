"""The one form in which every library's trees reach the kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

LEAF = -1


class LevelSplits(NamedTuple):
    """Splits on one categorical feature. `left[i, v]` says whether `nodes[i]` sends level v left.

    The last column of `left` stands for every higher level too.
    """

    nodes: np.ndarray
    left: np.ndarray


@dataclass(frozen=True)
class Tree:
    """Arrays with an entry per node. Node 0 is the root, and nodes that it does not reach are ignored."""

    left: np.ndarray
    """The left child, or LEAF."""
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    """A float64 value goes left when it is below this. A threshold of +inf sends infinity left too."""
    missing_left: np.ndarray
    cover: np.ndarray
    value: np.ndarray
    """(nodes, width): what a leaf adds to the outputs from `output` on."""
    output: int = 0
    level_splits: Sequence[LevelSplits] = field(default=())


class Forest:
    """Trees laid end to end. The raw output is `intercept + weight × the sum of a row's leaves`."""

    def __init__(self, trees: Sequence[Tree], features: int, intercept: np.ndarray, averaged: bool = False) -> None:
        self.features = features
        self.intercept = np.asarray(intercept, np.float64)
        self.outputs = len(self.intercept)
        self.width = trees[0].value.shape[1]
        self.averaged = averaged
        self.weight = self.outputs / (self.width * len(trees)) if averaged else 1.0
        # Trees of one output run together, so that one output's cells stay in cache.
        trees = sorted(trees, key=lambda tree: tree.output)
        sizes = [len(tree.left) for tree in trees]
        self.roots = (np.cumsum(sizes) - sizes).astype(np.int32)
        self.tree_output = np.array([tree.output for tree in trees], np.int32)

        def joined(name: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees]).astype(dtype, copy=False)

        left, root = joined("left", np.int32), np.repeat(self.roots, sizes)
        self.left = np.where(left == LEAF, LEAF, left + root)
        self.right = np.where(left == LEAF, LEAF, joined("right", np.int32) + root)
        self.feature = joined("feature", np.int32)
        self.threshold = joined("threshold", np.float64)
        self.missing_left = joined("missing_left", np.bool_)
        self.cover = joined("cover", np.float64)
        self.value = np.where((left == LEAF)[:, None], joined("value", np.float64), 0.0)
        self.level_splits = [
            LevelSplits(splits.nodes + root, splits.left)
            for tree, root in zip(trees, self.roots, strict=True)
            for splits in tree.level_splits
        ]


def first_rounding_to(cuts: np.ndarray) -> np.ndarray:
    """The least float64 that becomes at least each float32 cut, so that `x < this` is `float32(x) < cut`."""
    with np.errstate(over="ignore", invalid="ignore"):
        midpoint = np.nextafter(cuts, np.float32(-np.inf)).astype(np.float64) / 2 + cuts.astype(np.float64) / 2
        return np.where(midpoint.astype(np.float32) >= cuts, midpoint, np.nextafter(midpoint, np.inf))


def first_rounding_above(cuts: np.ndarray) -> np.ndarray:
    """The threshold for the rule `float32(x) <= cut`, with cuts of any precision."""
    with np.errstate(over="ignore"):
        nearest = cuts.astype(np.float32)
        return first_rounding_to(np.where(nearest > cuts, nearest, np.nextafter(nearest, np.float32(np.inf))))
