"""The matrix of SHAP interactions, Friedman's H², and a panel for each of the strongest pairs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gpuxai.methods.interactions import InteractionSummary
from gpuxai.methods.picking import strongest
from gpuxai.plots.effects import effect
from gpuxai.plots.interactions import matrix, pair
from gpuxai.plots.text import share_shown
from gpuxai.report.evidence import PAIRS
from gpuxai.report.markup import Columns, Html, notice, numbers, row, table, tag
from gpuxai.report.pictures import figure
from gpuxai.report.sections.material import Material, Section, anchor

MATRIX_SIDE, LISTED, MOST_PAIR_OUTPUTS = 10, 10, 5
Places = tuple[int, ...]


def _blocks(material: Material) -> Iterator[Html]:
    evidence, findings = material.evidence, material.findings_in("interactions")
    summary, h = evidence.interactions, evidence.h_statistic
    yield material.left_out("interactions", "pair_dependence", "h_statistic")
    parts = {"Interaction values are": summary, "H² is": h, "The 2-way PDP is": evidence.pair_dependence}
    total = evidence.study.table.rows
    rows = (
        f"{what} of {share_shown(own.n_rows, total, 'rows') or 'every row'}. " for what, own in parts.items() if own
    )
    yield tag("p", *rows, material.files("shap_interactions", "h_statistic", "partial_dependence_pairs"))
    names = summary.strongest_pairs(PAIRS) if summary else h.pairs if h else []
    pairs = [_places(material, own) for own in names]
    if pairs:
        yield material.views("interactions", partial(_overview, material, pairs))
    elif summary:
        yield notice("No two features interact in this model's raw output.")
    for own in dict.fromkeys([*(pairs if summary else []), *findings]):
        place, outputs = anchor("interactions", *own), material.strongest_outputs(own, MOST_PAIR_OUTPUTS)
        views = material.views(place, partial(_pair, material, own), outputs, findings.get(own, []))
        yield tag("article", tag("h3", _title(material, own)), views, id=place)


def _places(material: Material, names: Any) -> Places:
    return tuple(sorted(map(material.evidence.study.feature_index, names)))


def _title(material: Material, places: Places) -> str:
    return " × ".join(str(material.name(at)) for at in places)


def _h_squared(material: Material, output: int) -> dict[Places, float]:
    if not (h := material.evidence.h_statistic):
        return {}
    values = h.pairwise.reshape(len(h.pairs), len(h.output_names))[:, output]
    return {_places(material, own): value for own, value in zip(h.pairs, values, strict=True)}


def _overview(material: Material, pairs: list[Places], output: int) -> Iterator[Html]:
    summary, h = material.evidence.interactions, material.evidence.h_statistic
    if summary:
        leading = [_places(material, own) for own in summary.strongest_pairs(LISTED, material.output_name(output))]
        pairs = list(dict.fromkeys([*leading, *pairs]))
    columns: Columns = {"Pair": [_title(material, own) for own in pairs]}
    if summary:
        yield figure(matrix(summary, material.output_name(output), MATRIX_SIDE), "The matrix", 30, "matrix")
        strengths = summary.strengths()
        columns["Mean |interaction|"] = numbers([strengths[*own, output] for own in pairs])
    overall = Html()
    if h:
        pairwise = _h_squared(material, output)
        columns["H²"] = numbers([pairwise.get(own, np.nan) for own in pairs], 2)
        values = h.overall.reshape(len(h.feature_names), -1)[:, output]
        top = strongest(values, LISTED)
        each: Columns = {"Feature": [*map(material.name, top)], "H²": numbers(values[top], 2)}
        overall = table(each, material.caption("Each feature with all others", f"{h.unit}."))
    text = "H² is computed for those that are drawn below." if h and len(h.pairs) < len(pairs) else ""
    yield row(table(columns, material.caption("The strongest pairs", text)), overall, kind="halves")


def _pair(material: Material, places: Places, output: int) -> Iterator[Html]:
    evidence, name = material.evidence, material.output_name(output)
    if evidence.h_statistic and (value := _h_squared(material, output).get(places)) is not None:
        yield tag("p", f"The {evidence.h_statistic.unit} is {numbers([value], 2)[0].content}.", class_="facts")
    figures = [_interaction(evidence.interactions, places, name)] if evidence.interactions else []
    for own, curve in (evidence.pair_dependence or {}).items():
        if _places(material, own) == places:
            figures.append(figure(effect(curve, name), "2-way PDP"))
    yield row(*figures, kind="halves")


def _interaction(summary: InteractionSummary, places: Places, output: str) -> Html:
    """One way round only: with both, a dot's height would join its row's values of the two features."""
    # Categories make a better colour than an axis.
    first, second = (summary.feature_names[at] for at in sorted(places, key=lambda at: bool(summary.levels[at])))
    return figure(pair(summary, first, second, output), "SHAP interaction")


SECTION = Section(
    "interactions",
    "Interactions",
    "Two features interact when the effect of one depends on the other: an interaction value is half of a pair's "
    "joint effect, and H² is the share of their combined effect that the two alone do not explain.",
    "Correlated features can seem to interact, H² can be large for a pair that hardly matters, and a 2-way PDP of "
    "probabilities bends even where the raw output only adds.",
    _blocks,
)
