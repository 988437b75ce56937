"""Shapley's axioms for background SHAP, its long paths, and conditional SHAP against its closed form."""

import numpy as np
import oracles
import pandas as pd
import pytest
import shap
from cases import fitted
from oracles import assert_close
from sklearn import ensemble, linear_model, tree

from gpuxai import Explainer, InputError
from gpuxai.kernels import pattern_counts, patterns_tables


def table_tree(function, features):
    """A tree that equals the function on whole numbers from 0 to 2."""
    X = np.indices((3,) * features).reshape(features, -1).T.astype(float)
    return tree.DecisionTreeRegressor(random_state=0).fit(X, function(X))


def values_of(function, X, background):
    return Explainer(table_tree(function, X.shape[1]), X).shap_values(background).values


def test_the_two_player_game():
    def game(X):
        first, second = X.T > 0
        return first + 2 * second + 9 * first * second

    assert values_of(game, np.ones((1, 2)), np.zeros((1, 2))).tolist() == [[5.5, 6.5]]


@pytest.mark.parametrize("seed", range(5))
def test_efficiency_symmetry_the_dummy_and_additivity(seed):
    random = np.random.default_rng(seed)
    tables = random.normal(size=(2, 3, 3, 3))
    tables += tables.swapaxes(1, 2)

    def function(which):
        return lambda X: sum(tables[at][*X[:, :3].astype(int).T] for at in which)

    X, background = random.integers(3, size=(2, 40, 4)).astype(float)
    X[:, 1], background = X[:, 0], np.concatenate([background, background[:, [1, 0, 2, 3]]])
    first, second, both = (values_of(function(which), X, background) for which in ([0], [1], [0, 1]))
    assert_close(both.sum(axis=1), function([0, 1])(X) - function([0, 1])(background).mean(), 1e-6)
    assert_close(both[:, 0], both[:, 1], 1e-6)
    assert abs(both[:, 3]).max() < 1e-6 < abs(both[:, 0]).max()
    assert_close(both, first + second, 1e-6)


def test_shap_agrees_on_a_small_background():
    case = fitted("forest multiclass")
    X = case.X.fillna(0)
    peer = shap.TreeExplainer(case.model, X[:80], feature_perturbation="interventional")
    assert_close(Explainer(case.model, X).shap_values(X[:80]).values, peer.shap_values(X, check_additivity=False))


@pytest.mark.parametrize("counts, tables", [(1 << 23, 1 << 27), (0, 1 << 27), (1 << 23, 0), (3000, 30_000)])
def test_the_budgets_change_no_value(counts, tables, monkeypatch, device):
    case = fitted("xgboost regression")
    background = pd.concat([case.X] * 60)
    expected = oracles.shapley_interactions(oracles.interventional_worth(case.raw, case.X, case.X), 6)[..., 0]
    monkeypatch.setattr(pattern_counts, "COUNT_CELLS", counts)
    monkeypatch.setattr(patterns_tables, "TABLE_CELLS", tables)
    assert_close(case.explainer(device=device.name).shap_interaction_values(background).values, expected, 1e-5)


@pytest.mark.parametrize("features", [29, 30, 61])
def test_a_path_with_dozens_of_features(features, device):
    X = np.eye(features + 1)[:, :features]
    model = tree.DecisionTreeRegressor(random_state=0).fit(X, np.append(1.2 ** np.arange(features), 0))
    assert model.get_depth() == features
    # The rows differ from the background in five features, and the others then add nothing.
    moved = [0, 1, 2, features - 2, features - 1]
    few = pd.DataFrame(np.random.default_rng(0).random((20, 5)) < 0.3).astype(float)

    def widened(rows):
        return np.asarray(rows) @ np.eye(features)[moved]

    worth = oracles.interventional_worth(lambda rows: model.predict(widened(rows)), few, few[:7])
    values = Explainer(model, widened(few), device=device.name).shap_values(widened(few[:7])).values
    assert_close(values, widened(oracles.shapley(worth, 5)[..., 0]), 1e-5)


