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
The root's reach is the points' weights, so that sums over the points are integrals. Means are kept less the
subtree's *anchor*, so that small gaps keep their precision beside large values. That is a twig's mean over its cover,
the value of a split's one leaf, or else the right child's anchor. A *spur* is a split between a leaf and a twig.

Leaves are single numbers here. A slot of the stack has a split's reach at each point, until its mean takes that place.
"""

from gpuxai.kernels.factors import (
    FACTORS,
    GAP,
    IF_AGREEING,
    IF_DISAGREEING,
    LEFT_SHARE,
    NOTHING,
    POINT,
    POINTS_AT,
    PULL_LEFT,
    SLOPE,
    WEIGHT,
    S,
    followed,
    set_pull,
)
from gpuxai.kernels.forks import PLAIN_FORK, SPUR, through_fork, through_plain_fork
from gpuxai.kernels.lanes import Column, Table, vectorized, where
from gpuxai.kernels.parts import by_register, vectorized_in_parts
from gpuxai.kernels.splits import copy_codes
from gpuxai.kernels.steps import DOWN, FORK, FORK_STEPS, HERE, LEFT, OP, PLAYER, RIGHT, STEP, TWIG

FEWEST_POINTS = 3

TREE = 5
FIRST_STEP, LAST_STEP, OUTPUT, POINTS, SHARED_POINTS = range(TREE)
"""A tree's ints. The last says where the factors at points start that its steps share."""


@vectorized_in_parts
def down_both(at_points: Table, s: int, points: int, share: float, slot: int, pulls: Column, stack: Column) -> None:
    pull = pulls[slot]
    below = ((slot | 1) + 1) * points
    for q in range(points):
        whole = stack[slot * points + q]
        part = whole * (share + at_points[s + q * POINT + S] * pull)
        stack[below + q] = part
        stack[below + points + q] = whole - part


@vectorized_in_parts
def down_one(
    at_points: Table, s: int, points: int, share: float, slot: int, child: int, pulls: Column, stack: Column
) -> None:
    """To the child that is no leaf, which has this share."""
    pull = pulls[slot] * (1 - 2 * (child & 1))
    for q in range(points):
        stack[child * points + q] = stack[slot * points + q] * (share + at_points[s + q * POINT + S] * pull)


@vectorized
def set_slopes(at_points: Table, s: int, shared: int, points: int, slot: int, pulls: Column, slopes: Column) -> None:
    """Of log C, by the split's feature, in both children."""
    for side in range(2):
        agrees = followed(pulls, slot, side)
        for q in range(points):
            if_agreeing = at_points[s + q * POINT + IF_AGREEING + side]
            if_disagreeing = at_points[shared + q * POINT + IF_DISAGREEING]
            slopes[((slot | 1) + 1 + side) * points + q] = where(agrees, if_agreeing, if_disagreeing)


@vectorized_in_parts
def come_up(
    steps: Table,
    factors: Table,
    at_points: Table,
    step: int,
    s: int,
    points: int,
    output: int,
    twig: int,
    echo: int,
    interacting: int,
    stack: Column,
    pulls: Column,
    terms: Column,
    sums: Column,
) -> None:
    """Sets a split's mean and credits its player. For interactions it keeps the terms at each point."""
    at = step * STEP
    slot = steps[at + HERE]
    share = factors[step * FACTORS + LEFT_SHARE]
    gap = factors[step * FACTORS + GAP]
    pull = pulls[slot] * gap if twig else pulls[slot]
    total = NOTHING
    for q in range(points):
        term = stack[slot * points + q]
        if twig:
            stack[slot * points + q] = pull * at_points[s + q * POINT + S]
        else:
            base = stack[steps[at + RIGHT] * points + q]
            gaps = stack[steps[at + LEFT] * points + q] - base + gap
            stack[slot * points + q] = base + (share + at_points[s + q * POINT + S] * pull) * gaps
            term *= gaps
        if echo:
            term *= at_points[s + q * POINT + SLOPE]
        total += term
        if interacting:
            terms[q] = term * pull
    sums[output + steps[at + PLAYER]] += total * pull


@vectorized_in_parts
def come_up_from_one(
    steps: Table,
    factors: Table,
    at_points: Table,
    step: int,
    points: int,
    output: int,
    spur: int,
    interacting: int,
    stack: Column,
    pulls: Column,
    terms: Column,
    sums: Column,
) -> None:
    """The same, for a split with one leaf. Of a spur, this does the twig too."""
    at = step * STEP
    own = step * FACTORS
    slot = steps[at + HERE]
    child = steps[at + LEFT] + steps[at + RIGHT]
    share = factors[own + (PULL_LEFT if child & 1 else LEFT_SHARE)]
    gap = -factors[own + GAP] if child & 1 else factors[own + GAP]
    pull = pulls[slot] * (1 - 2 * (child & 1))
    amount = pulls[child] * factors[own + FACTORS + GAP] if spur else pull
    total = NOTHING
    to_twig = NOTHING
    for q in range(points):
        here = steps[at + POINTS_AT] + q * POINT
        whole = stack[slot * points + q]
        chance = share + at_points[here + S] * pull
        if spur:
            below = steps[at + STEP + POINTS_AT] + q * POINT
            to_twig += whole * chance * at_points[below + SLOPE]
            gaps = amount * at_points[below + S] + gap
        else:
            gaps = stack[child * points + q] + gap
        stack[slot * points + q] = chance * gaps
        term = whole * gaps * at_points[here + SLOPE]
        total += term
        if interacting:
            terms[q] = term * pull
    sums[output + steps[at + PLAYER]] += total * pull
    if spur:
        sums[output + steps[at + STEP + PLAYER]] += to_twig * amount


