"""The sweep: a row's output at any value of any feature, from one walk of each tree.

Let G be what the row itself would get from a subtree. Give one feature the value v and follow the
new path: G changes only at splits on that feature where v goes the other way than the row, and by
the gap between the two children's G. So

    output(v) − output = Σ over the feature's splits that v and the row's other features reach
                           of G(the child that v takes) − G(the child that the row takes)

`walk.py` lists those splits. `at_points` adds their *changes* to values that differ from row to row.
`on_grid` adds them to the first differences of a grid that all rows share, and then takes running sums.

Sums are fixed point, or float64. A feature that the model never uses changes nothing, exactly.
"""

from gpuxai.kernels.lanes import Column, Lanes, Table, vectorized, where
from gpuxai.kernels.links import apply_link
from gpuxai.kernels.moments import add_moments
from gpuxai.kernels.points import POINT_ROLES, add_at_points, set_points
from gpuxai.kernels.splits import copy_codes, goes_left_at
from gpuxai.kernels.steps import STEP
from gpuxai.kernels.walk import ENTRY, LISTED_STEP, OWN_ROLES, listed_gap, start_walks, walk

UNIT, SLOPE, INTERCEPTS = range(3)
"""The `scales`: the sums' unit, 1, and each output's intercept, all multiplied by the link's slope."""

GRID_ROLES = OWN_ROLES + 2
FIRST_EVENT, EVENT_STOP = range(OWN_ROLES, GRID_ROLES)
EVENT = 3
CELL, OF_GAP, OF_OWN = range(EVENT)
"""An event's ints: a cell of the grid's differences, the multiple of the split's gap that it gains, and the multiple
that it loses again in the rows that go left themselves.
"""


@vectorized
def add_events(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    roles: Table,
    events: Table,
    entry: int,
    width: int,
    first_cell: int,
    cells: int,
    codes: Column,
    notes: Table,
    gaps: Column,
    changes: Column,
) -> None:
    step = notes[entry * ENTRY + LISTED_STEP]
    for k in range(width):
        left = goes_left_at(steps, step * STEP, bitsets, codes)
        gap = listed_gap(steps, leaves, width, k, entry, notes, gaps)
        own = where(left, gap, 0)
        for event in range(roles[step * GRID_ROLES + FIRST_EVENT], roles[step * GRID_ROLES + EVENT_STOP], EVENT):
            change = gap * events[event + OF_GAP] - own * events[event + OF_OWN]
            changes[first_cell + k * cells + events[event + CELL]] += change


@vectorized
def sweep(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    roles: Table,
    events: Table,
    tree_count: int,
    width: int,
    outputs: int,
    cells: int,
    repeats: int,
    spare: int,
    codes: Column,
    points: Column,
    notes: Table,
    values: Column,
    gaps: Column,
    sums: Column,
    changes: Column,
) -> None:
    """Fill the outputs' `sums` of leaves, and `cells` of changes for each: by events if `repeats` is 0."""
    start_walks(width, notes, values, gaps)
    stride = POINT_ROLES if repeats > 0 else GRID_ROLES
    tree = 0
    for output in range(0, outputs, width):
        for k in range(width):
            sums[output + k] = 0
        for cell in range(output * cells, (output + width) * cells):
            changes[cell] = 0
        while tree < 3 * tree_count and trees[tree + 2] == output:
            step = trees[tree]
            stop = trees[tree + 1]
            while step < stop:
                count = walk(steps, bitsets, leaves, roles, stride, step, stop, width, codes, notes, values, gaps)
                step = notes[count * ENTRY + LISTED_STEP]
                for entry in range(count):
                    if repeats > 0:
                        add_at_points(
                            steps, bitsets, leaves, roles, entry, width, output * cells, cells, repeats, spare,
                            codes, points, notes, gaps, changes,
                        )  # fmt: skip
                    else:
                        add_events(
                            steps, bitsets, leaves, roles, events, entry, width, output * cells, cells,
                            codes, notes, gaps, changes,
                        )  # fmt: skip
            for k in range(width):
                sums[output + k] += values[width + k]
            tree += 3


