"""The contract, continued: groups, backgrounds, second-order effects, monotonicity and segments."""

import numpy as np
import oracles
import pandas as pd
import pytest
from cases import ROWS, fitted, records
from oracles import assert_close
from sklearn.metrics import get_scorer
from test_contract import WEIGHTS, shuffle_ranks, without_single_output

from gpuxai import Explainer

GROUPS = {"place": ["branch", "home"], "money": ["debt", "income"]}
MEMBERS = [*GROUPS.values(), ["loans"], ["unused"]]


@pytest.fixture(params=["xgboost regression", "xgboost multiclass", "forest multiclass", "extra trees binary"])
def case(request):
    return fitted(request.param)


@pytest.fixture
def explainer(case, place):
    return case.explainer(sample_weight=WEIGHTS, **place)


def scorer_of(case, rows=slice(None)):
    name = "neg_log_loss" if case.classifier else "r2"
    return name, lambda X: get_scorer(name)(case.model, X, case.y[rows], sample_weight=WEIGHTS[rows])


def background_of(case, rows):
    return records(rows, 7, case.X["home"].dtype == "category")[0], np.arange(rows) % 3 + 0.5


def test_a_group_is_shuffled_together(case, explainer):
    name, score = scorer_of(case)
    result = explainer.permutation_importance(name, 2, GROUPS)
    assert (result.feature_names, result.groups) == (["place", "money", "loans", "unused"], GROUPS)
    ranks, codes = shuffle_ranks(ROWS, 4, 2), explainer._study.model.bins.encode_column
    for members, repeats, importances in zip(MEMBERS, ranks, result.importances, strict=True):
        order, at = np.arange(ROWS), case.X.columns.get_loc(members[0])
        if len(members) == 1:
            order = codes(at, case.X[members[0]].to_numpy(float)).argsort()
        else:
            repeats = ranks[0]  # a group takes the row at that place, and not the value of that rank
        shuffled = [case.X.assign(**case.X[members].iloc[order[ranks]].reset_index(drop=True)) for ranks in repeats]
        assert_close(importances, [score(case.X) - score(X) for X in shuffled])


def test_the_mean_over_all_permutations(case, place):
    name, score = scorer_of(case, slice(25))
    explainer = Explainer(case.model, case.X[:25], case.y[:25], sample_weight=WEIGHTS[:25], **place)
    result = explainer.permutation_importance(name, "exact")
    assert_close(result.importances[:, 0], oracles.exact_permutation_importance(score, case.X[:25]))
    assert_close(result.baseline_score, score(case.X[:25]))
    assert result.importances.shape == (6, 1) and not result.importances[-1] and not result.interval[-1].any()


def test_a_group_is_one_player(case, explainer):
    worth = {
        known: case.worth[frozenset(case.X.columns.get_indexer([name for at in known for name in MEMBERS[at]]))]
        for known in oracles.coalitions(4)
    }
    result, expected = explainer.shap_values(groups=GROUPS), without_single_output(oracles.shapley(worth, 4))
    assert_close(result.values, expected, 1e-5)
    assert abs(result.values[:, 1] - explainer.shap_values().values[:, :2].sum(axis=1)).max() > 1e-3
    assert_close(
        explainer.shap_summary(groups=GROUPS).mean_abs, np.average(abs(expected), axis=0, weights=WEIGHTS), 1e-5
    )


@pytest.mark.parametrize("rows", [1, 70])
def test_background_shap(case, explainer, rows):
    background, weights = background_of(case, rows)
    worth = oracles.interventional_worth(case.raw, case.X, background, weights)
    result = explainer.shap_values(background, background_weight=weights)
    assert_close(result.values, without_single_output(oracles.shapley(worth, 6)), 1e-5)
    assert_close(result.base_values, without_single_output(worth[frozenset()]), 1e-5)
    assert result.background_rows == rows

    expected = oracles.shapley_interactions(worth, 6)
    ask = {"background": background.assign(exposure=weights), "background_weight": "exposure"}
    assert_close(explainer.shap_interaction_values(**ask).values, without_single_output(expected), 1e-5)
    some = explainer.shap_interaction_values(pairs=[("home", "income"), ("debt", "debt")], **ask)
    assert_close(some.values, without_single_output(expected[:, [3, 1], [0, 1]]), 1e-5)

    worth = oracles.interventional_worth(case.raw, case.X, background, weights, MEMBERS)
    assert_close(
        explainer.shap_values(groups=GROUPS, **ask).values, without_single_output(oracles.shapley(worth, 4)), 1e-5
    )


