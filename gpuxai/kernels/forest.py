"""The one form in which every library's trees reach the kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuxai.errors import InputError

LEAF = -1
MOST_TREES, MOST_NODES, MOST_OUTPUTS = 1_000_000, 50_000_000, 1000


class SetSplits(NamedTuple):
    """Splits on one feature that send a set of its values left, such as some categories.

    `left[i, r]` says whether `nodes[i]` sends left the values that have r of the ascending `cuts` at or below them.
    """

    nodes: np.ndarray
    cuts: np.ndarray
    left: np.ndarray


def listed_levels(node: int | np.integer, levels: np.ndarray, go_left: bool) -> SetSplits:
    """A split that sends some whole numbers one way, and all others the other."""
    cuts = np.union1d(levels, levels + 1).astype(np.float64)
    return SetSplits(np.array([node]), cuts, np.append(False, np.isin(cuts, levels))[None] == go_left)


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
    set_splits: Sequence[SetSplits] = field(default=())


class Forest:
    """Trees laid end to end. The raw output is `intercept + weight × the sum of a row's leaves`."""

    def __init__(self, trees: Sequence[Tree], features: int, intercept: np.ndarray, averaged: bool = False) -> None:
        nodes = sum(len(tree.left) for tree in trees)
        for count, most, what in (
            (len(trees), MOST_TREES, "trees"),
            (nodes, MOST_NODES, "nodes"),
            (len(intercept), MOST_OUTPUTS, "outputs"),
        ):
            if count > most:
                raise InputError(f"The model has {count:,} {what}, and the limit is {most:,}.")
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
        self.set_splits = [
            splits._replace(nodes=splits.nodes + root)
            for tree, root in zip(trees, self.roots, strict=True)
            for splits in tree.set_splits
        ]

    def goes_left(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether each of some splits sends each row of `values` (rows, features) left. Shaped (nodes, rows)."""
        own, threshold = values.T[self.feature[nodes]], self.threshold[nodes, None]
        left = (own < threshold) | (threshold == np.inf)
        place = np.full(len(self.left), -1)
        place[nodes] = np.arange(len(nodes))
        for splits in self.set_splits:
            if (asked := place[splits.nodes] >= 0).any():
                ranks = np.searchsorted(splits.cuts, values[:, self.feature[splits.nodes[0]]], side="right")
                left[place[splits.nodes[asked]]] = splits.left[asked][:, ranks]
        return np.where(np.isnan(own), self.missing_left[nodes, None], left)


def for_each_tree(function: Callable[[np.ndarray], np.ndarray], arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """An elementwise function of each tree's array. One call for all is far quicker than thousands."""
    return np.split(function(np.concatenate(arrays)), np.cumsum([len(array) for array in arrays])[:-1])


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
