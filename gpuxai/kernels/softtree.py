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
"""

from gpuxai.kernels.factors import (
    GAPS,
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
from gpuxai.kernels.parts import vectorized_in_parts
from gpuxai.kernels.splits import copy_codes
from gpuxai.kernels.steps import DOWN, FORK, FORK_STEPS, HERE, LEFT, OP, PLAYER, RIGHT, STEP, TWIG

FEWEST_POINTS, MOST_POINTS = 3, 5
"""Of one *turn* through a tree. A tree that needs more points takes more turns."""

TURN = 6
FIRST_STEP, LAST_STEP, OUTPUT, POINTS, FIRST_POINT, SHARED_POINTS = range(TURN)
"""A turn's ints. The last two are its place within a step's factors at points, and where the shared ones start."""


@vectorized_in_parts
def down_both(at_points: Table, s: int, points: int, share: float, slot: int, pulls: Column, reach: Column) -> None:
    pull = pulls[slot]
    below = ((slot | 1) + 1) * points
    for q in range(points):
        whole = reach[slot * points + q]
        part = whole * (share + at_points[s + q * POINT + S] * pull)
        reach[below + q] = part
        reach[below + points + q] = whole - part


@vectorized_in_parts
def down_one(
    at_points: Table, s: int, points: int, share: float, slot: int, child: int, pulls: Column, reach: Column
) -> None:
    """To the child that is no leaf, which has this share."""
    pull = pulls[slot] * (1 - 2 * (child & 1))
    for q in range(points):
        reach[child * points + q] = reach[slot * points + q] * (share + at_points[s + q * POINT + S] * pull)


@vectorized
def set_slopes(at_points: Table, s: int, rule: int, points: int, slot: int, pulls: Column, slopes: Column) -> None:
    """Of log C, by the split's feature, in both children."""
    for side in range(2):
        agrees = followed(pulls, slot, side)
        for q in range(points):
            if_agreeing = at_points[s + q * POINT + IF_AGREEING + side]
            if_disagreeing = at_points[rule + q * POINT + IF_DISAGREEING]
            slopes[((slot | 1) + 1 + side) * points + q] = where(agrees, if_agreeing, if_disagreeing)