@pytest.mark.parametrize("name", ["xgboost regression", "xgboost multiclass"])
def test_ale_of_categories(name, place):
    case = fitted(name)
    for feature, result in case.explainer(sample_weight=WEIGHTS, **place).ale(["home", "branch"]).items():
        (levels,) = result.grid_values
        assert sorted(levels) == sorted(case.X[feature].dropna().unique())
        assert list(result.counts) == [(case.X[feature] == level).sum() for level in levels]
        assert_close(result.effect, oracles.categorical_ale(case.predict, case.X, feature, levels, WEIGHTS), 1e-5)


def test_ale_of_pairs(case, explainer):
    results = explainer.ale(
        [("income", "debt"), ("home", "income"), ("debt", "income")], 7, {"debt": [0, 0.3, 1, 6, 50]}
    )
    for names, result in results.items():
        effect, mass = oracles.pair_ale(case.predict, case.X, names, result.grid_values, WEIGHTS)
        assert_close(result.effect, effect, 1e-5)
        np.testing.assert_array_equal(result.empty, mass == 0)
    assert results["income", "debt"].empty.any() and len(results.to_frame())
    assert_close(results["income", "debt"].effect, results["debt", "income"].effect.swapaxes(1, 2), 1e-12)


def test_h_statistic(case, explainer):
    pairs = [("income", "home"), ("debt", "income")]
    result, rows = explainer.h_statistic(pairs, max_rows=40), explainer.ice([0], n_curves=40)[0].rows
    pairwise, overall = oracles.h_squared(case.predict, case.X.iloc[rows], pairs, WEIGHTS[rows])
    assert_close(result.pairwise, without_single_output(np.array(pairwise)))
    assert_close(result.overall, without_single_output(np.array(overall)))
    assert result.n_rows == 40 and not result.overall[-1].any() and len(result.to_frame()) == 8 * case.outputs


def test_monotonicity(case, explainer):
    results = explainer.monotonicity(["income", "loans"], {"loans": {explainer.output_names[0]: "decreasing"}}, 12)
    for name, result in results.items():
        curves = oracles.individual_curves(case.predict, case.X, [name], result.grid_values)
        direction = np.where(np.average(curves[..., -1] - curves[..., 0], axis=1, weights=WEIGHTS) >= 0, 1, -1)
        direction[0] = -1 if name == "loans" else direction[0]
        against = -np.diff(curves) * direction[:, None, None]
        against *= against > 1e-6 * abs(curves[..., :-1])
        np.testing.assert_array_equal(result.direction, direction)
        assert_close(result.share, np.average(against.any(axis=2), axis=1, weights=WEIGHTS), 1e-9)
        assert_close(result.step_share, np.average(against > 0, axis=1, weights=WEIGHTS), 1e-9)
        assert_close(result.step_share * result.step_size, np.average(against, axis=1, weights=WEIGHTS), 1e-5)
        assert_close(result.largest, against[:, WEIGHTS > 0].max(axis=(1, 2)), 1e-5)
    assert list(results["income"].grid_values[0][[0, -1]]) == [case.X["income"].min(), case.X["income"].max()]
    assert len(results.to_frame()) == (11 + 5) * case.outputs


def test_a_segment_is_explained_as_its_own_table(case, place):
    region = pd.Series(np.array(["north", "south", None])[np.random.default_rng(0).integers(3, size=ROWS)])
    whole = Explainer(case.model, case.X.assign(region=region), case.y, sample_weight=WEIGHTS, **place)
    scoring = ["accuracy", "f1_macro"] if case.classifier else ["r2"]
    importances, summaries = (
        whole.permutation_importance(scoring, 2, GROUPS, by="region"),
        whole.shap_summary(by=region),
    )
    pdps, ales = whole.partial_dependence(["income"], 5, by="region"), whole.ale(["income"], 4, by="region")
    assert list(summaries) == ["north", "south", None] and list(pdps.to_frame())[0] == "segment"
    for label in summaries:
        own = np.asarray(region == label if label else region.isna())
        alone = Explainer(case.model, case.X[own], case.y[own], sample_weight=WEIGHTS[own], device="cpu")
        for name, expected in alone.permutation_importance(scoring, 2, GROUPS).items():
            assert_close(importances[name][label].importances, expected.importances, 1e-6)
            assert_close(importances[name][label].interval, expected.interval, 1e-6)
        assert_close(summaries[label].mean_abs, alone.shap_summary().mean_abs, 1e-6)
        np.testing.assert_array_equal(summaries[label].rows, np.flatnonzero(own))
        grid, edges = (
            {"income": result["income"].grid_values[0]} for result in (whole.partial_dependence(0, 5), whole.ale(0, 4))
        )
        assert_close(pdps[label]["income"].average, alone.partial_dependence(0, custom_values=grid)[0].average, 1e-6)
        assert_close(ales[label]["income"].effect, alone.ale(0, edges=edges)[0].effect, 1e-6)
