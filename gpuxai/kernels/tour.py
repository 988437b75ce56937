"""A forest as one flat list of steps, which every row takes in the same order."""

import copy
from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.forest import LEAF, Forest
from gpuxai.kernels.splits import MISSING_RIGHT, encode_splits
from gpuxai.kernels.steps import (
    CODE,
    DOWN,
    ECHO,
    FEATURE,
    HERE,
    LEFT,
    OP,
    OPERAND,
    PARTNER,
    PLAYER,
    RIGHT,
    RULE,
    STEP,
    TWIG,
    UP,
)

LEAST_SHARE = 1e-12  # a side without cover must still tell the rows that take it from those that do not


class Tour:
    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self.bins, rule, operand, self.bitsets = encode_splits(forest)
        covers = forest.cover[np.stack([forest.left, forest.right], axis=1)].clip(0)
        total = covers.sum(axis=1, keepdims=True)
        shares = np.divide(covers, total, out=np.full_like(covers, 0.5), where=total > 0).clip(LEAST_SHARE)

        self.steps, self.node, self.parent, self.starts, reach = _walk(forest.left, forest.right, shares, forest.roots)
        for column, values in ((FEATURE, forest.feature), (RULE, rule), (OPERAND, operand)):
            self.steps[:, column] = values[self.node]
        self.steps[:, CODE] = self.steps[:, FEATURE] + forest.features * (self.steps[:, RULE] == MISSING_RIGHT)
        self.shares = shares[self.node]
        self._set_players(np.arange(forest.features))
        self.slots = int(self.steps[:, HERE].max(initial=1) | 1) + 3

        self.leaf_reach = np.where(forest.left == LEAF, reach, 0.0)
        """The share of its tree's cover that reaches each leaf."""
        self.tree_means = np.add.reduceat(self.leaf_reach[:, None] * forest.value, forest.roots)
        leaves_alone = self.tree_means * (np.diff(self.starts) == 0)[:, None]
        self.intercept = forest.intercept + forest.weight * self.by_output(leaves_alone)
        """With the trees that have no split, and so no step."""

    def grouped(self, players: np.ndarray) -> "Tour":
        """`players` gives each feature's group, numbered from 0."""
        other = copy.copy(self)
        other.steps = self.steps.copy()
        other._set_players(players)
        return other

    def pruned(self, leaves: np.ndarray) -> "Tour":
        """Its steps alone, with these nodes taken for leaves."""
        forest, other = self.forest, copy.copy(self)
        step_of, shares = np.zeros(len(leaves), np.intp), np.zeros((len(leaves), 2))
        step_of[self.node] = np.arange(len(self.node))
        left = np.where(leaves, LEAF, forest.left)
        other.steps, other.node, other.parent, other.starts, _ = _walk(left, forest.right, shares, forest.roots)
        kept = step_of[other.node]
        other.steps[:, FEATURE : OPERAND + 1] = self.steps.take(kept, axis=0)[:, FEATURE : OPERAND + 1]
        other.shares = self.shares.take(kept, axis=0)
        other._set_players(self._players)
        return other

    def _set_players(self, players: np.ndarray) -> None:
        self._players, self.player_count = players, int(players.max()) + 1
        self.steps[:, PLAYER], self.steps[:, ECHO] = players[self.steps[:, FEATURE]], self.echoes(players)
        self.echo_share, self.places, self.path_players = _follow(self.steps, self.parent, self.shares, self.starts)

    def echoes(self, players: np.ndarray) -> np.ndarray:
        """What ECHO would be with these players."""
        return _echoes(players.astype(np.int32)[self.steps[:, FEATURE]], self.parent)  # type: ignore[no-any-return]

    def leaves(self, steps: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Shaped (steps, 2, width): the values of their children, with 0 for a child that is no leaf."""
        forest, nodes = self.forest, self.node[steps]
        return forest.value[np.column_stack([forest.left[nodes], forest.right[nodes]])]

    def players(self, groups: Sequence[Sequence[int]], others: int = -1) -> np.ndarray:
        """Each feature's group."""
        players = np.full(self.forest.features, others, np.int32)
        for player, features in enumerate(groups):
            players[list(features)] = player
        return players

    def slots_below(self, sides: np.ndarray) -> np.ndarray:
        """The slots of some children, given as ECHO is. 0 for none."""
        return np.where(sides < 0, 0, (self.steps[sides >> 1, HERE] | 1) + 1 + (sides & 1))

    def forks(self) -> np.ndarray:
        """The steps that start a FORK. All three of its splits have thresholds."""
        ops = np.where(self.steps[:, RULE] >= 0, self.steps[:, OP], UP)
        return np.flatnonzero((ops[:-3] == DOWN) & (ops[1:-2] == TWIG) & (ops[2:-1] == TWIG))

    def by_output(self, amounts: np.ndarray) -> np.ndarray:
        """Amounts shaped (trees, width), summed for each output."""
        outputs = self.forest.tree_output[:, None] + np.arange(self.forest.width)
        return np.bincount(outputs.ravel(), amounts.ravel(), self.forest.outputs)


@compiled
def _walk(left: np.ndarray, right: np.ndarray, shares: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, ...]:
    """Depth first. Gives the steps, their nodes and parents (coded as ECHO is), the trees' starts, and nodes' reach."""
    steps, reach = np.zeros((len(left), STEP), np.int32), np.zeros(len(left))
    nodes, parents = np.zeros((2, len(left)), np.int32)
    starts, count = np.zeros(len(roots) + 1, np.int32), 0
    for tree in range(len(roots)):
        node, parent = roots[tree], -1
        reach[node] = 1.0
        while True:
            if left[node] != LEAF:
                step = steps[count]
                here = step[HERE] = 1 if parent < 0 else (steps[parent >> 1, HERE] | 1) + 1 + (parent & 1)
                step[LEFT] = 0 if left[left[node]] == LEAF else (here | 1) + 1
                step[RIGHT] = 0 if left[right[node]] == LEAF else (here | 1) + 2
                step[OP] = DOWN if step[LEFT] + step[RIGHT] else TWIG
                nodes[count], parents[count] = node, parent
                reach[left[node]], reach[right[node]] = reach[node] * shares[node, 0], reach[node] * shares[node, 1]
                node, parent = left[node], 2 * count
                count += 1
                continue
            while parent >= 0 and parent & 1:
                down = parent >> 1
                if steps[down, OP] == DOWN:
                    for column in range(STEP):
                        steps[count, column] = steps[down, column]
                    nodes[count], parents[count] = nodes[down], parents[down]
                    steps[count, OP], steps[count, PARTNER], steps[down, PARTNER] = UP, down, count
                    count += 1
                parent = parents[down]
            if parent < 0:
                break
            node, parent = right[nodes[parent >> 1]], parent + 1
        starts[tree + 1] = count
    return steps[:count], nodes[:count], parents[:count], starts, reach


@compiled
def _echoes(player: np.ndarray, parent: np.ndarray) -> np.ndarray:
    echoes = parent.copy()
    for step in range(len(parent)):
        while echoes[step] >= 0 and player[echoes[step] >> 1] != player[step]:
            echoes[step] = parent[echoes[step] >> 1]
    return echoes


@compiled
def _follow(steps: np.ndarray, parent: np.ndarray, shares: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each step, the product of the shares taken at ancestors with its player, and its player's place among
    those on its path with how many are above it. Then each tree's most players on a path.
    """
    echo_share, places = np.ones(len(steps)), np.zeros((len(steps), 2), np.int32)
    path_players = np.zeros(len(starts) - 1, np.int32)
    for tree in range(len(path_players)):
        for step in range(starts[tree], starts[tree + 1]):
            echo, up = steps[step, ECHO], parent[step] >> 1
            above = 0 if up < 0 else max(places[up, 1], places[up, 0] + 1)
            places[step, 0], places[step, 1] = above if echo < 0 else places[echo >> 1, 0], above
            path_players[tree] = max(path_players[tree], places[step, 0] + 1)
            if echo >= 0:
                echo_share[step] = echo_share[echo >> 1] * shares[echo >> 1, echo & 1]
    return echo_share, places, path_players