@vectorized
def set_intercepts(scales: Table, outputs: int, offset_count: int, offsets: Column, intercepts: Column) -> None:
    """After them comes the unit of the sums."""
    for k in range(outputs):
        intercepts[k] = scales[INTERCEPTS + k]
    for k in range(offset_count):
        intercepts[k] += offsets[k] * scales[SLOPE]
    intercepts[outputs] = scales[UNIT]


@vectorized
def respond(
    link: int,
    outputs: int,
    cells: int,
    cell: int | Lanes,
    first: int,
    sums: Column,
    changes: Column,
    intercepts: Column,
    responses: Column,
) -> None:
    """Fill the responses from `first` on, one for each output, with those at a cell."""
    for k in range(outputs):
        responses[first + k] = (sums[k] + changes[k * cells + cell]) * intercepts[outputs] + intercepts[k]
    apply_link(link, first, first + outputs, responses)


@vectorized
def at_points(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    scales: Table,
    roles: Table,
    members: Table,
    tree_count: int,
    features: int,
    width: int,
    outputs: int,
    link: int,
    offset_count: int,
    cells: int,
    repeats: int,
    member_count: int,
    given_codes: Column,
    offsets: Column,
    given: Column,
    result: Column,
    points: Column,
    codes: Column,
    notes: Table,
    values: Column,
    gaps: Column,
    sums: Column,
    changes: Column,
    intercepts: Column,
    responses: Column,
) -> None:
    """Each member takes `repeats` of the given codes. The last cell is the row as it is."""
    copy_codes(features, given_codes, codes)
    set_points(members, member_count, repeats, codes, given, points, notes)
    sweep(
        steps, bitsets, leaves, trees, roles, roles, tree_count, width, outputs, cells, max(repeats, 1),
        member_count * repeats, codes, points, notes, values, gaps, sums, changes,
    )  # fmt: skip
    set_intercepts(scales, outputs, offset_count, offsets, intercepts)
    for cell in range(cells):
        respond(link, outputs, cells, cell, 0, sums, changes, intercepts, responses)
        for k in range(outputs):
            result[k * cells + cell] = responses[k]


@vectorized
def on_grid(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    scales: Table,
    roles: Table,
    events: Table,
    runs: Table,
    tree_count: int,
    features: int,
    width: int,
    outputs: int,
    link: int,
    offset_count: int,
    cells: int,
    run_count: int,
    moments: int,
    given_codes: Column,
    offsets: Column,
    weights: Column,
    result: Column,
    totals: Table,
    codes: Column,
    notes: Table,
    values: Column,
    gaps: Column,
    sums: Column,
    changes: Column,
    intercepts: Column,
    responses: Column,
) -> None:
    """Total some moments of the responses at every cell or, with none, keep each row's.

    A run is three ints: each cell from the first up to the second gains the cell that lies the third before it.
    """
    copy_codes(features, given_codes, codes)
    sweep(
        steps, bitsets, leaves, trees, roles, events, tree_count, width, outputs, cells, 0, 0,
        codes, codes, notes, values, gaps, sums, changes,
    )  # fmt: skip
    for offset in range(0, outputs * cells, cells):
        for run in range(run_count):
            back = runs[3 * run + 2]
            for cell in range(offset + runs[3 * run], offset + runs[3 * run + 1]):
                changes[cell] += changes[cell - back]
    set_intercepts(scales, outputs, offset_count, offsets, intercepts)
    for cell in range(cells):
        respond(link, outputs, cells, cell, 0, sums, changes, intercepts, responses)
        for k in range(outputs):
            if moments == 0:
                result[k * cells + cell] = responses[k]
            else:
                add_moments(totals, k * cells + cell, moments, responses[k], weights[0])
