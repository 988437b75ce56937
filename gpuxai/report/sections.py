"""The sections of the page. Each is a function from the evidence to its blocks, listed in `SECTIONS`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuxai.plots.colors import SERIES, strongest
from gpuxai.report.evidence import PAIRS, Evidence
from gpuxai.report.markup import Html, joined, table, tag
from gpuxai.report.pictures import Easel
from gpuxai.report.tables import Tables, table_path

# These bound the page's size, and the time that it takes to draw.
MOST_OUTPUTS, MOST_PAIR_OUTPUTS = 60, 5
MOST_FEATURES, MOST_FEATURE_VIEWS = 30, 72
BARS, SWARMS, MATRIX_SIDE, GRID_SIDE, MOST_TABLE_ROWS = 20, 12, 10, 4, 50
TITLES = {
    "impurity": "MDI",
    "permutation": "Permutation importance",
    "interactions": "The analysis of interactions",
}


@dataclass(frozen=True)
class Material:
    """What the sections are written from, and the blocks that they share."""

    evidence: Evidence
    tables: Tables
    versions: dict[str, str]
    easel: Easel = field(default_factory=Easel)

    def outputs(self, most: int = MOST_OUTPUTS) -> list[int]:
        """Those that are drawn: all, or those that the features move most."""
        return np.sort(strongest(self.evidence.mean_abs_shap.sum(axis=0), most)).tolist()

    def figure(self, plot: Callable[..., object], title: str, size: tuple[float, float] | None = None) -> Html:
        return tag("figure", self.easel.picture(plot, title, size))

    def by_output(self, plot: Callable[..., object], title: str, most: int = MOST_OUTPUTS, **layout: Any) -> Html:
        """A picture for each output, of which the screen shows the one that the reader picks."""
        names = self.evidence.study.output_names
        pictures = {
            at: self.easel.picture(partial(plot, output=names[at]), f"{title}, for {names[at]}", **layout)
            for at in self.outputs(most)
        }
        return joined(tag("figure", image, data_output=at) for at, image in pictures.items())

    def table(self, name: str, caption: str, frame: pd.DataFrame | None = None) -> Html:
        frame = self.tables[name] if frame is None else frame
        frame = frame.astype({column: str for column in frame if column in ("feature", "feature_2")})
        extent = f" The first {MOST_TABLE_ROWS} of {len(frame):,} rows." * (len(frame) > MOST_TABLE_ROWS)
        return table(frame.head(MOST_TABLE_ROWS), joined([caption, extent, " ", self.files(name)]))

    def files(self, *names: str) -> Html:
        return tag("span", ", ".join(table_path(name) for name in names if name in self.tables), class_="files")

    def left_out(self, *parts: str) -> Html:
        reasons = {TITLES[part]: why for part, why in self.evidence.left_out.items() if part in parts}
        return joined(tag("p", f"{title} is left out: {why}.", class_="notice") for title, why in reasons.items())


def _row(*figures: Html) -> Html:
    return tag("div", *figures, class_="figures")


def _list_size(rows: int, row_inches: float = 0.19) -> tuple[float, float]:
    return 3.2, 0.3 + row_inches * rows


def _model_and_data(material: Material) -> Iterator[Html]:
    evidence = material.evidence
    yield material.table("summary", "What was explained.")
    if evidence.study.class_names:
        explained = f" The plots are of class {evidence.study.class_names[-1]}." * (
            evidence.study.model.task.kind == "binary"
        )
        yield material.table("classes", f"The classes, in the model's order.{explained}")
    else:
        yield tag("p", f"The model predicts: {', '.join(evidence.study.output_names)}.")
    features = material.tables["features"].sort_values("missing", ascending=False, kind="stable")
    yield material.table("features", "The features, those with the most missing values first.", features)


def _importance(material: Material) -> Iterator[Html]:
    evidence, count = material.evidence, len(material.evidence.missing)
    yield material.left_out("impurity", "permutation")
    plots: dict[str, Callable[..., object]] = {"Mean |SHAP|": evidence.shap.plot_importance}
    for part, result in (("permutation", evidence.permutation), ("impurity", evidence.impurity)):
        if result:
            plots[TITLES[part]] = result.plot
    size = _list_size(min(count, BARS))
    yield _row(
        *(
            tag(
                "figure",
                tag("figcaption", title),
                material.easel.picture(partial(plot, max_features=BARS), title, size),
            )
            for title, plot in plots.items()
        )
    )
    yield material.table(
        "importance", f"Side by side. Mean |SHAP| is of {evidence.shap.n_rows:,} rows, summed over outputs."
    )
    if evidence.permutation:
        repeats = material.tables["permutation_importance"].sort_values("mean", ascending=False, kind="stable")
        caption = f"The {evidence.permutation.unit} in each shuffle. Low and high bound the mean's 95% interval."
        yield material.table("permutation_importance", caption, repeats)
    yield tag("h3", "SHAP values, row by row")
    yield tag("p", "Each dot is a row. To the right of 0, the feature's value raised that row's prediction.")
    swarm, height = partial(evidence.shap.plot_beeswarm, max_features=SWARMS), _list_size(min(count, SWARMS), 0.28)[1]
    yield _row(material.by_output(swarm, "SHAP beeswarm", size=(5.2, height)))


def _each_feature(material: Material) -> Iterator[Html]:
    evidence, names = material.evidence, material.evidence.study.feature_names
    outputs = len(material.outputs())
    top = strongest(evidence.mean_abs_shap.sum(axis=1), min(MOST_FEATURES, MOST_FEATURE_VIEWS // outputs)).tolist()
    extent = f"The {len(top)} most important of {len(names):,} features" if len(top) < len(names) else "Every feature"
    tables = "The tables hold all, with each 95% interval as low and high: "
    yield tag("p", f"{extent}, by mean |SHAP|. {tables}", material.files("partial_dependence", "ale"))
    yield tag("nav", *(tag("a", names[at], href=f"#feature-{at}") for at in top), aria_label="Features")
    # One picture holds every output, for as long as each has a colour of its own.
    draw_ale = material.figure if outputs <= len(SERIES) else material.by_output
    for at in top:
        name = names[at]
        figures = [
            material.by_output(evidence.dependence[name].plot, f"PDP and ICE of {name}"),
            draw_ale(evidence.ale[name].plot, f"ALE of {name}"),
            material.by_output(partial(evidence.shap.plot_dependence, name), f"SHAP dependence of {name}"),
        ]
        yield tag("article", tag("h3", name), _row(*figures), id=f"feature-{at}")


def _interactions(material: Material) -> Iterator[Html]:
    evidence, names = material.evidence, material.evidence.study.output_names
    yield material.left_out("interactions")
    if (summary := evidence.interactions) is None:
        return
    rows, count = evidence.study.table.rows, len(summary.feature_names)
    yield tag(
        "p", f"Interaction values are of {summary.n_rows:,} of the {rows:,} rows. ", material.files("shap_interactions")
    )
    if not (pairs := summary.strongest_pairs(PAIRS)):
        yield tag("p", "No two features interact in this model's raw output.", class_="notice")
        return
    side = min(count, MATRIX_SIDE)
    matrix = partial(summary.plot, max_features=side)
    yield _row(material.figure(matrix, "The matrix of interactions", (0.8 + 0.36 * side, 0.8 + 0.24 * side)))
    yield material.table("strongest_pairs", "The strongest pairs, by mean |interaction value| summed over outputs.")
    if len(names) > MOST_PAIR_OUTPUTS:
        drawn = ", ".join(names[at] for at in material.outputs(MOST_PAIR_OUTPUTS))
        yield tag(
            "p", f"The plots below are drawn for these outputs alone: {drawn}. The tables hold all.", class_="notice"
        )
    by_output = partial(material.by_output, most=MOST_PAIR_OUTPUTS)
    side = min(count, GRID_SIDE)
    grid = partial(summary.plot_grid, max_features=side)
    yield _row(by_output(grid, "Beeswarms of interactions", size=(1.25, 0.5 * side), columns=side))
    for pair in pairs:
        title = f"{pair[0]} and {pair[1]}"
        # Categories make a better colour than an axis.
        ordered = sorted(pair, key=lambda name: bool(summary.levels[summary.feature_index(name)]))
        figures = [by_output(partial(summary.plot_pair, *ordered), f"Interaction of {title}")]
        note = Html()
        if (maps := evidence.pair_dependence) and pair in maps:
            figures.append(by_output(maps[pair].plot, f"2-way PDP of {title}", size=(2.6, 2.4)))
            note = tag("p", f"The 2-way PDP is of {maps.n_rows:,} rows. ", material.files("partial_dependence_pairs"))
        yield tag("article", tag("h3", title), _row(*figures), note)


def _how_made(material: Material) -> Iterator[Html]:
    evidence = material.evidence
    yield material.table("parts", "The rows that each part used.")
    for caption, facts in (
        ("setting", {"seed": evidence.study.seed, **evidence.settings}),
        ("library", material.versions),
    ):
        frame = pd.DataFrame(
            {caption: list(facts), "value": ["none" if value in (None, {}) else str(value) for value in facts.values()]}
        )
        yield table(frame, tag("span", "manifest.json", class_="files"))


class Section(NamedTuple):
    anchor: str
    title: str
    reading: str
    caution: str
    blocks: Callable[[Material], Iterator[Html]]


SECTIONS = [
    Section(
        "model",
        "The model and the data",
        "Everything below describes this model on these rows, and the baseline is its score on them.",
        "Rows that the model was trained on flatter its score, and classes in the wrong order mislabel every plot.",
        _model_and_data,
    ),
    Section(
        "importance",
        "Importance",
        "Mean |SHAP| is how far a feature moves predictions, permutation importance is how much the score needs it, "
        "and MDI is how much training used it.",
        "Correlated features share their importance or hide each other's, and MDI favours features with many values, "
        "even pure noise.",
        _importance,
    ),
    Section(
        "features",
        "Each feature",
        "The PDP is the mean prediction with the feature set to each value and ICE is the same for single rows, ALE "
        "adds up small changes among rows near each value or between similar categories, and SHAP dependence shows "
        "each row's share.",
        "The PDP asks the model about rows that may not exist, every curve is unsure where the marks along the bottom "
        "are sparse, the intervals cover the sampling of rows but not the training of the model, and none shows "
        "cause and effect.",
        _each_feature,
    ),
    Section(
        "interactions",
        "Interactions",
        "Two features interact when the effect of one depends on the other, and each value here is half of a pair's "
        "joint effect.",
        "Correlated features can seem to interact, and a 2-way PDP of probabilities bends even where the raw output "
        "only adds.",
        _interactions,
    ),
    Section(
        "provenance",
        "How it was made",
        "The same model, rows, seed and settings give the same tables.",
        "A part that used a sample of the rows will change a little with another seed.",
        _how_made,
    ),
]
