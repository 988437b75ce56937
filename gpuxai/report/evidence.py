"""Runs the methods for a report, in as few reads of the rows as they allow."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.methods import interactions, shap
from gpuxai.methods.ale import Ale, LocalEffects
from gpuxai.methods.ale_axes import Edges
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.census import Census
from gpuxai.methods.dependence import Dependence, IndividualCurves, PartialDependence
from gpuxai.methods.game import Question
from gpuxai.methods.grids import Axes
from gpuxai.methods.impurity import ImpurityImportance, impurity_importance
from gpuxai.methods.interactions import InteractionSummary, Pair
from gpuxai.methods.permutation import Permutation, PermutationImportance
from gpuxai.methods.result import Effects, Result
from gpuxai.methods.scoring.catalog import check_scorer
from gpuxai.methods.shap import ShapSummary
from gpuxai.methods.study import Method, Study

GRID_RESOLUTION, PAIR_RESOLUTION, PERCENTILES, ALE_BINS = 100, 20, (0.05, 0.95), 40
INTERACTION_ROWS, PAIR_ROWS, PREDICT_SHAP_ROWS = 50_000, 20_000, 2000
PAIRS, MOST_PAIR_CELLS = 3, 1 << 18
CURVES, CURVE_CELLS = 60, 1 << 23


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that the page and the tables are made from. A part that was left out is None."""

    study: Study
    missing: np.ndarray
    """(F,): the rows without a value."""
    settings: dict[str, Any]
    left_out: dict[str, str]
    """Each part that is None, with the reason."""
    impurity: ImpurityImportance | None = None
    permutation: PermutationImportance | None = None
    shap: ShapSummary
    dependence: Effects[IndividualCurves]
    ale: Effects[LocalEffects]
    interactions: InteractionSummary | None = None
    pair_dependence: Effects[PartialDependence] | None = None

    @property
    def parts(self) -> dict[str, Result]:
        """The results that were computed from rows. MDI is read from the model."""
        found = {name: value for name, value in vars(self).items() if isinstance(value, Result)}
        return {name: result for name, result in found.items() if result is not self.impurity}

    @property
    def mean_abs_shap(self) -> np.ndarray:
        """(F, K)"""
        return self.shap.mean_abs.reshape(len(self.missing), -1)


def gather(study: Study, census: Census, scoring: str | None, n_repeats: int) -> Evidence:
    repeats = whole_number("n_repeats", n_repeats, 1)
    if scoring is not None:
        check_scorer(scoring, study.model.task)
    features = study.layout.features
    everything = set(range(len(features)))
    axes, edges = Axes(study, GRID_RESOLUTION, PERCENTILES, None), Edges(study, ALE_BINS, None)
    columns = census.distributions(axes.needs(everything) + edges.needs(everything))
    curves = int(np.clip(CURVE_CELLS // (study.model.outputs * len(features) * GRID_RESOLUTION), 1, CURVES))

    methods: dict[str, Method] = {"dependence": Dependence(study, census, None, axes, "auto", curves)}
    results: dict[str, Any] = {}
    left_out: dict[str, str] = {}
    if study.layout.targets:
        methods["permutation"] = Permutation(study, census, scoring, repeats)
    else:
        left_out["permutation"] = "it needs the true outcomes, and no target was given"
    methods["ale"] = Ale(study, census, None, edges, "auto")
    if study.model.engine == "predict":
        left_out |= dict.fromkeys(["impurity", "interactions"], "this model is not read as trees")
        few = study.limited(PREDICT_SHAP_ROWS)
        (results["shap"],) = few.explain([shap.Summary(few, Question.of(study))])
    else:
        methods["shap"] = shap.Summary(study, Question.of(study))
        few = study.limited(INTERACTION_ROWS)
        (summary,) = few.explain([interactions.Summary(few, Question.of_pairs(few, None))])
        pairs = _pair_dependence(study.limited(PAIR_ROWS), census, summary.strongest_pairs(PAIRS))
        results |= {"impurity": impurity_importance(study), "interactions": summary, "pair_dependence": pairs}
    results |= zip(methods, study.explain(list(methods.values())), strict=True)

    settings = {
        "scoring": results["permutation"].scoring if "permutation" in results else None,
        "n_repeats": repeats,
        "grid_resolution": GRID_RESOLUTION,
        "pair_grid_resolution": PAIR_RESOLUTION,
        "percentiles": list(PERCENTILES),
        "n_curves": curves,
        "ale_bins": ALE_BINS,
        "weighted": bool(study.layout.weights),
        "special_values": {
            str(features[at].name): features[at].labels(values).tolist() for at, values in study.special_values.items()
        },
    }
    missing = np.array([column.missing for column in columns])
    return Evidence(study=study, missing=missing, settings=settings, left_out=left_out, **results)


def _pair_dependence(study: Study, census: Census, pairs: list[Pair]) -> Effects[PartialDependence] | None:
    """The census is of every row, so these grids span what those of single features do, and cost no read."""
    axes = Axes(study, PAIR_RESOLUTION, PERCENTILES, None)

    def cells(pair: Pair) -> int:
        members = set(map(study.feature_index, pair))
        columns = census.distributions(axes.needs(members))
        return study.model.outputs * math.prod(len(axes.values(at, columns[at])) for at in members)

    # Two columns with thousands of categories each would give a map that nobody could read.
    fitting = [pair for pair in pairs if cells(pair) <= MOST_PAIR_CELLS]
    return study.explain([Dependence(study, census, fitting, axes, "auto")])[0] if fitting else None
