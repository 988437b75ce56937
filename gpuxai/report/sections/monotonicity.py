"""The rows whose own curves go against each feature's direction."""

from collections.abc import Iterator
from functools import partial

from gpuxai.methods.monotonicity import Monotonicity
from gpuxai.plots.effects import individual_curves
from gpuxai.plots.monotonicity import breaks, direction_of, sizes
from gpuxai.report.markup import Columns, Html, notice, numbers, percents, row, table, tag
from gpuxai.report.pictures import figure
from gpuxai.report.sections.material import Material, Section, anchor, extent

MOST_LISTED, UNSTATED_PLOTS, MOST_STATED_OUTPUTS, MOST_WITH_CURVES = 30, 3, 3, 12


def _blocks(material: Material) -> Iterator[Html]:
    yield material.left_out("monotonicity")
    if (results := material.evidence.monotonicity) is None:
        return
    # By name alone: the result would take a number that is no name for a position.
    named = dict(results)
    checked = {at: named[material.name(at)] for at in material.ranked if material.name(at) in named}
    if not checked:
        yield notice("No feature has an order to keep.")
        return
    stated = [at for at, own in checked.items() if own.stated.any()]
    if not stated:
        yield notice("No direction was stated, so each feature is held to that of its own PDP.")
    listed = [checked[at] for at in dict.fromkeys([*stated, *checked])][:MOST_LISTED]
    yield material.views(
        "monotonicity", partial(_overview, material, listed, len(checked), [] if stated else listed[:UNSTATED_PLOTS])
    )
    findings = material.findings_in("monotonicity")
    for rank, at in enumerate(dict.fromkeys([*(own for (own,) in findings), *stated[:MOST_LISTED]])):
        place, outputs = anchor("monotonicity", at), [own for own in material.outputs if checked[at].stated[own]]
        figures = partial(_figures, material, checked[at], rank < MOST_WITH_CURVES)
        views = material.views(place, figures, outputs[:MOST_STATED_OUTPUTS], findings.get((at,), []))
        yield tag("article", tag("h3", material.name(at)), views, id=place)


def _overview(
    material: Material, listed: list[Monotonicity], total: int, plotted: list[Monotonicity], output: int
) -> Iterator[Html]:
    columns: Columns = {
        "Feature": [own.feature_names[0] for own in listed],
        "Direction": [direction_of(own, output) for own in listed],
        "Rows with a break": percents([own.share[output] for own in listed]),
        "Largest break": numbers([own.largest[output] for own in listed], 2),
    }
    text = f"The largest is a change in the {listed[0].unit}.{extent(len(listed), total, 'ordered features')}"
    yield table(columns, material.caption("Breaks", text, "monotonicity", "monotonicity_steps"))
    yield row(*(figure(breaks(own, material.output_name(output)), str(own.feature_names[0])) for own in plotted))


def _figures(material: Material, result: Monotonicity, with_curves: bool, output: int) -> Iterator[Html]:
    name, curves = material.output_name(output), material.evidence.dependence[result.feature_names[0]]
    beside = figure(individual_curves(curves, name, len(curves.rows)), "PDP and ICE") if with_curves else ""
    yield row(figure(breaks(result, name), "Where rows break it"), figure(sizes(result, name), "By how much"), beside)


SECTION = Section(
    "monotonicity",
    "Monotonicity",
    "Each row's feature is raised step by step over its whole range, and a break is a step at which that row's "
    "prediction goes against the feature's direction.",
    "Trees without a constraint have tiny breaks in nearly every row, so read the size with the share, and a "
    "direction taken from the PDP may not be the one that policy expects.",
    _blocks,
)
