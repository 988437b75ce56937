"""The public object. It chooses the device and the executor, and hands each call to its method."""

import os
import sys
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuxai.binding import Binding
from gpuxai.data.sources import is_dask
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Executor
from gpuxai.execution.threads import Threads
from gpuxai.kernels.choice import choose_device
from gpuxai.methods import interactions, shap
from gpuxai.methods.ale import Ale, Edges, LocalEffects
from gpuxai.methods.arguments import one_of, values_by_feature, whole_number
from gpuxai.methods.census import Census
from gpuxai.methods.dependence import Axes, Dependence, IndividualCurves, PartialDependence
from gpuxai.methods.impurity import ImpurityImportance, impurity_importance
from gpuxai.methods.permutation import Permutation
from gpuxai.methods.result import Effects
from gpuxai.methods.streaming import stream
from gpuxai.methods.study import Method, Study
from gpuxai.models.generic import Setting
from gpuxai.models.load import build_model, open_model, signature_of

ByFeature = Mapping[Any, Sequence[Any]]


class Explainer:
    """Explains a fitted model on every row of a table.

    Below, n is the rows, F the features, K the outputs and R the repeats. Regression and binary
    classification have one output. Input that cannot be explained raises `InputError`.

    model           a fitted model or Pipeline, the path of a model file, or a function of the rows
    X               an array, a data frame, a Dask collection, or Parquet or CSV files
    y               the true outcomes, as values or as the name of a column of X
    sample_weight   the same for weights, which enter every average and score, but not grids or shuffles
    device          "auto", "cpu" or "cuda", decided where the work runs
    client          a `distributed.Client`; by default the active one for a Dask collection, else threads
    random_state    seeds the shuffles and the rows chosen for plots
    class_names     the labels of a model that was trained on codes, in the order of the codes
    special_values  sentinels by feature, kept off grids and reported as points of their own
    max_rows        explain a seeded uniform sample of this many rows
    progress        whether to show a bar; by default for long work in a terminal or a notebook
    offset          each row's `base_margin` or `init_score`, as values or names of columns, one for each output
    allow_pickle    consent to load a pickled model file, which runs its code
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        device: str = "auto",
        client: Any = None,
        random_state: int = 0,
        class_names: Sequence[Any] | None = None,
        special_values: ByFeature | None = None,
        max_rows: int | None = None,
        progress: bool | None = None,
        offset: Any = None,
        allow_pickle: bool = False,
    ) -> None:
        seed = whole_number("random_state", random_state, 0)
        executor = _executor(X, client, one_of("device", device, ["auto", "cpu", "cuda"]))
        fitted = open_model(model, allow_pickle)
        binding = Binding(signature_of(fitted), X, executor, y=y, sample_weight=sample_weight, offset=offset)
        built = build_model(fitted, binding.inputs, Setting(device, class_names, binding.target_labels))
        layout, outputs, classes = binding.lay_out(built, class_names)
        special = values_by_feature("special_values", special_values, layout.features)
        special = {feature: np.unique(values) for feature, values in special.items()}
        table, device = executor.prepare(binding.inputs.table), built.only_device or device
        self._study = Study(built, table, layout, executor, device, seed, outputs, classes, special, progress)
        if max_rows is not None:
            self._study = self._study.limited(whole_number("max_rows", max_rows, 1))
        self._census = Census(self._study)

    @property
    def feature_names(self) -> list[Hashable]:
        return self._study.feature_names

    @property
    def output_names(self) -> list[str]:
        return list(self._study.output_names)

    @property
    def n_rows(self) -> int:
        return self._study.table.rows

    def _explain(self, method: Method) -> Any:
        return self._study.explain([method])[0]

    def impurity_importance(self) -> ImpurityImportance:
        """MDI: scikit-learn's `feature_importances_`, or a booster's total gain, scaled to add up to 1."""
        return impurity_importance(self._study)

    def permutation_importance(self, scoring: str | Sequence[str] | None = None, n_repeats: int = 5) -> Any:
        """The fall in a score when each column is shuffled over all rows: a `PermutationImportance`.

        Scorers go by scikit-learn's names. The default is accuracy or R², and a list gives a dict.
        """
        return self._explain(Permutation(self._study, self._census, scoring, n_repeats))

    def shap_values(self, *, engine: str = "auto", out: str | os.PathLike[str] | None = None) -> Any:
        """Path-dependent SHAP values of the raw output, (n, F) or (n, F, K).

        `engine` is "auto" or "gpuxai" for our kernels, or "xgboost" for XGBoost's own TreeSHAP.
        With `out`, the rows stream to that Parquet folder, and the result is their summary.
        """
        if out is not None:
            return stream(self._study, shap.Summary(self._study, engine), Path(out))
        return self._explain(shap.Values(self._study, engine))

    def shap_summary(self, *, engine: str = "auto") -> shap.ShapSummary:
        """Mean |SHAP| over every row, and what the plots need, in memory that does not grow with n."""
        return self._explain(shap.Summary(self._study, engine))

    def shap_interaction_values(
        self,
        *,
        pairs: Sequence[interactions.Pair] | None = None,
        engine: str = "auto",
        out: str | os.PathLike[str] | None = None,
    ) -> Any:
        """(n, F, F) or (n, F, F, K), laid out as shap's. With P pairs, (n, P) or (n, P, K)."""
        if out is not None:
            return stream(self._study, interactions.Summary(self._study, pairs, engine), Path(out))
        return self._explain(interactions.Values(self._study, pairs, engine))

    def shap_interaction_summary(
        self, *, pairs: Sequence[interactions.Pair] | None = None, engine: str = "auto"
    ) -> interactions.InteractionSummary:
        """Mean |interaction| over every row, and what the plots need, in memory that does not grow with n."""
        return self._explain(interactions.Summary(self._study, pairs, engine))

    def partial_dependence(
        self,
        features: Any = None,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: ByFeature | None = None,
        response: str = "auto",
    ) -> Effects[PartialDependence]:
        """The mean response with a feature, or a tuple of features, set to each point of a grid.

        `features` is a list of those, or None for every feature. `response` is "auto", for
        probabilities or predictions, or "raw", for the margin.
        """
        axes = Axes(self._study, grid_resolution, percentiles, custom_values)
        return self._explain(Dependence(self._study, self._census, features, axes, response))

    def ice(
        self,
        features: Any = None,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: ByFeature | None = None,
        response: str = "auto",
        n_curves: int = 1000,
        centered: bool = False,
    ) -> Effects[IndividualCurves]:
        """`partial_dependence` over every row, with the curves of a seeded sample of `n_curves` rows."""
        axes = Axes(self._study, grid_resolution, percentiles, custom_values)
        curves = whole_number("n_curves", n_curves, 1)
        return self._explain(Dependence(self._study, self._census, features, axes, response, curves, centered))

    def ale(
        self, features: Any = None, bins: int = 40, edges: ByFeature | None = None, response: str = "auto"
    ) -> Effects[LocalEffects]:
        """Accumulated local effects of numeric features, at the edges of up to `bins` quantile bins."""
        return self._explain(Ale(self._study, self._census, features, Edges(self._study, bins, edges), response))

    def report(self, out: str | os.PathLike[str], *, scoring: str | None = None, n_repeats: int = 5) -> Path:
        """Writes `report.html`, `tables/*.csv` and `manifest.json` in the folder `out`, and returns the page's path."""
        from gpuxai.report.write import write_report

        return write_report(self._study, self._census, Path(out), scoring, n_repeats)


def _executor(X: Any, client: Any, device: str) -> Executor:
    distributed = sys.modules.get("distributed")
    if client is not None and not (distributed and isinstance(client, distributed.Client)):
        raise InputError(f"client must be a distributed.Client, not a {type(client).__name__}.")
    if client is None and distributed and is_dask(X):
        try:
            client = distributed.default_client()
        except ValueError:
            client = None
    if client is None:
        choose_device(device)
    if client is None and not is_dask(X):
        return Threads()
    from gpuxai.execution.dask import Dask

    return Dask(client)
