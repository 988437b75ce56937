"""The sizes that the docs promise, and quick refusals beyond them."""

import tracemalloc

import numpy as np
import pytest
import xgboost
from cases import fitted
from oracles import assert_close
from sklearn.tree import DecisionTreeRegressor

from gpuxai import Explainer, InputError


def assert_all_methods_work(model, X, y, raw):
    explainer = Explainer(model, X, y)
    values, last = explainer.shap_values(), X.shape[1] - 1
    assert_close(values.values.sum(axis=1) + values.base_values, raw(X))
    assert_close(explainer.shap_summary().mean_abs, abs(values.values).mean(axis=0))
    assert explainer.shap_interaction_values(pairs=[(0, 1)]).values.any()
    assert explainer.permutation_importance(n_repeats=2).baseline_score == pytest.approx(model.score(X, y), abs=1e-5)
    curve = explainer.partial_dependence(grid_resolution=10, response="raw")[last]
    assert_close(
        curve.average[:, 3],
        np.atleast_1d(raw(np.column_stack([X[:, :last], [curve.grid_values[0][3]] * len(X)])).mean(axis=0)),
    )
    assert len(explainer.ale(bins=5)) == X.shape[1]


def test_a_thousand_features_and_fifty_classes():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 1000)), np.arange(300) % 50
    X[:, [0, 1, -1]] += np.column_stack([y % 5, y // 5, y % 2])
    model = xgboost.XGBClassifier(n_estimators=2, max_depth=3, min_child_weight=0, max_bin=16).fit(X, y)
    assert_all_methods_work(model, X[:20], y[:20], lambda rows: model.predict(rows, output_margin=True))


def test_ten_thousand_trees():
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = xgboost.XGBRegressor(n_estimators=100, num_parallel_tree=100, max_depth=2, subsample=0.3, n_jobs=1)
    assert_all_methods_work(model.fit(X, X.prod(axis=1)), X, X.prod(axis=1), model.predict)


def test_a_million_nodes_in_one_tree():
    X = np.random.default_rng(0).normal(size=(510_000, 3))
    model = DecisionTreeRegressor(splitter="random", random_state=0).fit(X, X.prod(axis=1))
    assert model.tree_.node_count > 1_000_000
    assert_all_methods_work(model, X[:64], X[:64].prod(axis=1), model.predict)


@pytest.fixture(scope="module")
def wide():
    X = np.random.default_rng(0).normal(size=(99, 1000))
    return DecisionTreeRegressor(max_depth=3).fit(X, X[:, 0])


def test_a_result_too_large_for_memory_is_refused_at_once(wide):
    explainer = Explainer(wide, np.broadcast_to(np.zeros(1000), (2_000_000_000, 1000)))
    with pytest.raises(InputError, match="2,000,000,000 rows would take 8,016,0.* GB.*out=.*pairs=.*summary"):
        explainer.shap_interaction_values()
    with pytest.raises(InputError, match="GB of memory is free.*out=.*shap_summary"):
        explainer.shap_values()


def test_sizes_past_the_limits(wide):
    with pytest.raises(InputError, match="3,000,000,000 rows, and the limit is 2,147,395,600"):
        Explainer(wide, np.broadcast_to(np.zeros(1000), (3_000_000_000, 1000)))
    with pytest.raises(InputError, match="10,001 features, and the limit is 10,000"):
        Explainer(lambda rows: rows[:, 0], np.zeros((2, 10_001)))
    with pytest.raises(InputError, match="grid has 8,000,000 cells"):
        Explainer(lambda rows: rows[:, 0], np.arange(900).reshape(300, 3)).partial_dependence([(0, 1, 2)], 200)


def test_the_memory_of_summaries_does_not_grow_with_the_rows():
    X = np.random.default_rng(0).normal(size=(1000, 40))
    model, peaks = DecisionTreeRegressor(max_depth=3).fit(X, X[:, 0]), []
    for rows in (400_000, 400_000, 1_600_000):
        explainer = Explainer(model, np.broadcast_to(X[0], (rows, 40)), device="cpu")
        tracemalloc.start()
        explainer.shap_summary()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 200e6 < 1_600_000 * 40 * 4


def test_a_model_keeps_only_its_latest_sweeps(monkeypatch):
    monkeypatch.setattr("gpuxai.models.trees.KEPT_STEPS", 0)
    monkeypatch.setattr("gpuxai.models.trees.FEWEST_KEPT", 2)
    explainer = fitted("xgboost binary").explainer()
    first = explainer.permutation_importance(n_repeats=1).importances
    for repeats in range(2, 6):
        explainer.permutation_importance(n_repeats=repeats)
    assert len(explainer._study.model._point_sweeps) == 2
    np.testing.assert_array_equal(explainer.permutation_importance(n_repeats=1).importances, first)
