"""The soft tree: path-dependent SHAP values and interactions, as integrals of derivatives.

Let each feature be known with probability t. A tree's expected output F is multilinear in the
features' t, and along the diagonal

    φ_i = ∫ ∂F/∂t_i dt        Φ_ij = ½ ∫ ∂²F/∂t_i∂t_j dt        over [0, 1]

which Gauss-Legendre points give exactly. At a split with left share ρ, where z is the product of
the shares taken at ancestors on the same feature, a row goes left with chance r:

    u = [the row agrees with those ancestors] · ([it goes left] − ρ)       its pull
    r = ρ + s·u,  with s = t / (z + t(1 − z))

Going down, the reach C splits as C·r and C·(1 − r). Coming up, the subtree's mean is
G = G_right + r·(G_left − G_right), and the feature gains u · Σ_points w·s′·C·(G_left − G_right).
Differentiating that by an ancestor's feature multiplies it by the derivative of log C: this is
(1 − z) / (z + t(1 − z)) if the row agrees with the path on that feature, and −1 / (1 − t) if not.

For group SHAP, a group of features is one player, and "the same feature" reads "the same group".
Means are kept less the subtree's *anchor*: a leaf's value, a twig's mean over its cover, or else the right child's
anchor. So a leaf's is the zero in slot 0. A *fork*, a split with its two twigs, is done at once, without the stacks.
`softtree_tables.py` lays out what the steps read.
"""

from gpuxai.kernels.lanes import Column, Lanes, Mask, Table, as_float32, vectorized, where
from gpuxai.kernels.splits import goes_left
from gpuxai.kernels.tour import (
    AFTER,
    DOWN,
    ECHO,
    ECHO_SLOT,
    FEATURE,
    HERE,
    LEFT,
    OP,
    OPERAND,
    PLAYER,
    RIGHT,
    RULE,
    STEP,
    TWIG,
    UP,
)

TREE = 6
FIRST_STEP, LAST_STEP, OUTPUT, POINTS, FACTORS, DISAGREEING = range(TREE)
"""A tree's ints. Its steps' factors lie from FACTORS on, and −1 / (1 − t) at DISAGREEING."""

LEFT_SHARE, PULL_LEFT, PULL_RIGHT, GAPS = range(4)
"""A step's factors. After the `width` gaps between its children's anchors come s and w·s′ at
each point, and for interactions the derivative of log C for a row that agrees, on the left and on the right.
"""


@vectorized
def followed(pulls: Column, slot: int, side: int) -> Mask:
    """Whether a row agrees with the path, on an ancestor's feature, as far as that side of the ancestor."""
    return pulls[slot] * (1 - 2 * side) > 0


@vectorized
def pull_at(steps: Table, at: int, bitsets: Table, factors: Table, own: int, codes: Column, pulls: Column) -> Lanes:
    goes = goes_left(codes[steps[at + FEATURE]], steps[at + RULE], steps[at + OPERAND], bitsets)
    pull = where(goes, factors[own + PULL_LEFT], factors[own + PULL_RIGHT])
    if steps[at + ECHO] >= 0:
        pull = where(followed(pulls, steps[at + ECHO_SLOT], steps[at + ECHO] & 1), pull, 0)
    return pull


@vectorized
def through_fork(
    steps: Table,
    at: int,
    bitsets: Table,
    factors: Table,
    own: int,
    stride: int,
    points: int,
    width: int,
    first_cell: int,
    cells: int,
    pull: Lanes,
    codes: Column,
    reach: Column,
    means: Column,
    pulls: Column,
    left_amounts: Column,
    sums: Column,
) -> None:
    """Down a split, through the two twigs that follow it, and up again."""
    slot = steps[at + HERE]
    share = factors[own + LEFT_SHARE]
    s = own + GAPS + width
    to_left = as_float32(0)
    to_right = as_float32(0)
    for q in range(points):
        whole = reach[slot * points + q]
        part = whole * (share + factors[s + q] * pull)
        to_left += part * factors[s + stride + points + q]
        to_right += (whole - part) * factors[s + 2 * stride + points + q]
    left_pull = pull_at(steps, at + STEP, bitsets, factors, own + stride, codes, pulls)
    for k in range(width):
        amount = left_pull * factors[own + stride + GAPS + k]
        sums[first_cell + k * cells + steps[at + STEP + PLAYER]] += to_left * amount
        left_amounts[k] = amount
    right_pull = pull_at(steps, at + 2 * STEP, bitsets, factors, own + 2 * stride, codes, pulls)
    for k in range(width):
        amount = right_pull * factors[own + 2 * stride + GAPS + k]
        sums[first_cell + k * cells + steps[at + 2 * STEP + PLAYER]] += to_right * amount
        total = as_float32(0)
        for q in range(points):
            base = amount * factors[s + 2 * stride + q]
            gaps = left_amounts[k] * factors[s + stride + q] + factors[own + GAPS + k] - base
            means[(slot * width + k) * points + q] = base + (share + factors[s + q] * pulls[slot]) * gaps
            total += reach[slot * points + q] * gaps * factors[s + points + q]
        sums[first_cell + k * cells + steps[at + PLAYER]] += total * pulls[slot]


