"""Seeded random models and rows, and the shapes of tree that break other tools."""

import numpy as np
import oracles
import pandas as pd
import pytest
import xgboost
from oracles import assert_close
from sklearn import ensemble, metrics, tree

from gpuxai import Explainer


def draw_model(random, X, y):
    depth, trees = int(random.integers(1, 12)), int(random.integers(1, 6))
    kinds = [
        xgboost.XGBRegressor(n_estimators=trees, max_depth=depth, n_jobs=1),
        xgboost.XGBRegressor(n_estimators=trees, max_depth=depth, n_jobs=1, tree_method="exact", gamma=y.var()),
        ensemble.RandomForestRegressor(trees, max_depth=depth, random_state=0),
        ensemble.ExtraTreesRegressor(trees, max_depth=depth, random_state=0),
    ]
    return kinds[random.integers(len(kinds))].fit(X, y, sample_weight=random.random(len(X)) + 0.1)


def cuts_of(model, feature):
    if isinstance(model, xgboost.XGBModel):
        trees = oracles.xgboost_dump(model.get_booster())["trees"]
        pairs = [(np.array(t["split_indices"]), np.float32(t["split_conditions"]).astype(float)) for t in trees]
    else:
        pairs = [(estimator.tree_.feature, estimator.tree_.threshold) for estimator in model.estimators_]
    cuts = np.concatenate([[0.0], *(cuts[features == feature] for features, cuts in pairs)])
    return cuts[np.isfinite(cuts)]


def on_and_beside(cuts):
    """The cuts, their float32 neighbours, the midpoints where rounding turns, and the float64 neighbours of all."""
    single = cuts.astype(np.float32)
    sides = [np.nextafter(single, np.float32(way)).astype(float) for way in (-np.inf, np.inf)]
    values = np.concatenate([cuts, single, *sides, *((side + single) / 2 for side in sides)])
    return np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])


@pytest.mark.parametrize("seed", range(24))
def test_rows_on_and_beside_every_cut(seed):
    random = np.random.default_rng(seed)
    features = int(random.integers(1, 6))
    X = (random.normal(size=(200, features)) * 10.0 ** random.integers(-3, 7, features)).round(2)
    y = (np.sin(X / (X.std(axis=0) + 1e-9) * 2).prod(axis=1) + random.normal(size=200) / 3) * 10.0 ** random.integers(
        -2, 5
    )
    X[random.random(X.shape) < random.choice([0, 0.2])] = np.nan
    model = draw_model(random, X, y)
    near = [np.append(on_and_beside(cuts_of(model, feature)), np.nan) for feature in range(features)]
    rows = pd.DataFrame({at: random.permutation(np.resize(v, max(map(len, near)))) for at, v in enumerate(near)})

    def predict(frame):
        return model.predict(frame.to_numpy())[:, None] / y.std()

    explainer = Explainer(model, rows.to_numpy())
    values = explainer.shap_values()
    assert_close((values.values.sum(axis=1) + values.base_values) / y.std(), predict(rows)[:, 0], 1e-5)
    assert_close(explainer.shap_interaction_values().values.sum(axis=2) / y.std(), values.values / y.std(), 1e-5)
    grid = random.choice(near[0][:-1], 12)
    curves = explainer.ice([0], custom_values={0: grid}, n_curves=50)[0]
    assert_close(
        curves.individual / y.std(), oracles.individual_curves(predict, rows.iloc[curves.rows], [0], [grid]), 1e-5
    )


@pytest.mark.parametrize("features", [3, 300])
def test_a_tree_hundreds_of_levels_deep(device, features):
    X = np.eye(300) if features == 300 else np.arange(900.0).reshape(300, 3)
    y = np.arange(300) % 2 if features == 3 else 1.02 ** np.arange(300)
    model = tree.DecisionTreeRegressor(random_state=0).fit(X, y)
    assert model.get_depth() > 200
    explainer = Explainer(model, X[::10], y[::10], device=device.name)
    values = explainer.shap_values()
    assert_close(values.values.sum(axis=1) + values.base_values, y[::10], 1e-5)
    average = explainer.partial_dependence([0], custom_values={0: X[:40, 0]})[0].average[0]
    assert_close(average, [model.predict(np.column_stack([[x] * 30, X[::10, 1:]])).mean() for x in X[:40, 0]], 1e-9)
    if features == 3:
        worth = oracles.path_dependent_worth(oracles.sklearn_trees(model, pd.DataFrame(X[::10]), 1), 3)
        assert_close(explainer.shap_interaction_values().values, oracles.shapley_interactions(worth, 3)[..., 0], 1e-5)


