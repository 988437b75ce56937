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
Means are kept less the subtree's rightmost leaf, so a leaf's is the zero in slot 0.
`softtree_tables.py` lays out what the steps read.
"""

from gpuxai.kernels.lanes import Column, Mask, Table, as_float32, vectorized, where
from gpuxai.kernels.splits import goes_left
from gpuxai.kernels.tour import (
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

TREE = 7
FIRST_STEP, LAST_STEP, OUTPUT, POINTS, FACTORS, DISAGREEING, STRIDE = range(TREE)
"""A tree's ints. Its steps' factors lie STRIDE apart from FACTORS on, and −1 / (1 − t) at DISAGREEING."""

LEFT_SHARE, RIGHT_SHARE, GAPS = range(3)
"""A step's factors. After the `width` gaps between its children's rightmost leaves come s and w·s′ at
each point, and for interactions the derivative of log C for a row that agrees, on the left and on the right.
"""


@vectorized
def followed(pulls: Column, slot: int, side: int) -> Mask:
    """Whether a row agrees with the path, on an ancestor's feature, as far as that side of the ancestor."""
    return pulls[slot] * (1 - 2 * side) > 0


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
    sums: Column,
) -> None:
    """Each output gets `cells` of the result: the features' SHAP values or, with pairs, their main effects
    and then the pairs' interactions. `common_points` is every tree's points, or 0.
    """
    for cell in range(outputs * cells):
        sums[cell] = 0
    pulls[0] = -1  # without an ancestor on its feature, every row agrees
    for tree in range(0, tree_count * TREE, TREE):
        points = common_points if common_points else trees[tree + POINTS]
        stride = trees[tree + STRIDE]
        root = trees[tree + FIRST_STEP]
        for q in range(points):
            reach[points + q] = 1
        for q in range(points * width):
            means[q] = 0
        for step in range(root, trees[tree + LAST_STEP]):
            at = step * STEP
            op = steps[at + OP]
            own = trees[tree + FACTORS] + (step - root) * stride
            s = own + GAPS + width
            share = factors[own + LEFT_SHARE]
            slot = steps[at + HERE]
            here = slot * points
            if op == UP:
                pull = pulls[slot]
            else:
                code = codes[steps[at + FEATURE]]
                goes = goes_left(code, steps[at + RULE], steps[at + OPERAND], bitsets)
                pull = where(goes, factors[own + RIGHT_SHARE], -share)
                pull = where(followed(pulls, steps[at + ECHO_SLOT], steps[at + ECHO] & 1), pull, 0)
            if op == DOWN:
                pulls[slot] = pull
                below = ((slot | 1) + 1) * points
                for q in range(points):
                    whole = reach[here + q]
                    part = whole * (share + factors[s + q] * pull)
                    reach[below + q] = part
                    reach[below + points + q] = whole - part
                continue
            for k in range(width):
                gap = factors[own + GAPS + k]
                mean = (slot * width + k) * points
                left = (steps[at + LEFT] * width + k) * points
                right = (steps[at + RIGHT] * width + k) * points
                output = (trees[tree + OUTPUT] + k) * cells
                total = as_float32(0)
                if op == TWIG:
                    for q in range(points):
                        means[mean + q] = share * gap + (factors[s + q] * gap) * pull
                        total += reach[here + q] * (factors[s + points + q] * gap)
                else:
                    for q in range(points):
                        base = means[right + q]
                        gaps = means[left + q] - base + gap
                        means[mean + q] = base + (share + factors[s + q] * pull) * gaps
                        total += reach[here + q] * gaps * factors[s + points + q]
                sums[output + steps[at + PLAYER]] += total * pull
                if interacting:
                    total = as_float32(0)
                    for q in range(points):
                        term = reach[here + q] * (means[left + q] - means[right + q] + gap) * pull
                        term *= factors[s + points + q]
                        terms[q] = term
                        total += term * factors[trees[tree + DISAGREEING] + q]
                    # A link is an ancestor, as 2 × its step + the side taken, and the cell of its pair.
                    for link in range(link_starts[step], link_starts[step + 1]):
                        ancestor = links[2 * link] >> 1
                        side = links[2 * link] & 1
                        slopes = s + (ancestor - step) * stride + (2 + side) * points
                        agreeing = terms[0] * factors[slopes]
                        for q in range(1, points):
                            agreeing += terms[q] * factors[slopes + q]
                        agrees = followed(pulls, steps[ancestor * STEP + HERE], side)
                        sums[output + links[2 * link + 1]] += where(agrees, agreeing, total)
    separate_main_effects(pairs, outputs, players, cells, sums, result)