def test_backgrounds_that_cannot_be_used():
    case, X = fitted("xgboost binary"), np.eye(70)
    for call, message in (
        (lambda: case.explainer().shap_values(case.X.drop(columns="debt")), "In the background: .*no column 'debt'"),
        (lambda: case.explainer().shap_values(case.X[:0]), "In the background: .*no rows"),
        (lambda: case.explainer().shap_values(case.X, engine="xgboost"), "takes no background"),
        (lambda: case.explainer().shap_values(case.X, background_weight=np.zeros(150)), "add up to 0"),
        (lambda: Explainer(tree.DecisionTreeRegressor().fit(X, 1.2 ** np.arange(70)), X).shap_values(X), "limit is 61"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_a_model_without_a_split_and_a_background():
    X = np.arange(8.0).reshape(4, 2)
    result = Explainer(ensemble.RandomForestRegressor(2).fit(X, np.full(4, 7.0)), X).shap_values(X)
    assert not result.values.any() and result.base_values.tolist() == [7] * 4


@pytest.mark.parametrize("groups", [None, {"ends": [0, 3]}])
def test_conditional_shap_of_a_linear_model_on_gaussian_data(groups):
    random, slopes = np.random.default_rng(0), np.array([2.0, -1, 0.5, 0])
    mixing = np.array([[1, 0, 0, 0.9], [0.5, 1, 0, 0], [0, -0.6, 1, 0], [0, 0, 0, 0.4]])
    background, covariance = random.normal(size=(200_000, 4)) @ mixing, mixing.T @ mixing
    X, members = background[:12] * 0.8, [[0, 3], [1], [2]] if groups else [[0], [1], [2], [3]]

    def worth(known):
        own = [at for player in known for at in members[player]]
        return (X[:, own] @ np.linalg.solve(covariance[np.ix_(own, own)], covariance[own]) @ slopes)[:, None]

    expected = oracles.shapley({known: worth(known) for known in oracles.coalitions(len(members))}, len(members))[
        ..., 0
    ]
    model = linear_model.LinearRegression().fit(background[:9], background[:9] @ slopes)
    result = Explainer(model, X).shap_values(background, groups, conditional=True)
    # 0.02 is for fitting the copula to a finite background.
    assert (
        abs(result.values - expected) < 4 * result.standard_errors + 0.02
    ).all() and result.standard_errors.max() < 0.15
    assert_close(result.values.sum(axis=1) + result.base_values, model.predict(X), 1e-6)
    assert groups or abs(result.values[:, 3]).mean() > 0.2  # the model never reads it


def test_conditional_shap_of_trees_with_categories_and_missing_values(place):
    case = fitted("xgboost binary")
    result, on_cpu = (
        Explainer(case.model, case.X[:2], **own).shap_values(case.X, conditional=True)
        for own in (place, {"device": "cpu"})
    )
    assert_close(result.values.sum(axis=1) + result.base_values, case.raw(case.X[:2])[:, 0], 1e-5)
    assert_close(result.values, on_cpu.values, 1e-5)
    assert abs(result.base_values[0] - case.raw(case.X).mean()) < 0.3 and (result.standard_errors > 0).all()


def test_automatic_groups():
    random = np.random.default_rng(0)
    rate, other = random.normal(size=(2, 3000))
    X = pd.DataFrame({"rate": rate, "noise": random.normal(size=3000), "negated": -np.exp(rate), "constant": 1.0})
    X["grade"] = pd.Categorical(np.digitize(rate, [-1, 0, 1])).rename_categories(list("CADB"))
    X["town"] = pd.Categorical(np.digitize(other, np.linspace(-2, 2, 9))).rename_categories(list("qwertyuiop"))
    X["county"] = X["town"].cat.codes.floordiv(2).astype(str)
    X["postcode"] = random.integers(900, size=3000).astype(str)
    result = Explainer(lambda rows: rows["rate"], X, rate).permutation_importance(groups="auto")
    assert list(result.groups.values()) == [["rate", "negated", "grade"], ["town", "county"]]
    assert result.feature_names[2:] == ["noise", "constant", "postcode"] and result.importances_mean[0] > 1.8
