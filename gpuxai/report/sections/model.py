"""The rows, the classes, the missing values and the model's scores."""

from collections.abc import Iterator

import pandas as pd

from gpuxai.report.markup import Columns, Html, Number, counts, numbers, percents, row, table, tag
from gpuxai.report.sections.material import MOST_TABLE_ROWS, Material, Section, extent

METRICS = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "ROC AUC, macro",
    "ks": "KS",
    "f1_macro": "F1, macro",
    "brier_score": "Brier score",
}
MEANS = {"prediction_mean": "Mean prediction", "outcome_mean": "Mean outcome"}


def metric_title(name: str) -> str:
    return METRICS.get(name, name.replace("_", " ").capitalize())


def worsening(scorer: str) -> str:
    """A drop in a negated loss is a rise in the loss."""
    metric = scorer.removeprefix("neg_")
    return f"{'drop' if metric == scorer else 'rise'} in {METRICS.get(metric, metric.replace('_', ' '))}"


def means(frame: pd.DataFrame) -> dict[str, list[Number]]:
    return {title: numbers(frame[column]) for column, title in MEANS.items() if column in frame}


def _blocks(material: Material) -> Iterator[Html]:
    study, metrics = material.evidence.study, material.evidence.performance.metrics
    facts: dict[str, object] = {"Rows": f"{study.table.rows:,}", "Features": f"{len(study.feature_names):,}"}
    facts |= {metric_title(name): numbers([value])[0].content for name, value in metrics.items()}
    yield tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in facts.items()), class_="tiles")
    weighted = "Scores, shares of classes and averages are weighted. " * bool(study.layout.weights)
    yield tag("p", weighted, material.files("summary", "performance"), class_="facts")
    yield material.left_out("performance")
    yield row(tag("div", _classes(material), _outputs(material)), _features(material), kind="halves")


def _classes(material: Material) -> Html:
    if (every := material.tables.get("classes")) is None:
        return Html()
    study, frame = material.evidence.study, every.head(MOST_TABLE_ROWS)
    columns: Columns = {"Class": frame["class"].tolist()}
    if "rows" in frame:
        columns |= {"Rows": counts(frame["rows"]), "Share": percents(frame["share"])}
    text = "In the model's order." + f" The plots are of the class {study.output_names[0]}." * (
        study.model.task.kind == "binary"
    )
    return table(columns, material.caption("Classes", text + extent(len(frame), len(every), "classes"), "classes"))


def _outputs(material: Material) -> Html:
    frame = material.tables["outputs"].iloc[material.outputs]
    columns = {
        material.output_kind.capitalize(): frame["output"].tolist(),
        **means(frame),
        "Spread of predictions": numbers(frame["prediction_std"]),
    }
    return table(columns, material.caption("Predictions", "The spread is a standard deviation.", "outputs"))


def _features(material: Material) -> Html:
    every = material.tables["features"]
    gaps = every[(every["missing"] > 0) | (every["special"] > 0)]
    if not len(gaps):
        return tag("p", material.caption("Missing values", "No feature has any.", "features"), class_="table")
    frame = gaps.sort_values(["missing", "special"], ascending=False, kind="stable").head(MOST_TABLE_ROWS)
    columns: Columns = {
        "Feature": frame["feature"].tolist(),
        "Missing": counts(frame["missing"]),
        "Share": percents(frame["missing_share"]),
    }
    if frame["special"].any():
        columns["Special values"] = counts(frame["special"])
    text = "The other features have none." * (len(gaps) < len(every)) + extent(len(frame), len(gaps), "with some")
    return table(columns, material.caption("Missing values", text, "features"))


SECTION = Section(
    "model",
    "The model and the data",
    "Everything on this page describes this model on these rows, and the scores say how well it predicts them.",
    "Rows that the model was trained on flatter its scores, and classes in the wrong order mislabel every plot.",
    _blocks,
)
