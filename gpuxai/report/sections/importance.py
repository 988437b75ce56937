"""The measures of importance in one table, the groups, and the beeswarm."""

from collections.abc import Iterator

import numpy as np

from gpuxai.methods.permutation import PermutationImportance
from gpuxai.plots.chart import Bars, Mark, Rule
from gpuxai.plots.colors import PALE
from gpuxai.plots.importance import BAR, bar_limits, permutation_marks
from gpuxai.plots.shap import beeswarm
from gpuxai.plots.text import share_shown
from gpuxai.report import pictures
from gpuxai.report.markup import Columns, Html, Number, breakable, joined, numbers, table, tag
from gpuxai.report.sections import features
from gpuxai.report.sections.material import MOST_TABLE_ROWS, Material, Section, anchor, extent
from gpuxai.report.sections.model import worsening

MOST_SWARMS, SWARMS_IN_ALL, MOST_REPEATS, MOST_NAMED = 15, 180, 20, 10


def _blocks(material: Material) -> Iterator[Html]:
    evidence, index = material.evidence, material.evidence.study.feature_index
    named = {index(name) for own in evidence.findings for name in own.features[:MOST_NAMED]}
    shown = [at for rank, at in enumerate(material.ranked) if rank < MOST_TABLE_ROWS or at in named]
    yield material.left_out("impurity", "permutation")
    yield _table(material, shown)
    if evidence.permutations:
        tables = (_repeats(material, name, own, shown) for name, own in evidence.permutations.items())
        yield tag("details", tag("summary", "Each repeat, in numbers"), *tables)
    yield material.left_out("group_permutation", "group_shap")
    if evidence.groups:
        yield _groups(material)
    yield tag("h3", "SHAP values, row by row")
    yield tag("p", "Each dot is a row. To the right of 0, the feature's value raised that row's prediction.")
    swarms = int(np.clip(SWARMS_IN_ALL // len(material.outputs), 1, MOST_SWARMS))
    yield material.views(
        "beeswarm",
        lambda at: [
            pictures.figure(beeswarm(evidence.shap, material.output_name(at), swarms), "Beeswarm", 42, "swarms")
        ],
    )


def _heading(title: str, unit: str) -> Html:
    return joined([title, " ", tag("small", breakable(unit))])


def _table(material: Material, shown: list[int]) -> Html:
    evidence, linked = material.evidence, features.with_panels(material)
    summed = f", summed over every {material.output_kind}" * (len(evidence.study.output_names) > 1)
    columns: Columns = {
        "Feature": [
            tag("a", breakable(material.name(at)), href=f"#{anchor('features', at)}")
            if at in linked
            else material.name(at)
            for at in shown
        ],
        _heading("Mean |SHAP|", evidence.shap.unit + summed): _bars(evidence.mean_abs_shap.sum(axis=1)[shown]),
    }
    for name, result in evidence.permutations.items():
        columns[_heading("Permutation", worsening(name))] = _permutation_bars(result, shown)
    if evidence.impurity:
        columns[_heading("MDI", evidence.impurity.unit)] = _bars(evidence.impurity.importances[shown])
    text = "Under permutation, the line and the small numbers are the 95% interval, and each dot is one repeat."
    text = text * bool(evidence.permutations) + extent(len(shown), len(material.ranked), "features")
    if sample := share_shown(evidence.shap.n_rows, evidence.study.table.rows, "rows"):
        text += f" SHAP is of {sample}."
    caption = material.caption("Side by side", text, "importance", "permutation_scorers")
    return table(columns, caption, [anchor("importance", at) for at in shown], sortable=True, id="importance-table")


def _measured(number: Number, marks: list[Mark], limits: tuple[float, float], *below: Html) -> Number:
    bar = pictures.bar([*marks, Rule(0, upright=True)], limits)
    return number._replace(content=tag("div", tag("span", number.content), bar, *below, class_="measured"))


def _bars(values: np.ndarray) -> list[Number]:
    limits, zero = bar_limits(values, 0.02), np.zeros(1)
    return [_measured(own, [Bars(zero, zero, np.array([own.value]), BAR, PALE)], limits) for own in numbers(values)]


def _permutation_bars(result: PermutationImportance, shown: list[int]) -> list[Number]:
    values = np.column_stack([result.importances_mean, result.interval])[shown]
    limits, cells = bar_limits(np.append(values, result.importances[shown]), 0.03), numbers(values.ravel())
    return [
        _measured(
            mean, permutation_marks(result, np.array([at])), limits, tag("small", low.content, " to ", high.content)
        )
        for at, mean, low, high in zip(shown, cells[::3], cells[1::3], cells[2::3], strict=True)
    ]


def _repeats(material: Material, name: str, result: PermutationImportance, shown: list[int]) -> Html:
    repeats = result.importances.T[:MOST_REPEATS, shown]
    columns: Columns = {
        "Feature": [*map(material.name, shown)],
        **{at: numbers(own) for at, own in enumerate(repeats, 1)},
    }
    text = extent(len(repeats), result.importances.shape[1], "repeats")
    return table(columns, material.caption(f"The {worsening(name)}", text, "permutation_scorers"))


def _groups(material: Material) -> Html:
    evidence, frame = material.evidence, material.tables["groups"]
    columns: Columns = {
        "Group": [
            joined([breakable(name), tag("small", breakable(members))])
            for name, members in zip(frame["group"], frame["features"], strict=True)
        ],
        _heading("Association", "from 0 to 1"): numbers(frame["association"], 2),
    }
    if "mean_abs_shap" in frame:
        columns[_heading("Mean |SHAP|", "as one")] = numbers(frame["mean_abs_shap"])
        columns[_heading("Mean |SHAP|", "sum of each alone")] = numbers(frame["mean_abs_shap_apart"])
    members = [[*map(evidence.study.feature_index, own)] for own in evidence.groups.values()]
    for name in (name for name in evidence.group_permutations if name in evidence.permutations):
        alone = evidence.permutations[name].importances_mean
        cells = numbers([*evidence.group_permutations[name].importances_mean, *(alone[own].sum() for own in members)])
        columns[_heading("Shuffled as one", worsening(name))] = cells[: len(members)]
        columns[_heading("Sum of each alone", worsening(name))] = cells[len(members) :]
    text = "A group that matters more as one than its features do alone has features that stand in for each other."
    return table(columns, material.caption("Groups", text, "groups", "group_permutation_importance"), id="groups")


SECTION = Section(
    "importance",
    "Importance",
    "Mean |SHAP| is how far a feature moves predictions, permutation importance is how much worse the score gets "
    "when it is shuffled, and MDI is how much training used it.",
    "Correlated features share their importance or hide each other's, and MDI favours features with many values, "
    "even pure noise.",
    _blocks,
)
