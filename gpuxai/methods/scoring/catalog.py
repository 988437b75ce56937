"""Which scorers there are, and for which models."""

from collections.abc import Callable
from typing import Any

from gpuxai.methods.arguments import one_of
from gpuxai.methods.census import Census
from gpuxai.methods.scoring import means, ranking
from gpuxai.methods.scoring.confusion import SHARES, Confusion
from gpuxai.methods.scoring.scorer import PilotRows, Scorer
from gpuxai.models.model import Model, Task

MEANS = {
    "accuracy": means.accuracy,
    "neg_log_loss": means.log_likelihood,
    "neg_brier_score": means.less_brier_score,
    "neg_mean_squared_error": means.less_squared_error,
    "neg_mean_absolute_error": means.less_absolute_error,
}
CONFUSIONS = {
    "balanced_accuracy": ("recall", "balanced"),
    **{name: (name, "binary") for name in SHARES},
    **{f"{name}_{average}": (name, average) for name in SHARES for average in ("macro", "weighted")},
}
RANKINGS = {
    "roc_auc": (ranking.auc, "binary"),
    "gini": (ranking.gini, "binary"),
    "ks": (ranking.ks, "binary"),
    "average_precision": (ranking.average_precision, "binary"),
    **{f"roc_auc_{average}": (ranking.auc, average) for average in ("ovr", "ovr_weighted", "ovo", "ovo_weighted")},
}
MICRO = [f"{name}_micro" for name in SHARES]
"""With one label a row, each of these is accuracy."""


def names_for(task: Task) -> list[str]:
    if task.kind == "regression":
        return ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"]
    if task.kind == "multilabel":
        return ["accuracy"]
    binary, chances = task.kind == "binary", task.unit == "probability"
    return [
        "accuracy",
        *(["neg_log_loss", "neg_brier_score"] if chances else []),
        *(
            name
            for name, (_, average) in RANKINGS.items()
            if (average == "binary" if binary else average != "binary" and chances)
        ),
        *(name for name, (_, average) in CONFUSIONS.items() if binary or average != "binary"),
        *MICRO,
    ]


def check_scorer(scoring: Any, task: Task) -> str:
    """Its name. None is the default, and a function is a loss for each row."""
    if callable(scoring):
        return str(getattr(scoring, "__name__", "loss"))
    names = names_for(task)
    return names[0] if scoring is None else str(one_of(f"For this {task.kind} model, scoring", scoring, names))


def make_scorer(scoring: Any, model: Model, census: Census, pilot: Callable[[str, int], PilotRows] | None) -> Scorer:
    """`pilot` takes the scorer's purpose, and how many histograms it keeps for each set of predictions.
    Scorers that add over rows need none.
    """
    task, name = model.task, check_scorer(scoring, model.task)
    if callable(scoring):
        return means.MeanMerit(means.OwnLoss(scoring), task)
    if name == "r2":
        return means.RSquared(census)
    if pilot and name in CONFUSIONS:
        return Confusion(*CONFUSIONS[name], len(task.classes), pilot("decision", 2))
    if pilot and name in RANKINGS:
        measure, average = RANKINGS[name]
        histograms = model.outputs * (model.outputs if average.startswith("ovo") else 2)
        return ranking.Ranking(measure, average, len(task.classes), pilot("ranking", histograms), bool(model.bins))
    merit = MEANS["accuracy" if name in MICRO else name]
    return means.MeanMerit(merit, task, "decision" if merit is means.accuracy else "value")


def adds_over_rows(scoring: Any, task: Task) -> bool:
    return callable(scoring) or check_scorer(scoring, task) in (*MEANS, *MICRO, "r2")
