"""A forest as one flat list of steps, which every row takes in the same order.

A split is visited on the way DOWN and again on the way UP. A TWIG, a split between two leaves,
is visited once, and leaves are not visited. Kernels keep their stacks in *slots*: the root has
slot 1, the children of a split at depth d have slots 2d + 2 and 2d + 3, and slot 0 stands for a
leaf, or for no ancestor.
"""

import numpy as np

from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.forest import LEAF, Forest
from gpuxai.kernels.splits import encode_splits

DOWN, UP, TWIG = range(3)

STEP = 11
OP, FEATURE, PLAYER, RULE, OPERAND, HERE, LEFT, RIGHT, ECHO, ECHO_SLOT, AFTER = range(STEP)
"""A step's ints.

PLAYER              the split's feature, or the group that it is in
HERE, LEFT, RIGHT   the slots of the split and of its children
ECHO, ECHO_SLOT     the nearest ancestor with the same player, as 2 × its step + the side taken
                    (1 for right) or -1, and its slot
AFTER               on the way down, the step that follows the subtree
"""

LEAST_SHARE = 1e-12  # a side without cover must still tell the rows that take it from those that do not


class Tour:
    def __init__(self, forest: Forest, players: np.ndarray | None = None) -> None:
        """`players` gives each feature's group, numbered from 0."""
        self.forest = forest
        players = np.arange(forest.features) if players is None else players
        self.player_count = int(players.max()) + 1
        self.bins, rule, operand, self.bitsets = encode_splits(forest)
        covers = forest.cover[np.stack([forest.left, forest.right], axis=1)].clip(0)
        total = covers.sum(axis=1, keepdims=True)
        shares = np.divide(covers, total, out=np.full_like(covers, 0.5), where=total > 0).clip(LEAST_SHARE)

        walked = _walk(forest.left, forest.right, forest.feature, players.astype(np.int32), shares, forest.roots)
        self.steps, self.node, self.parent, self.echo_share, self.places, self.starts, self.path_players, reach = walked
        self.steps[:, RULE], self.steps[:, OPERAND] = rule[self.node], operand[self.node]
        self.shares = shares[self.node]
        self.slots = int(self.steps[:, HERE].max(initial=1) | 1) + 3

        self.leaf_reach = np.where(forest.left == LEAF, reach, 0.0)
        """The share of its tree's cover that reaches each leaf."""
        self.tree_means = np.add.reduceat(self.leaf_reach[:, None] * forest.value, forest.roots)

    def by_output(self, amounts: np.ndarray) -> np.ndarray:
        """Amounts shaped (trees, width), summed for each output."""
        outputs = self.forest.tree_output[:, None] + np.arange(self.forest.width)
        return np.bincount(outputs.ravel(), amounts.ravel(), self.forest.outputs)


@compiled
def _walk(
    left: np.ndarray, right: np.ndarray, feature: np.ndarray, players: np.ndarray, shares: np.ndarray, roots: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Depth first. Also gives each step's node, its parent (coded as ECHO is), the product of the shares
    taken at ancestors with its player, and its player's place among those on its path with how many are above it.
    Then each tree's first step and most players on a path, and each node's reach.
    """
    most = len(left)
    steps = np.zeros((most, STEP), np.int32)
    nodes, parents, echo_share = np.zeros(most, np.int32), np.zeros(most, np.int32), np.zeros(most)
    starts, path_players = np.zeros(len(roots) + 1, np.int32), np.zeros(len(roots), np.int32)
    places, reach = np.zeros((most, 2), np.int32), np.zeros(most)
    latest = np.zeros(len(players), np.int32)  # for each player, the ancestor's 2 × step + side, plus 1
    count = 0
    for tree in range(len(roots)):
        node, parent, distinct = roots[tree], -1, 0
        reach[node] = 1.0
        while True:
            if left[node] != LEAF:
                echo = latest[players[feature[node]]] - 1
                here = 1 if parent < 0 else (steps[parent >> 1, HERE] | 1) + 1 + (parent & 1)
                step = steps[count]
                step[FEATURE], step[PLAYER], step[HERE], step[ECHO] = feature[node], players[feature[node]], here, echo
                places[count, 0], places[count, 1] = distinct if echo < 0 else places[echo >> 1, 0], distinct
                step[LEFT] = 0 if left[left[node]] == LEAF else (here | 1) + 1
                step[RIGHT] = 0 if left[right[node]] == LEAF else (here | 1) + 2
                step[OP] = DOWN if step[LEFT] + step[RIGHT] else TWIG
                nodes[count], parents[count], echo_share[count] = node, parent, 1.0
                if echo >= 0:
                    step[ECHO_SLOT] = steps[echo >> 1, HERE]
                    echo_share[count] = echo_share[echo >> 1] * shares[nodes[echo >> 1], echo & 1]
                distinct += echo < 0
                path_players[tree] = max(path_players[tree], distinct)
                reach[left[node]], reach[right[node]] = reach[node] * shares[node, 0], reach[node] * shares[node, 1]
                node, parent = left[node], 2 * count
                count += 1
            else:
                while parent >= 0 and parent & 1:
                    down = parent >> 1
                    if steps[down, OP] == DOWN:
                        for column in range(STEP):
                            steps[count, column] = steps[down, column]
                        nodes[count], parents[count], echo_share[count] = nodes[down], parents[down], echo_share[down]
                        steps[count, OP], steps[down, AFTER] = UP, count + 1
                        count += 1
                    latest[steps[down, PLAYER]] = steps[down, ECHO] + 1
                    distinct -= steps[down, ECHO] < 0
                    parent = parents[down]
                if parent < 0:
                    break
                node, parent = right[nodes[parent >> 1]], parent + 1
            latest[steps[parent >> 1, PLAYER]] = parent + 1
        starts[tree + 1] = count
    return (
        steps[:count],
        nodes[:count],
        parents[:count],
        echo_share[:count],
        places[:count],
        starts,
        path_players,
        reach,
    )
