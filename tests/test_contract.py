"""Every method against its oracle, for every kind of model, on every device and executor."""

import pickle

import numpy as np
import oracles
import pandas as pd
import pytest
import xgboost
from cases import MODELS, ROWS, fitted
from oracles import assert_close
from sklearn.metrics import get_scorer

from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import padded
from gpuxai.kernels.shuffle import Shuffles

WEIGHTS = np.random.default_rng(5).integers(0, 4, ROWS) / 2


@pytest.fixture(params=MODELS)
def case(request):
    return fitted(request.param)


@pytest.fixture
def explain(case, place):
    """Calls a method with weights, and checks what every result promises."""

    def call(method, *args, **options):
        X, y = case.X.copy(), case.y.copy()
        result = getattr(case.explainer(sample_weight=WEIGHTS, **place), method)(*args, **options)
        pd.testing.assert_frame_equal(case.X, X)
        np.testing.assert_array_equal(case.y, y)
        for one in result.values() if isinstance(result, dict) else [result]:
            assert one.feature_names == list(X.columns)
            assert (len(one.output_names), one.n_rows) == (case.outputs, ROWS)
            assert one.device == ("cpu" if method == "impurity_importance" else place["device"])
            assert len(one.to_frame()) >= 6
            pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(one)).to_frame(), one.to_frame())
        return result

    return call


def shuffle_ranks(rows, features, repeats):
    """The permutations behind seed 0. That they are fair ones is tested apart."""
    donors = Shuffles([np.ones(rows, int)] * features, repeats, 0).donors(CPU, 0, padded(rows))
    return donors[:, :rows].reshape(features, repeats, rows)


def without_single_output(array):
    return array[..., 0] if array.shape[-1] == 1 else array


def test_impurity_importance(case, explain):
    if isinstance(case.model, xgboost.XGBModel):
        trees = oracles.xgboost_dump(case.model.get_booster())["trees"]
        gains = np.zeros(6)
        for tree in trees:
            np.add.at(gains, tree["split_indices"], tree["loss_changes"])
    else:
        gains = case.model.feature_importances_
    assert_close(explain("impurity_importance").importances, gains / gains.sum(), 1e-6)


def test_permutation_importance(case, explain):
    names = ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"]
    if case.classifier:
        names = ["accuracy", "neg_log_loss"] + ["roc_auc"] * (case.outputs == 1)
    results = explain("permutation_importance", names, n_repeats=2)
    ranks = shuffle_ranks(ROWS, 6, 2)
    for name, result in results.items():

        def score(X, name=name):
            return get_scorer(name)(case.model, X, case.y, sample_weight=WEIGHTS)

        assert_close(result.baseline_score, score(case.X))
        assert_close(result.importances, oracles.permutation_importance(score, case.X, ranks))
        assert not result.importances[-1].any() and not result.interval[-1].any()
        assert result.interval[0, 0] < result.importances_mean[0] < result.interval[0, 1]


def test_shap_values(case, explain):
    result = explain("shap_values")
    assert_close(result.values, without_single_output(oracles.shapley(case.worth, 6)), 1e-5)
    assert_close(result.values.sum(axis=1) + result.base_values, without_single_output(case.raw(case.X)), 1e-5)
    assert not result.values[:, -1].any()


def test_shap_summary(case, explain):
    result, values = explain("shap_summary"), oracles.shapley(case.worth, 6)
    assert_close(result.mean_abs, without_single_output(np.average(abs(values), axis=0, weights=WEIGHTS)), 1e-5)
    assert_close(result.tails.values, [values.min(axis=0), values.max(axis=0)], 1e-5)
    strengths = np.average(abs(oracles.shapley_interactions(case.worth, 6)), axis=0, weights=WEIGHTS)
    strengths[range(6), range(6)] = 0
    np.testing.assert_array_equal(result.partners, np.where(strengths.max(axis=1) > 1e-9, strengths.argmax(axis=1), -1))


def test_interaction_values(case, explain):
    expected = oracles.shapley_interactions(case.worth, 6)
    assert_close(explain("shap_interaction_values").values, without_single_output(expected), 1e-5)
    some = explain("shap_interaction_values", pairs=[("home", "income"), ("debt", "debt"), ("loans", "unused")])
    assert_close(some.values, without_single_output(expected[:, [3, 1, 2], [0, 1, 5]]), 1e-5)


def test_interaction_summary(case, explain):
    result, expected = explain("shap_interaction_summary"), oracles.shapley_interactions(case.worth, 6)
    assert_close(result.mean_abs, without_single_output(np.average(abs(expected), axis=0, weights=WEIGHTS)), 1e-5)
    assert_close(result.pair_values("home", "income"), expected[:, 3, 0], 1e-5)


@pytest.mark.parametrize("response", ["auto", "raw"])
def test_partial_dependence(case, explain, response):
    predict = case.predict if response == "auto" else case.raw
    results = explain("partial_dependence", grid_resolution=9, response=response)
    assert list(results) == list(case.X.columns)
    for name, result in results.items():
        grid = oracles.pdp_grid(case.X[name], 9)
        assert list(result.grid_values[0]) == (grid if result.categorical[0] else pytest.approx(grid, rel=1e-12))
        assert_close(result.average, oracles.partial_dependence(predict, case.X, [name], [grid], WEIGHTS), 1e-5)
        if case.X[name].isna().any():
            expected = oracles.partial_dependence(predict, case.X, [name], [[np.nan]], WEIGHTS)
            assert_close(result.missing, expected[:, 0], 1e-5)
        else:
            assert result.missing is None


def test_joint_partial_dependence(case, explain):
    sets = [("income", "debt"), ("loans", "home"), ("home", "income", "loans")]
    for names, result in zip(sets, explain("partial_dependence", sets, grid_resolution=4).values(), strict=True):
        expected = oracles.partial_dependence(case.predict, case.X, names, result.grid_values, WEIGHTS)
        assert_close(result.average, expected, 1e-5)


def test_ice(case, explain):
    for name, result in explain("ice", ["debt", "home"], grid_resolution=7, n_curves=40).items():
        curves = oracles.individual_curves(case.predict, case.X, [name], result.grid_values)
        assert len(result.rows) == 40 and (np.diff(result.rows) > 0).all()
        assert_close(result.individual, curves[:, result.rows], 1e-5)
        assert_close(result.average, np.average(curves, axis=1, weights=WEIGHTS), 1e-5)


def test_ale(case, explain):
    results = explain("ale", ["income", "debt", "loans", "unused"], bins=7)
    for name, result in results.items():
        edges = oracles.ale_edges(case.X[name], 7)
        effect, counts = oracles.ale(case.predict, case.X, name, edges, WEIGHTS)
        np.testing.assert_array_equal(result.grid_values[0], edges)
        np.testing.assert_array_equal(result.counts, counts)
        assert_close(result.effect, effect, 1e-5)
    assert not results["unused"].effect.any()
