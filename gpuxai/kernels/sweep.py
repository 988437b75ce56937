"""The sweep: a row's output at any value of any feature, from one walk of each tree.

Let G be what the row itself would get from a subtree. Give one feature the value v and follow the
new path: G changes only at splits on that feature where v goes the other way than the row, and by
the gap between the two children's G. So

    output(v) − output = Σ over the feature's splits that v and the row's other features reach
                           of G(the child that v takes) − G(the child that the row takes)

The walk carries each row's state down: ON its own path, off it by one *player* alone, or LOST. A
player is a feature, or the features of one n-way grid. A subtree is skipped when every row is
lost. Coming up, each split has two *changes*, for a value that goes left and one that goes right.

`at_points` adds the changes to values that differ from row to row. `on_grid` adds them to the
first differences of a grid that all rows share, and then takes running sums.

Sums are fixed point, or float64. A feature that the model never uses changes nothing, exactly.
"""

from gpuxai.kernels.lanes import Column, Lanes, Table, any_lane, vectorized, where
from gpuxai.kernels.links import apply_link
from gpuxai.kernels.moments import add_moments
from gpuxai.kernels.splits import goes_left
from gpuxai.kernels.tour import AFTER, DOWN, ECHO, FEATURE, HERE, LEFT, OP, OPERAND, RIGHT, RULE, STEP

ON, LOST = -1, -2

UNIT, SLOPE, INTERCEPTS = range(3)
"""The `scales`: the link's slope, and the sums' unit and the intercepts, both multiplied by it."""

EVENT = 3
CELL, IF_LEFT, IF_RIGHT = range(EVENT)
"""An event's ints: a cell of the grid's differences, and the multiple of each change that it gains."""


@vectorized
def arriving_points(
    steps: Table, at: int, bitsets: Table, firsts: Table, own: Lanes, points: Column, repeats: int, spare: int
) -> int:
    """Where the points that reach this split start. One that an ancestor turns away becomes the row's own code."""
    first = firsts[steps[at + FEATURE]]
    echo = steps[at + ECHO]
    while echo >= 0:
        above = (echo >> 1) * STEP
        rule = steps[above + RULE]
        operand = steps[above + OPERAND]
        theirs = firsts[steps[above + FEATURE]]
        for r in range(repeats):
            code = points[first + r]
            left = goes_left(points[theirs + r], rule, operand, bitsets)
            points[spare + r] = where(left, own, code) if echo & 1 else where(left, code, own)
        first = spare
        echo = steps[above + ECHO]
    return first


@vectorized
def walk(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    players: Table,
    firsts: Table,
    event_starts: Table,
    events: Table,
    tree_count: int,
    width: int,
    outputs: int,
    cells: int,
    repeats: int,
    spare: int,
    codes: Column,
    points: Column,
    states: Column,
    values: Column,
    sums: Column,
    changes: Column,
) -> None:
    """Fill the outputs' `sums` of leaves, and `cells` of changes for each: by events if `repeats` is 0."""
    for k in range(outputs):
        sums[k] = 0
    for cell in range(outputs * cells):
        changes[cell] = 0
    for k in range(width):
        values[k] = 0
    states[1] = ON
    for tree in range(tree_count):
        step = trees[3 * tree]
        output = trees[3 * tree + 2]
        while step < trees[3 * tree + 1]:
            at = step * STEP
            slot = steps[at + HERE]
            state = states[slot]
            player = players[steps[at + FEATURE]]
            own = codes[steps[at + FEATURE]]
            rule = steps[at + RULE]
            operand = steps[at + OPERAND]
            left = goes_left(own, rule, operand, bitsets)
            reached = (state == ON) | (state == player)
            if steps[at + OP] == DOWN:
                if any_lane(state != LOST):
                    strayed = where(reached, player, LOST)
                    states[(slot | 1) + 1] = where(left, state, strayed)
                    states[(slot | 1) + 2] = where(left, strayed, state)
                    step += 1
                else:
                    step = steps[at + AFTER]
                continue
            matters = player != LOST and any_lane(reached)
            first = spare
            if matters and repeats > 0:
                first = arriving_points(steps, at, bitsets, firsts, own, points, repeats, spare)
            for k in range(width):
                on_left = values[steps[at + LEFT] * width + k] + leaves[2 * (step * width + k)]
                on_right = values[steps[at + RIGHT] * width + k] + leaves[2 * (step * width + k) + 1]
                value = where(left, on_left, on_right)
                values[slot * width + k] = value
                if not matters:
                    continue
                if_left = where(reached, on_left - value, 0)
                if_right = where(reached, on_right - value, 0)
                offset = (output + k) * cells
                if repeats > 0:
                    offset += player * repeats
                    for r in range(repeats):
                        changes[offset + r] += where(
                            goes_left(points[first + r], rule, operand, bitsets), if_left, if_right
                        )
                else:
                    for event in range(event_starts[step] * EVENT, event_starts[step + 1] * EVENT, EVENT):
                        change = if_left * events[event + IF_LEFT] + if_right * events[event + IF_RIGHT]
                        changes[offset + events[event + CELL]] += change
            step += 1
        for k in range(width):
            sums[output + k] += values[width + k]