@vectorized
def add_link(points: int, slot: int, cell: int, terms: Column, slopes: Column, sums: Column) -> None:
    """A link is the slot of an ancestor's child, and the cell of the pair of players."""
    total = sums[cell]
    for q in range(points):
        total += terms[q] * slopes[slot * points + q]
    sums[cell] = total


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
def through_tree(
    steps: Table,
    bitsets: Table,
    trees: Table,
    factors: Table,
    at_points: Table,
    link_starts: Table,
    links: Table,
    tree: int,
    points: int,
    interacting: int,
    cells: int,
    codes: Column,
    stack: Column,
    pulls: Column,
    terms: Column,
    slopes: Column,
    sums: Column,
) -> None:
    output = trees[tree + OUTPUT] * cells
    shared = trees[tree + SHARED_POINTS]
    for q in range(points):
        stack[points + q] = at_points[shared + q * POINT + WEIGHT]
    step = trees[tree + FIRST_STEP]
    while step < trees[tree + LAST_STEP]:
        at = step * STEP
        op = steps[at + OP]
        slot = steps[at + HERE]
        s = steps[at + POINTS_AT]
        if op == PLAIN_FORK:
            through_plain_fork(
                steps, factors, at_points, link_starts, links, step, shared, points, output,
                interacting, codes, stack, slopes, sums,
            )  # fmt: skip
            step += FORK_STEPS
        elif op == FORK and not interacting:
            for split in range(step, step + 3):
                set_pull(steps, bitsets, factors, split, codes, pulls)
            through_fork(steps, factors, at_points, step, points, output, stack, pulls, sums)
            step += FORK_STEPS
        elif op == SPUR and not interacting:
            for split in range(step, step + 2):
                set_pull(steps, bitsets, factors, split, codes, pulls)
            come_up_from_one(steps, factors, at_points, step, points, output, True, False, stack, pulls, terms, sums)
            step += 3
        elif op == DOWN:
            set_pull(steps, bitsets, factors, step, codes, pulls)
            left = steps[at + LEFT]
            right = steps[at + RIGHT]
            share = factors[step * FACTORS + (LEFT_SHARE if left else PULL_LEFT)]
            if left and right:
                down_both(at_points, s, points, share, slot, pulls, stack)
            else:
                down_one(at_points, s, points, share, slot, left + right, pulls, stack)
            if interacting:
                set_slopes(at_points, s, shared, points, slot, pulls, slopes)
            step += 1
        else:
            if op == TWIG:
                set_pull(steps, bitsets, factors, step, codes, pulls)
                come_up(
                    steps, factors, at_points, step, s, points, output, True, True, interacting,
                    stack, pulls, terms, sums,
                )  # fmt: skip
            elif steps[at + LEFT] == 0 or steps[at + RIGHT] == 0:
                come_up_from_one(
                    steps, factors, at_points, step, points, output, False, interacting,
                    stack, pulls, terms, sums,
                )  # fmt: skip
            elif s != shared:
                come_up(
                    steps, factors, at_points, step, s, points, output, False, True, interacting,
                    stack, pulls, terms, sums,
                )  # fmt: skip
            else:
                come_up(
                    steps, factors, at_points, step, s, points, output, False, False, interacting,
                    stack, pulls, terms, sums,
                )  # fmt: skip
            if interacting:
                for link in range(2 * link_starts[step], 2 * link_starts[step + 1], 2):
                    add_link(points, links[link], output + links[link + 1], terms, slopes, sums)
            step += 1


@vectorized
def soft_tree(
    factors: Table,
    steps: Table,
    bitsets: Table,
    trees: Table,
    at_points: Table,
    link_starts: Table,
    links: Table,
    pairs: Table,
    stage_trees: Table,
    stage: int,
    stages: int,
    features: int,
    interacting: int,
    outputs: int,
    players: int,
    cells: int,
    given: Column,
    result: Column,
    codes: Column,
    stack: Column,
    pulls: Column,
    terms: Column,
    slopes: Column,
    sums: Column,
) -> None:
    """Each output gets `cells` of the result: the features' SHAP values or, with pairs, their main effects
    and then the pairs' interactions.
    """
    if stage == 0:
        copy_codes(features, given, codes)
        for cell in range(outputs * cells):
            sums[cell] = 0
    for tree in range(stage_trees[stage] * TREE, stage_trees[stage + 1] * TREE, TREE):
        points = trees[tree + POINTS]
        # With the usual counts compiled in, the loops over the points unroll.
        if points == 3:
            through_tree(
                steps, bitsets, trees, factors, at_points, link_starts, links, tree, 3, interacting, cells,
                codes, by_register(stack), pulls, terms, slopes, sums,
            )  # fmt: skip
        elif points == 4:
            through_tree(
                steps, bitsets, trees, factors, at_points, link_starts, links, tree, 4, interacting, cells,
                codes, by_register(stack), pulls, terms, slopes, sums,
            )  # fmt: skip
        elif points == 5:
            through_tree(
                steps, bitsets, trees, factors, at_points, link_starts, links, tree, 5, interacting, cells,
                codes, by_register(stack), pulls, terms, slopes, sums,
            )  # fmt: skip
        else:
            through_tree(
                steps, bitsets, trees, factors, at_points, link_starts, links, tree, points, interacting, cells,
                codes, stack, pulls, terms, slopes, sums,
            )  # fmt: skip
    if stage == stages - 1:
        separate_main_effects(pairs, outputs, players, cells, sums, result)
