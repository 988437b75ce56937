"""Runs the methods for a report. All that uses every row shares one read of them."""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpuxai.data.table import Table
from gpuxai.errors import InputError
from gpuxai.methods import interactions, shap
from gpuxai.methods.ale import Ale
from gpuxai.methods.ale_axes import Edges
from gpuxai.methods.census import SAMPLE_ROWS, Census
from gpuxai.methods.dependence import Dependence
from gpuxai.methods.friedman import h_statistic
from gpuxai.methods.grids import Axes
from gpuxai.methods.groups import Players, associated, associations, players_of
from gpuxai.methods.impurity import impurity_importance
from gpuxai.methods.interactions import Pair
from gpuxai.methods.monotonicity import Monotone
from gpuxai.methods.permutation import Permutation, PermutationImportance
from gpuxai.methods.question import Question
from gpuxai.methods.result import Result
from gpuxai.methods.segments import BySegment
from gpuxai.methods.study import Method, Study
from gpuxai.report.attempts import Attempt, EachScorer, LeftOut, reason_of
from gpuxai.report.evidence import PAIRS, Evidence
from gpuxai.report.hashes import Hashing
from gpuxai.report.performance import Scores, pilot_of, pilot_rows
from gpuxai.report.request import Request
from gpuxai.report.segments import LEAST_ROWS, Together, shown_segments

GRID_RESOLUTION, PAIR_RESOLUTION, PERCENTILES, ALE_BINS = 100, 20, (0.05, 0.95), 40
INTERACTION_ROWS, PAIR_ROWS, PREDICT_SHAP_ROWS, H_ROWS = 50_000, 20_000, 2000, 300
MOST_PAIR_CELLS = 1 << 18
CURVES, CURVE_CELLS = 60, 1 << 23
HELD_CELLS = 1 << 24
NO_TARGET, NO_TREES = "it needs the true outcomes, and no target was given", "this model is not read as trees"


def gather(study: Study, request: Request) -> Evidence:
    started = time.perf_counter()
    # With samples and a census of its own, its numbers do not depend on what the Explainer was asked before.
    study = replace(study, table=Table(study.table.parts))
    plan = _Plan(study, Census(study), request)
    planned = time.perf_counter()
    results = dict(zip(plan.methods, study.explain(list(plan.methods.values())), strict=True))
    explained = time.perf_counter()
    results |= plan.sampled()
    seconds = {
        "planning": planned - started,
        "every_row": explained - planned,
        "samples": time.perf_counter() - explained,
    }

    left_out = dict(plan.left_out)
    for name in ("permutation", "group_permutation"):
        if isinstance(scored := results.get(name), dict):
            defined = {key: scored[key] for key in request.scorers if not isinstance(scored[key], LeftOut)}
            results[f"{name}s"], results[name] = defined, next(iter((defined or scored).values()))
            if defined and name == "permutation":
                left_out |= {f"{name} by {key}": scored[key].reason for key in request.scorers if key not in defined}
    left_out |= {name: own.reason for name, own in results.items() if isinstance(own, LeftOut)}
    left_out |= {f"performance by {name}": why for name, why in results["performance"].undefined.items()}
    results = {name: own for name, own in results.items() if not isinstance(own, LeftOut)}
    if "segments" in results:
        results["segments"], reasons = shown_segments(results["segments"], results["performance"])
        left_out |= reasons

    features = study.layout.features
    return Evidence(
        study=study,
        request=request,
        settings=plan.settings(results.get("permutation")),
        seconds={name: round(own, 3) for name, own in seconds.items()},
        left_out=left_out,
        missing=np.array([column.missing for column in plan.columns]),
        special=[
            dict(zip(own.labels(np.array(list(column.special))).tolist(), column.special.values(), strict=True))
            for own, column in zip(features, plan.columns, strict=True)
        ],
        groups=plan.players.groups,
        ungrouped=plan.ungrouped(),
        association={name: plan.association(own) for name, own in plan.players.groups.items()},
        **results,
    )


def _h_squared(study: Study, pairs: list[Pair] | None) -> Result:
    """Of the raw output where there is one, since probabilities bend even where the model only adds."""
    for response in ("raw", "auto"):
        try:
            return h_statistic(study, pairs, response)
        except InputError as error:
            reason = reason_of(error)
    return LeftOut(reason=reason, **study.about("", "", []))