@vectorized_in_parts
def come_up(
    steps: Table,
    factors: Table,
    at_points: Table,
    step: int,
    s: int,
    points: int,
    width: int,
    k: int,
    output: int,
    twig: int,
    echo: int,
    interacting: int,
    reach: Column,
    means: Column,
    pulls: Column,
    terms: Column,
    sums: Column,
) -> None:
    """Sets a split's mean and credits its player. For interactions it keeps the terms at each point."""
    at = step * STEP
    slot = steps[at + HERE]
    share = factors[step * (GAPS + width) + LEFT_SHARE]
    gap = factors[step * (GAPS + width) + GAPS + k]
    pull = pulls[slot] * gap if twig else pulls[slot]
    total = NOTHING
    for q in range(points):
        term = reach[slot * points + q]
        if twig:
            means[(slot * width + k) * points + q] = pull * at_points[s + q * POINT + S]
        else:
            base = means[(steps[at + RIGHT] * width + k) * points + q]
            gaps = means[(steps[at + LEFT] * width + k) * points + q] - base + gap
            means[(slot * width + k) * points + q] = base + (share + at_points[s + q * POINT + S] * pull) * gaps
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
    first_point: int,
    points: int,
    width: int,
    k: int,
    output: int,
    spur: int,
    interacting: int,
    reach: Column,
    means: Column,
    pulls: Column,
    terms: Column,
    sums: Column,
) -> None:
    """The same, for a split with one leaf. Of a spur, this does the twig too."""
    at = step * STEP
    own = step * (GAPS + width)
    slot = steps[at + HERE]
    child = steps[at + LEFT] + steps[at + RIGHT]
    share = factors[own + (PULL_LEFT if child & 1 else LEFT_SHARE)]
    gap = -factors[own + GAPS + k] if child & 1 else factors[own + GAPS + k]
    pull = pulls[slot] * (1 - 2 * (child & 1))
    amount = pulls[child] * factors[own + 2 * GAPS + width + k] if spur else pull
    total = NOTHING
    to_twig = NOTHING
    for q in range(points):
        here = first_point + steps[at + POINTS_AT] + q * POINT
        whole = reach[slot * points + q]
        chance = share + at_points[here + S] * pull
        if spur:
            below = first_point + steps[at + STEP + POINTS_AT] + q * POINT
            to_twig += whole * chance * at_points[below + SLOPE]
            gaps = amount * at_points[below + S] + gap
        else:
            gaps = means[(child * width + k) * points + q] + gap
        means[(slot * width + k) * points + q] = chance * gaps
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
    turns: Table,
    factors: Table,
    at_points: Table,
    link_starts: Table,
    links: Table,
    turn: int,
    points: int,
    width: int,
    interacting: int,
    cells: int,
    codes: Column,
    reach: Column,
    means: Column,
    pulls: Column,
    terms: Column,
    slopes: Column,
    sums: Column,
) -> None:
    first_cell = turns[turn + OUTPUT] * cells
    first_point = turns[turn + FIRST_POINT]
    rule = turns[turn + SHARED_POINTS]
    for q in range(points):
        reach[points + q] = at_points[rule + q * POINT + WEIGHT]
    step = turns[turn + FIRST_STEP]
    stride = GAPS + width
    while step < turns[turn + LAST_STEP]:
        at = step * STEP
        op = steps[at + OP]
        slot = steps[at + HERE]
        s = first_point + steps[at + POINTS_AT]
        if op == PLAIN_FORK:
            for k in range(width):
                through_plain_fork(
                    steps, factors, at_points, link_starts, links, step, rule, points, width, k, first_cell + k * cells,
                    interacting, codes, reach, means, slopes, sums,
                )  # fmt: skip
            step += FORK_STEPS
        elif op == FORK and not interacting:
            for split in range(step, step + 3):
                set_pull(steps, bitsets, factors, split, stride, codes, pulls)
            for k in range(width):
                through_fork(
                    steps, factors, at_points, step, first_point, points, width, k, first_cell + k * cells,
                    reach, means, pulls, sums,
                )  # fmt: skip
            step += FORK_STEPS
        elif op == SPUR and not interacting:
            for split in range(step, step + 2):
                set_pull(steps, bitsets, factors, split, stride, codes, pulls)
            for k in range(width):
                come_up_from_one(
                    steps, factors, at_points, step, first_point, points, width, k, first_cell + k * cells, True, False,
                    reach, means, pulls, terms, sums,
                )  # fmt: skip
            step += 3
        elif op == DOWN:
            set_pull(steps, bitsets, factors, step, stride, codes, pulls)
            left = steps[at + LEFT]
            right = steps[at + RIGHT]
            share = factors[step * stride + (LEFT_SHARE if left else PULL_LEFT)]
            if left and right:
                down_both(at_points, s, points, share, slot, pulls, reach)
            else:
                down_one(at_points, s, points, share, slot, left + right, pulls, reach)
            if interacting:
                set_slopes(at_points, s, rule, points, slot, pulls, slopes)
            step += 1
        else:
            if op == TWIG:
                set_pull(steps, bitsets, factors, step, stride, codes, pulls)
            for k in range(width):
                output = first_cell + k * cells
                if op == TWIG:
                    come_up(
                        steps, factors, at_points, step, s, points, width, k, output, True, True, interacting,
                        reach, means, pulls, terms, sums,
                    )  # fmt: skip
                elif steps[at + LEFT] == 0 or steps[at + RIGHT] == 0:
                    come_up_from_one(
                        steps, factors, at_points, step, first_point, points, width, k, output, False, interacting,
                        reach, means, pulls, terms, sums,
                    )  # fmt: skip
                elif s != rule:
                    come_up(
                        steps, factors, at_points, step, s, points, width, k, output, False, True, interacting,
                        reach, means, pulls, terms, sums,
                    )  # fmt: skip
                else:
                    come_up(
                        steps, factors, at_points, step, s, points, width, k, output, False, False, interacting,
                        reach, means, pulls, terms, sums,
                    )  # fmt: skip
                if interacting:
                    for link in range(2 * link_starts[step], 2 * link_starts[step + 1], 2):
                        add_link(points, links[link], output + links[link + 1], terms, slopes, sums)
            step += 1


@vectorized
def soft_tree(
    steps: Table,
    bitsets: Table,
    turns: Table,
    factors: Table,
    at_points: Table,
    link_starts: Table,
    links: Table,
    pairs: Table,
    turn_count: int,
    features: int,
    width: int,
    interacting: int,
    outputs: int,
    players: int,
    cells: int,
    given: Column,
    result: Column,
    codes: Column,
    reach: Column,
    own_means: Column,
    pulls: Column,
    terms: Column,
    slopes: Column,
    sums: Column,
) -> None:
    """Each output gets `cells` of the result: the features' SHAP values or, with pairs, their main effects
    and then the pairs' interactions.
    """
    # A split's reach is done with once its mean is known. If that is one number it takes its place, and saves cache.
    means = own_means
    if width == 1:  # cupyx.jit has conditional expressions for numbers only
        means = reach
    copy_codes(features, given, codes)
    for cell in range(outputs * cells):
        sums[cell] = 0
    for turn in range(0, turn_count * TURN, TURN):
        points = turns[turn + POINTS]
        if points == 3:
            through_tree(
                steps, bitsets, turns, factors, at_points, link_starts, links, turn, 3, width, interacting, cells,
                codes, reach, means, pulls, terms, slopes, sums,
            )  # fmt: skip
        elif points == 4:
            through_tree(
                steps, bitsets, turns, factors, at_points, link_starts, links, turn, 4, width, interacting, cells,
                codes, reach, means, pulls, terms, slopes, sums,
            )  # fmt: skip
        else:
            through_tree(
                steps, bitsets, turns, factors, at_points, link_starts, links, turn, 5, width, interacting, cells,
                codes, reach, means, pulls, terms, slopes, sums,
            )  # fmt: skip
    separate_main_effects(pairs, outputs, players, cells, sums, result)
