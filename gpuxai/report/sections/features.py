"""A panel for each feature: its PDP with ICE, its ALE, and its SHAP values."""

from collections.abc import Iterator

import numpy as np

from gpuxai.plots.effects import effect, individual_curves
from gpuxai.plots.shap import dependence
from gpuxai.plots.text import counted, level_label
from gpuxai.report.markup import Html, percents, row, tag
from gpuxai.report.pictures import figure
from gpuxai.report.sections.material import Material, Section, anchor, extent

LEAST_FEATURES, MOST_FEATURES, MOST_VIEWS = 9, 30, 90
"""A view is of one feature and one output."""


def _leading(material: Material) -> list[int]:
    return material.ranked[: int(np.clip(MOST_VIEWS // len(material.outputs), LEAST_FEATURES, MOST_FEATURES))]


def with_panels(material: Material) -> list[int]:
    """The most important features, and those that a finding leads to."""
    wanted = {*_leading(material), *(at for own in material.findings_in("features") for at in own)}
    return [at for at in material.ranked if at in wanted]


def _blocks(material: Material) -> Iterator[Html]:
    shown, leading = with_panels(material), _leading(material)
    order = f"The greatest mean |SHAP| first.{extent(len(shown), len(material.ranked), 'features')} "
    yield tag("p", order, material.files("partial_dependence", "ale", "features", "special_values"))
    yield tag(
        "div",
        tag("label", "Find a feature", for_="finder"),
        tag("input", type="search", id="finder", autocomplete="off"),
        tag("small", id="found", role="status"),
        class_="finder control",
    )
    links = (tag("a", material.name(at), href=f"#{anchor('features', at)}") for at in shown)
    yield tag("nav", *links, class_="index", aria_label="Features")
    for at in shown:
        yield _article(material, at, MOST_VIEWS // len(leading) if at in leading else 1)


def _article(material: Material, feature: int, most_outputs: int) -> Html:
    evidence, name, own = material.evidence, material.name(feature), anchor("features", feature)

    def figures(at: int) -> Iterator[Html]:
        output, curves = material.output_name(at), evidence.dependence[name]
        yield row(
            figure(individual_curves(curves, output, len(curves.rows)), "PDP and ICE"),
            figure(effect(evidence.ale[name], output), "ALE"),
            figure(dependence(evidence.shap, name, output, None), "SHAP dependence"),
        )

    findings = material.findings_in("features").get((feature,), [])
    views = material.views(own, figures, material.strongest_outputs([feature], most_outputs), findings)
    return tag("article", tag("h3", name), tag("p", _facts(material, feature), class_="facts"), views, id=own)


def _facts(material: Material, feature: int) -> str:
    evidence = material.evidence

    def rows(count: int) -> str:
        return f"{counted(count, 'row')} ({percents([count / evidence.study.table.rows])[0].content})"

    missing = f"Missing in {rows(int(evidence.missing[feature]))}." if evidence.missing[feature] else "Never missing."
    special = [
        f"Special value {level_label(own)} in {rows(count)}." for own, count in evidence.special[feature].items()
    ]
    return " ".join([f"{material.tables['features']['kind'].iloc[feature].capitalize()}.", missing, *special])


SECTION = Section(
    "features",
    "Each feature",
    "The PDP is the mean prediction with the feature set to each value and ICE is the same for single rows, ALE "
    "adds up small changes among the rows near each value, and SHAP dependence shows each row's share, with missing "
    "and special values right of the dotted line.",
    "Each plot has its own scale, so a weak feature can look dramatic, the PDP asks the model about rows that may "
    "not exist, every curve is unsure where the marks along the bottom are sparse, and none shows cause and effect.",
    _blocks,
)
