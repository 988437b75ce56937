"""The public object. It chooses the device and the executor, and hands each call to its method."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.binding import Binding
from gpuxai.data.inputs import ORDERED
from gpuxai.data.segmentation import Segmentation
from gpuxai.errors import InputError
from gpuxai.execution.choice import choose_executor
from gpuxai.methods import interactions, shap
from gpuxai.methods.ale import Ale
from gpuxai.methods.ale_axes import Edges
from gpuxai.methods.arguments import one_of, values_by_feature, whole_number
from gpuxai.methods.census import Census
from gpuxai.methods.dependence import Dependence, IndividualCurves
from gpuxai.methods.dependence_counted import counted_dependence
from gpuxai.methods.friedman import HStatistic, h_statistic
from gpuxai.methods.grids import Axes
from gpuxai.methods.groups import players_of
from gpuxai.methods.impurity import ImpurityImportance, impurity_importance
from gpuxai.methods.monotonicity import Monotone, Monotonicity
from gpuxai.methods.permutation import Permutation
from gpuxai.methods.permutation_exact import ExactPermutation
from gpuxai.methods.question import Question
from gpuxai.methods.reasons import Reasons
from gpuxai.methods.result import Effects
from gpuxai.methods.segments import BySegment
from gpuxai.methods.streaming import stream
from gpuxai.methods.study import Method, Study
from gpuxai.models.generic import Setting
from gpuxai.models.load import build_model, open_model, signature_of
from gpuxai.report.hashes import Hashes, Hashing
from gpuxai.report.origin import Origin

if TYPE_CHECKING:
    from gpuxai.report.write import Review

Folder = str | os.PathLike[str]
ByFeature = Mapping[Any, Sequence[Any]]


class Explainer:
    """Explains a fitted model on every row of a table.

    Below, n is the rows, F the features, K the outputs and R the repeats. Regression and binary
    classification have one output. `by`, where a method takes it, is a column's name or values.
    The result is then a mapping from each of its labels to that segment's result.
    Input that cannot be explained raises `InputError`.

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
    keep            columns of X that are no features, such as an ID, to write beside SHAP values with `out`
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
        keep: Sequence[str] | None = None,
        allow_pickle: bool = False,
    ) -> None:
        seed = whole_number("random_state", random_state, 0)
        executor = choose_executor(X, client, one_of("device", device, ["auto", "cpu", "cuda"]))
        fitted = open_model(model, allow_pickle)
        binding = Binding(signature_of(fitted), X, executor, y=y, sample_weight=sample_weight, offset=offset, keep=keep)
        built = build_model(fitted, binding.inputs, Setting(device, class_names, binding.target_labels))
        layout, outputs, classes = binding.lay_out(built, class_names)
        special = values_by_feature("special_values", special_values, layout.features)
        special = {feature: np.unique(values) for feature, values in special.items()}
        executor.share(built.bulk)
        table, device = executor.prepare(binding.inputs.table), built.only_device or device
        ordered = frozenset(at for at, kind in enumerate(binding.inputs.kinds) if kind == ORDERED)
        self._study = Study(built, table, layout, executor, device, seed, outputs, classes, special, progress, ordered)
        if max_rows is not None:
            self._study = self._study.limited(whole_number("max_rows", max_rows, 1))
        self._binding, self._census = binding, Census(self._study)
        self._origin = Origin.of(model, fitted, X, class_names, max_rows)

    @property
    def feature_names(self) -> list[Hashable]:
        return self._study.feature_names

    @property
    def output_names(self) -> list[str]:
        return list(self._study.output_names)

    @property
    def n_rows(self) -> int:
        return self._study.table.rows

    def _explain(self, plan: Callable[[Study, Census], Method], by: Any = None, own_census: bool = False) -> Any:
        study = self._study
        if by is None:
            return study.explain([plan(study, self._census)])[0]
        return study.explain([BySegment(study, self._census, self._segmentation(by), plan, own_census)])[0]

    def _segmentation(self, by: Any) -> Segmentation:
        return self._binding.segments(by, self._study.table)

    def _background(self, rows: Any, weights: Any) -> Study | None:
        if rows is None:
            if weights is not None:
                raise InputError("background_weight needs a background.")
            return None
        table, layout, executor = self._binding.background(rows, weights, self._study.model)
        return replace(self._study, table=table, layout=layout, executor=executor)

    def _question(self, background: Any, weights: Any, groups: Any, conditional: bool, engine: str) -> Question:
        players = players_of(self._study, self._census, groups)
        return Question.of(self._study, players, self._background(background, weights), conditional, engine)

    def impurity_importance(self) -> ImpurityImportance:
        """MDI: scikit-learn's `feature_importances_`, or a booster's total gain, scaled to add up to 1."""
        return impurity_importance(self._study)

    def permutation_importance(
        self, scoring: Any = None, n_repeats: int | str = 5, groups: Any = None, *, by: Any = None
    ) -> Any:
        """The fall in a score when each column, or group of columns, is shuffled over all rows.

        `scoring` is a name, as in scikit-learn, or a function `loss(y, prediction)` of each row. The
        default is accuracy or R², and a list or a dict gives a dict. `n_repeats="exact"` gives the mean
        over all permutations. `groups` is a dict from names to features, or "auto".
        """
        players = players_of(self._study, self._census, groups)
        if isinstance(n_repeats, str) and n_repeats == "exact":
            return self._explain(
                lambda study, census: ExactPermutation(study, census, scoring, players), by, own_census=True
            )
        repeats = whole_number('n_repeats, unless "exact",', n_repeats, 1)
        return self._explain(
            lambda study, census: Permutation(study, census, scoring, repeats, players), by, own_census=True
        )

    def shap_values(
        self,
        background: Any = None,
        groups: Any = None,
        conditional: bool = False,
        engine: str = "auto",
        out: Folder | None = None,
        *,
        background_weight: Any = None,
        reasons: int | None = None,
        adverse: Hashable = None,
        summary: bool = True,
    ) -> Any:
        """SHAP values, (n, F) or (n, F, K): of the raw output for trees, and else of the response.

        For trees they are path-dependent, or with a `background` table interventional, or if
        `conditional` observational. `engine` is "auto", "gpuxai" or "xgboost". With `out`, the rows
        stream to that Parquet folder, with their `reasons` toward the `adverse` class, and the result
        is their summary, or None with `summary=False`.
        """
        if (reasons is not None and out is None) or (reasons is None and adverse is not None):
            raise InputError("reasons, adverse and out go together: the reasons are written with each row's values.")
        chosen = None if reasons is None else Reasons(self._study, reasons, adverse)
        question = self._question(background, background_weight, groups, conditional, engine)
        if out is not None:
            kind = shap.Summary if summary else shap.NoSummary
            return stream(self._study, kind(self._study, question), out, chosen, question.backgrounds)
        return self._explain(lambda study, _: shap.Values(study, question))

    def shap_summary(
        self,
        background: Any = None,
        groups: Any = None,
        conditional: bool = False,
        engine: str = "auto",
        *,
        background_weight: Any = None,
        by: Any = None,
    ) -> Any:
        """Mean |SHAP| over every row, and what the plots need, in memory that does not grow with n."""
        question = self._question(background, background_weight, groups, conditional, engine)
        return self._explain(lambda study, _: shap.Summary(study, question), by)

    def shap_interaction_values(
        self,
        background: Any = None,
        pairs: Any = None,
        engine: str = "auto",
        out: Folder | None = None,
        *,
        background_weight: Any = None,
    ) -> Any:
        """(n, F, F) or (n, F, F, K), laid out as shap's. With P pairs, (n, P) or (n, P, K)."""
        question = Question.of_pairs(self._study, pairs, self._background(background, background_weight), engine)
        if out is not None:
            return stream(self._study, interactions.Summary(self._study, question), out, None, question.backgrounds)
        return self._explain(lambda study, _: interactions.Values(study, question))

    def shap_interaction_summary(
        self, background: Any = None, pairs: Any = None, engine: str = "auto", *, background_weight: Any = None
    ) -> interactions.InteractionSummary:
        """Mean |interaction| over every row, and what the plots need, in memory that does not grow with n."""
        question = Question.of_pairs(self._study, pairs, self._background(background, background_weight), engine)
        return self._explain(lambda study, _: interactions.Summary(study, question))

    def partial_dependence(
        self,
        features: Any = None,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: ByFeature | None = None,
        response: str = "auto",
        *,
        grid: str = "uniform",
        interval: bool = True,
        by: Any = None,
    ) -> Any:
        """The mean response with a feature, or a tuple of features, set to each point of a grid.

        `features` is a list of those, or None for every feature. `response` is "auto", for
        probabilities or predictions, or "raw", for the margin. `grid="quantile"` puts the points at percentiles.
        `interval=False` leaves the 95% intervals out, which is several times faster where trees' leaves just add up.
        """
        axes = Axes(self._study, grid_resolution, percentiles, custom_values, grid)
        if not interval and by is None:
            counted = counted_dependence(self._study, self._census, features, axes, response)
            if counted is not None:
                return counted
        return self._explain(
            partial(Dependence, features=features, axes=axes, response=response, intervals=interval), by
        )

    def ice(
        self,
        features: Any = None,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: ByFeature | None = None,
        response: str = "auto",
        n_curves: int = 1000,
        centered: bool = False,
        *,
        grid: str = "uniform",
    ) -> Effects[IndividualCurves]:
        """`partial_dependence` over every row, with the curves of a seeded sample of `n_curves` rows."""
        axes = Axes(self._study, grid_resolution, percentiles, custom_values, grid)
        curves = whole_number("n_curves", n_curves, 1)
        return self._explain(
            lambda study, census: Dependence(study, census, features, axes, response, curves, centered)
        )

    def ale(
        self,
        features: Any = None,
        bins: int = 40,
        edges: ByFeature | None = None,
        response: str = "auto",
        *,
        by: Any = None,
    ) -> Any:
        """Accumulated local effects, at the edges of up to `bins` quantile bins or at a category's levels.

        For a pair of features, the second-order effect alone.
        """
        chosen = Edges(self._study, bins, edges)
        return self._explain(lambda study, census: Ale(study, census, features, chosen, response), by)

    def h_statistic(self, pairs: Any = None, *, response: str = "auto", max_rows: int = 500) -> HStatistic:
        """Friedman's H², for some pairs and for each feature with all others, on a seeded sample of `max_rows` rows."""
        return h_statistic(self._study.limited(whole_number("max_rows", max_rows, 1)), pairs, response)

    def monotonicity(
        self,
        features: Any = None,
        directions: Mapping[Any, Any] | None = None,
        grid_resolution: int = 100,
        custom_values: ByFeature | None = None,
        response: str = "auto",
    ) -> Effects[Monotonicity]:
        """The rows whose own ICE curve goes against each feature's direction, on a quantile grid over its whole range.

        `directions` maps features to "increasing" or "decreasing" or, with several outputs, to a dict of
        those by output. The others are held to the direction of their PDP.
        """
        axes = Axes(self._study, grid_resolution, (0, 1), custom_values, "quantile")
        return self._explain(lambda study, census: Monotone(study, census, features, directions, axes, response))

    def report(
        self,
        out: Folder,
        *,
        scoring: Any = None,
        n_repeats: int = 5,
        groups: Any = "auto",
        directions: Mapping[Any, Any] | None = None,
        by: Any = None,
    ) -> Path:
        """Writes `report.html`, `tables/*.csv` and `manifest.json` in the folder `out`, and returns the page's path.

        `scoring` and `groups` are as in `permutation_importance`, and `directions` as in `monotonicity`.
        """
        return self.review(out, scoring=scoring, n_repeats=n_repeats, groups=groups, directions=directions, by=by).page

    def review(
        self,
        out: Folder | None = None,
        *,
        scoring: Any = None,
        n_repeats: int = 5,
        groups: Any = "auto",
        directions: Mapping[Any, Any] | None = None,
        by: Any = None,
    ) -> "Review":
        """The report's findings and tables. With `out`, the report is written too."""
        from gpuxai.report.request import Request, named_scorers
        from gpuxai.report.write import review

        request = Request(
            origin=self._origin,
            scorers=named_scorers(scoring, self._study.model.task),
            n_repeats=whole_number("n_repeats", n_repeats, 1),
            groups=groups,
            directions=directions,
            by=by if isinstance(by, str) else None,
            segmentation=None if by is None else self._segmentation(by),
        )
        return review(self._study, request, out)

    def hashes(self) -> Hashes:
        """Those of the model and the rows that a report's manifest holds, from one read of the rows."""
        return self._explain(lambda study, _: Hashing(study, self._origin.model_sha256))