@vectorized
def separate_main_effects(pairs: Table, outputs: int, players: int, cells: int, sums: Column, result: Column) -> None:
    """Each pair's effect is halved, and taken out of both its players' SHAP values."""
    for output in range(0, outputs * cells, cells):
        for pair in range(cells - players):
            half = sums[output + players + pair] * 0.5
            result[output + players + pair] = half
            sums[output + pairs[2 * pair]] -= half
            sums[output + pairs[2 * pair + 1]] -= half
        for player in range(players):
            result[output + player] = sums[output + player]


@vectorized
def soft_tree(
    steps: Table,
    bitsets: Table,
    trees: Table,
    factors: Table,
    link_starts: Table,
    links: Table,
    pairs: Table,
    tree_count: int,
    common_points: int,
    width: int,
    interacting: int,
    outputs: int,
    players: int,
    cells: int,
    codes: Column,
    result: Column,
    reach: Column,
    means: Column,
    pulls: Column,
    terms: Column,
    slopes: Column,
    sums: Column,
) -> None:
    """Each output gets `cells` of the result: the features' SHAP values or, with pairs, their main effects
    and then the pairs' interactions. `common_points` is every tree's points, or 0.
    """
    for cell in range(outputs * cells):
        sums[cell] = 0
    for tree in range(0, tree_count * TREE, TREE):
        points = common_points if common_points else trees[tree + POINTS]
        stride = GAPS + width + points * (4 if interacting else 2)
        first_cell = trees[tree + OUTPUT] * cells
        for q in range(points):
            reach[points + q] = 1
        for q in range(points * width):
            means[q] = 0
        step = trees[tree + FIRST_STEP] - 1
        own = trees[tree + FACTORS] - stride
        while step + 1 < trees[tree + LAST_STEP]:
            step += 1
            own += stride
            at = step * STEP
            op = steps[at + OP]
            s = own + GAPS + width
            share = factors[own + LEFT_SHARE]
            slot = steps[at + HERE]
            here = slot * points
            pull = pulls[slot] if op == UP else pull_at(steps, at, bitsets, factors, own, codes, pulls)
            if op == DOWN:
                pulls[slot] = pull
                if not interacting and steps[at + AFTER] == step + 4 and steps[at + STEP + OP] == TWIG:
                    through_fork(
                        steps, at, bitsets, factors, own, stride, points, width, first_cell, cells, pull,
                        codes, reach, means, pulls, terms, sums,
                    )  # fmt: skip
                    step += 3
                    own += 3 * stride
                    continue
                below = ((slot | 1) + 1) * points
                for q in range(points):
                    whole = reach[here + q]
                    part = whole * (share + factors[s + q] * pull)
                    reach[below + q] = part
                    reach[below + points + q] = whole - part
                for side in range(2 if interacting else 0):
                    agrees = followed(pulls, slot, side)
                    for q in range(points):
                        disagreeing = factors[trees[tree + DISAGREEING] + q]
                        slopes[below + side * points + q] = where(
                            agrees, factors[s + (2 + side) * points + q], disagreeing
                        )
                continue
            for k in range(width):
                gap = factors[own + GAPS + k]
                mean = (slot * width + k) * points
                output = first_cell + k * cells
                total = as_float32(0)
                if op == TWIG:
                    scale = pull * gap
                    for q in range(points):
                        means[mean + q] = scale * factors[s + q]
                        term = reach[here + q] * factors[s + points + q]
                        total += term
                        if interacting:
                            terms[q] = term * scale
                else:
                    scale = pull
                    left = (steps[at + LEFT] * width + k) * points
                    right = (steps[at + RIGHT] * width + k) * points
                    for q in range(points):
                        base = means[right + q]
                        gaps = means[left + q] - base + gap
                        means[mean + q] = base + (share + factors[s + q] * pull) * gaps
                        term = reach[here + q] * gaps * factors[s + points + q]
                        total += term
                        if interacting:
                            terms[q] = term * scale
                sums[output + steps[at + PLAYER]] += total * scale
                if interacting:
                    # A link is the slot of an ancestor's child, with its slopes of log C, and the pair's cell.
                    for link in range(2 * link_starts[step], 2 * link_starts[step + 1], 2):
                        total = sums[output + links[link + 1]]
                        for q in range(points):
                            total += terms[q] * slopes[links[link] * points + q]
                        sums[output + links[link + 1]] = total
    separate_main_effects(pairs, outputs, players, cells, sums, result)