@pytest.mark.parametrize("model", [xgboost.XGBRegressor(n_estimators=2), ensemble.RandomForestRegressor(2)])
def test_a_model_without_a_split(model, device):
    X = np.random.default_rng(0).normal(size=(40, 2))
    explainer = Explainer(model.fit(X, np.full(40, 7.0)), X, X[:, 0], device=device.name)
    assert_close(explainer.shap_values().base_values, np.full(40, 7.0))
    assert_close(explainer.partial_dependence()[0].average, np.full((1, 40), 7.0))
    assert not explainer.shap_summary().mean_abs.any() and not explainer.shap_interaction_summary().mean_abs.any()
    assert not explainer.permutation_importance().importances.any() and not explainer.ale()[1].effect.any()
    assert not explainer.impurity_importance().importances.any()


def test_leaves_without_cover():
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = tree.DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, X.prod(axis=1))
    model.tree_.weighted_n_node_samples[model.tree_.children_right[0] :] = 0
    explainer = Explainer(model, X)
    values = explainer.shap_values()
    assert_close(values.values.sum(axis=1) + values.base_values, model.predict(X), 1e-5)
    assert_close(explainer.shap_interaction_values().values.sum(axis=2), values.values, 1e-5)


@pytest.mark.parametrize("classes, trees", [(2, 50), (2, 6), (3, 10), (5, 49)])
def test_tied_votes_break_as_the_library_breaks_them(classes, trees):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2300, 4)), random.integers(classes, size=2300)
    model = ensemble.RandomForestClassifier(trees, random_state=0).fit(X[:300], y[:300])
    votes = np.sort(model.predict_proba(X[300:]))
    assert (votes[:, -1] == votes[:, -2]).sum() > 20
    assert Explainer(model, X[300:], model.predict(X[300:])).permutation_importance().baseline_score == 1


def test_a_large_offset_does_not_drown_small_effects():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = ensemble.RandomForestRegressor(5, random_state=0).fit(X, X[:, 0] + 1e6)
    explainer = Explainer(model, X, X[:, 0] + 1e6)
    values = explainer.shap_values()
    assert_close(values.values.sum(axis=1) + (values.base_values - 1e6), model.predict(X) - 1e6, 1e-5)
    assert_close(explainer.permutation_importance().baseline_score, model.score(X, X[:, 0] + 1e6), 1e-8)


def test_a_booster_with_one_huge_leaf_keeps_its_small_ones():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y, weights = np.append(1e9, X[1:, 1]), np.append(1e-16, np.ones(299))
    X[0, 0] = 50
    options = {"reg_lambda": 0, "min_child_weight": 0, "base_score": 0.0, "tree_method": "exact"}
    model = xgboost.XGBRegressor(n_estimators=5, **options).fit(X, y, sample_weight=weights * 1e12)
    assert model.predict(X[:1]) > 1e8
    curves = Explainer(model, X[1:]).ice([1], grid_resolution=5)[1]
    expected = oracles.individual_curves(
        lambda f: model.predict(f.to_numpy()), pd.DataFrame(X[1:]), [1], curves.grid_values
    )
    assert_close(curves.individual, expected, 1e-6)


@pytest.mark.parametrize("model", [xgboost.XGBClassifier(n_estimators=20), tree.DecisionTreeClassifier(max_depth=4)])
def test_auc_beyond_the_pilot_sample(model):
    random = np.random.default_rng(0)
    X = random.normal(size=(40_000, 3))
    y = (X[:, 0] + X[:, 1] * X[:, 2] + random.logistic(size=len(X)) > 3).astype(int)
    result = Explainer(model.fit(X[:5000], y[:5000]), X, y).permutation_importance("roc_auc", n_repeats=1)
    assert_close(result.baseline_score, metrics.roc_auc_score(y, model.predict_proba(X)[:, 1]), 2e-5)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error", "accuracy", "neg_log_loss", "roc_auc"])
def test_permutation_intervals_cover_95_percent(scoring):
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, 2))
        y = X[:, 0] + 0.5 * X[:, 1] + 0.5 * random.normal(size=rows)
        return X, y if "r2" in scoring or "error" in scoring else y > 0.3

    X, y = draw(3000, 0)
    model = (tree.DecisionTreeClassifier if y.dtype == bool else tree.DecisionTreeRegressor)(min_samples_leaf=100).fit(
        X, y
    )
    if y.dtype == bool:
        model.tree_.value[:] = 0.02 + 0.96 * model.tree_.value
    truth = Explainer(model, *draw(400_000, 1)).permutation_importance(scoring).importances_mean
    results = [
        Explainer(model, *draw(1000, seed), random_state=seed).permutation_importance(scoring) for seed in range(2, 152)
    ]
    low, high = np.array([result.interval for result in results]).T
    # With 300 trials, three standard errors of the share are 0.038.
    assert np.mean((low < truth[:, None]) & (truth[:, None] < high)) == pytest.approx(0.95, abs=0.038)