class _Plan:
    """The methods of the main pass, and then the parts that use a sample."""

    def __init__(self, study: Study, census: Census, request: Request) -> None:
        self._study, self._census, self._request = study, census, request
        self._trees = study.model.engine != "predict"
        self.left_out: dict[str, str] = {}
        self._pilot_rows = pilot_rows(study, len(request.segmentation.labels) if request.segmentation else 1)
        self._hold_samples()
        census.count_all()
        self.players = players_of(study, census, request.groups)
        count, directions = len(study.feature_names), request.directions
        self._axes, edges = Axes(study, GRID_RESOLUTION, PERCENTILES, None), Edges(study, ALE_BINS, None)
        ranks, everything = Axes(study, GRID_RESOLUTION, (0, 1), None, "quantile"), set(range(count))
        self.columns = census.distributions(
            [need for own in (self._axes, edges, ranks) for need in own.needs(everything)]
        )
        self._curves = int(np.clip(CURVE_CELLS // (study.model.outputs * count * GRID_RESOLUTION), 1, CURVES))
        self._segment_pilot, self._question = pilot_of(study, self._pilot_rows), Question.of(study)

        def monotone() -> Method:
            return Monotone(study, census, None, directions, ranks, "auto")

        self.methods: dict[str, Method] = {
            "hashes": Hashing(study, request.origin.model_sha256),
            "performance": Scores(study, census, pilot_of(study, pilot_rows(study))),
            "dependence": Dependence(study, census, None, self._axes, "auto", self._curves),
            "ale": Ale(study, census, None, edges, "auto"),
            # A mistake in the directions is the user's to mend.
            "monotonicity": monotone() if directions else Attempt(monotone),
        }
        self._plan_permutation()
        if self._trees:
            self.methods |= self._shap(study)
        if request.segmentation is not None:
            self.methods["segments"] = BySegment(study, census, request.segmentation, self._segment, True)

    def _hold_samples(self) -> None:
        """One read for them all, and not one or more for each. A very wide table's large samples are not held."""
        study = self._study
        limits = (INTERACTION_ROWS, PAIR_ROWS) if self._trees else (PREDICT_SHAP_ROWS,)
        counts = SAMPLE_ROWS, H_ROWS, pilot_rows(study), self._pilot_rows, *limits
        study.hold_samples(*(count for count in counts if count * len(study.feature_names) <= HELD_CELLS))

    def _plan_permutation(self) -> None:
        groups = self.players.groups
        if not self._study.layout.targets:
            parts = ["performance", "permutation", *["group_permutation"] * bool(groups)]
            parts += ["segment_permutation"] * (self._request.segmentation is not None)
            self.left_out |= dict.fromkeys(parts, NO_TARGET)
            return
        scored = partial(EachScorer, self._study, self._census, self._request.scorers, self._request.n_repeats)
        self.methods["permutation"] = Attempt(scored)
        if groups:
            # The features that stand alone have been shuffled already.
            only_groups = Players(list(groups), self.players.members[: len(groups)], groups)
            self.methods["group_permutation"] = Attempt(partial(scored, only_groups))

    def _shap(self, study: Study) -> dict[str, Method]:
        methods: dict[str, Method] = {"shap": shap.Summary(study, self._question)}
        if self.players.groups:
            methods["group_shap"] = Attempt(lambda: shap.Summary(study, Question.of(self._study, self.players)))
        return methods

    def _segment(self, study: Study, census: Census) -> Method:
        if study.table.rows < LEAST_ROWS:
            return Together({})
        plans: dict[str, Callable[[], Method]] = {
            "performance": lambda: Scores(study, census, self._segment_pilot),
            # The census of all the rows, so that every segment has the same grids.
            "dependence": lambda: Dependence(study, self._census, None, self._axes, "auto"),
        }
        if self._trees:
            plans["shap"] = lambda: shap.Summary(study, self._question)
        if study.layout.targets:
            first = next(iter(self._request.scorers.values()))
            plans["permutation"] = lambda: Permutation(study, census, first, self._request.n_repeats)
        return Together(plans)

    def sampled(self) -> dict[str, Any]:
        study, results, pairs = self._study, {}, None
        if self._trees:
            few = study.limited(INTERACTION_ROWS)
            (summary,) = few.explain([Attempt(lambda: interactions.Summary(few, Question.of_pairs(few, None)))])
            results = {"impurity": impurity_importance(study), "interactions": summary}
            pairs = None if isinstance(summary, LeftOut) else summary.strongest_pairs(PAIRS)
        else:
            self.left_out |= dict.fromkeys(["impurity", "interactions"], NO_TREES)
            if self._request.segmentation is not None:
                self.left_out["segment_shap"] = NO_TREES
            few = study.limited(PREDICT_SHAP_ROWS)
            methods = self._shap(few)
            results = dict(zip(methods, few.explain(list(methods.values())), strict=True))
        if pairs != []:
            results["h_statistic"] = _h_squared(study.limited(H_ROWS), pairs)
        if fitting := [pair for pair in pairs or [] if self._cells(pair) <= MOST_PAIR_CELLS]:
            few, axes = study.limited(PAIR_ROWS), Axes(study, PAIR_RESOLUTION, PERCENTILES, None)
            # The census is of every row, so these grids span what those of single features do, and cost no read.
            maps = Attempt(lambda: Dependence(few, self._census, fitting, axes, "auto"))
            (results["pair_dependence"],) = few.explain([maps])
        return results

    def _cells(self, pair: Pair) -> int:
        """Two columns with thousands of categories each would give a map that nobody could read."""
        axes = Axes(self._study, PAIR_RESOLUTION, PERCENTILES, None)
        members = set(map(self._study.feature_index, pair))
        columns = self._census.distributions(axes.needs(members))
        return self._study.model.outputs * math.prod(len(axes.values(at, columns[at])) for at in members)

    def ungrouped(self) -> list[list[int]]:
        if self._request.groups == "auto":
            return []
        found = associated(self._census.sample, [feature.categorical for feature in self._study.layout.features])
        return [members for members in found if set(members) not in map(set, self.players.members)]

    def association(self, features: list[Hashable]) -> float:
        members = list(map(self._study.feature_index, features))
        if len(members) < 2:
            return math.nan
        categorical = [self._study.layout.features[at].categorical for at in members]
        return float(associations(self._census.sample[members], categorical)[np.triu_indices(len(members), 1)].mean())

    def settings(self, permutation: PermutationImportance | None) -> dict[str, Any]:
        return {
            "scoring": permutation and permutation.scoring,
            "grid_resolution": GRID_RESOLUTION,
            "pair_grid_resolution": PAIR_RESOLUTION,
            "percentiles": list(PERCENTILES),
            "n_curves": self._curves,
            "ale_bins": ALE_BINS,
            **self._request.settings(self._study, self.players.groups),
        }