@vectorized
def respond(
    link: int, scales: Table, outputs: int, cells: int, cell: int, sums: Column, changes: Column, margins: Column
) -> None:
    """Fill `margins` with the responses at one cell. After them it holds each row's intercepts."""
    for k in range(outputs):
        margins[k] = sums[k] + changes[k * cells + cell]
        margins[k] = margins[k] * scales[UNIT] + margins[outputs + k]
    apply_link(link, outputs, margins)


@vectorized
def set_intercepts(scales: Table, outputs: int, offset_count: int, offsets: Column, margins: Column) -> None:
    for k in range(outputs):
        margins[outputs + k] = scales[INTERCEPTS + k]
    for k in range(offset_count):
        margins[outputs + k] += offsets[k] * scales[SLOPE]


@vectorized
def at_points(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    scales: Table,
    players: Table,
    firsts: Table,
    tree_count: int,
    width: int,
    outputs: int,
    link: int,
    offset_count: int,
    cells: int,
    repeats: int,
    given_count: int,
    codes: Column,
    offsets: Column,
    given: Column,
    result: Column,
    points: Column,
    states: Column,
    values: Column,
    sums: Column,
    changes: Column,
    margins: Column,
) -> None:
    """A feature takes `repeats` of the given codes, from its first on. The last cell is the row as it is."""
    for cell in range(given_count):
        points[cell] = given[cell]
    walk(
        steps, bitsets, leaves, trees, players, firsts, players, players,
        tree_count, width, outputs, cells, max(repeats, 1), given_count, codes, points, states, values, sums, changes,
    )  # fmt: skip
    set_intercepts(scales, outputs, offset_count, offsets, margins)
    for cell in range(cells):
        respond(link, scales, outputs, cells, cell, sums, changes, margins)
        for k in range(outputs):
            result[k * cells + cell] = margins[k]


@vectorized
def on_grid(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    scales: Table,
    players: Table,
    event_starts: Table,
    events: Table,
    runs: Table,
    tree_count: int,
    width: int,
    outputs: int,
    link: int,
    offset_count: int,
    cells: int,
    run_count: int,
    moments: int,
    codes: Column,
    offsets: Column,
    weights: Column,
    result: Column,
    totals: Table,
    states: Column,
    values: Column,
    sums: Column,
    changes: Column,
    margins: Column,
) -> None:
    """Total some moments of the responses at every cell or, with none, keep each row's.

    A run is three ints: each cell from the first up to the second gains the cell that lies the third before it.
    """
    walk(
        steps, bitsets, leaves, trees, players, players, event_starts, events,
        tree_count, width, outputs, cells, 0, 0, codes, codes, states, values, sums, changes,
    )  # fmt: skip
    for offset in range(0, outputs * cells, cells):
        for run in range(run_count):
            back = runs[3 * run + 2]
            for cell in range(offset + runs[3 * run], offset + runs[3 * run + 1]):
                changes[cell] += changes[cell - back]
    set_intercepts(scales, outputs, offset_count, offsets, margins)
    for cell in range(cells):
        respond(link, scales, outputs, cells, cell, sums, changes, margins)
        for k in range(outputs):
            if moments == 0:
                result[k * cells + cell] = margins[k]
            else:
                add_moments(totals, k * cells + cell, moments, margins[k], weights[0])
