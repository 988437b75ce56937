"""Pipelines, explained by their input columns."""

import lightgbm
import numpy as np
import oracles
import pandas as pd
import pytest
import xgboost
from cases import TARGETS, records
from oracles import assert_close
from scipy import sparse
from sklearn import calibration, decomposition, ensemble, feature_selection, impute, linear_model, metrics, tree
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from test_libraries import graded, raw, responses

from gpuxai import Explainer, InputError
from gpuxai.models.bisection import least_reaching
from gpuxai.models.columnwise import LARGEST, Columnwise

NUMBERS = ["income", "debt", "loans"]


def rows_of(count, seed):
    X, score = records(count, seed)
    return X.astype({"home": object, "branch": int}), TARGETS["binary"](score)


def columns(numbers, labels, **options):
    return make_column_transformer((numbers, NUMBERS), (labels, ["home", "branch"]), **options)


def filled(*steps, **options):
    return make_pipeline(impute.SimpleImputer(**options), *steps)


def one_hot(**options):
    return pre.OneHotEncoder(**{"handle_unknown": "ignore", **options})


def booster():
    return xgboost.XGBClassifier(n_estimators=10, max_depth=4, enable_categorical=True)


def forest():
    return ensemble.RandomForestClassifier(3, random_state=0)


PIPELINES = {
    "dense one-hot": lambda: (columns(filled(pre.StandardScaler()), one_hot(sparse_output=False)), booster()),
    "sparse, where zero is missing": lambda: (columns("passthrough", one_hot(), sparse_threshold=1), booster()),
    "sparse and scaled": lambda: (columns(filled(pre.RobustScaler()), one_hot(), sparse_threshold=1), booster()),
    "sparse, where zero is zero": lambda: (columns(filled(), one_hot(), sparse_threshold=1), forest()),
    "indicators and rare levels": lambda: (
        columns(
            filled(pre.MinMaxScaler(), add_indicator=True),
            one_hot(min_frequency=12, drop="first", handle_unknown="infrequent_if_exist"),
        ),
        lightgbm.LGBMClassifier(n_estimators=8, verbose=-1),
    ),
    "ordinal codes as categories": lambda: (
        columns(pre.MaxAbsScaler(), pre.OrdinalEncoder(), remainder="passthrough"),
        ensemble.HistGradientBoostingClassifier(max_iter=8, categorical_features=[3, 4]),
    ),
    "target encoding, then selection": lambda: (
        columns(filled(pre.QuantileTransformer(n_quantiles=50)), pre.TargetEncoder()),
        feature_selection.SelectKBest(k=4),
        pre.StandardScaler(),
        ensemble.GradientBoostingClassifier(n_estimators=8),
    ),
    "frames throughout": lambda: (
        columns(
            filled(pre.KBinsDiscretizer(encode="ordinal", strategy="uniform")),
            filled(one_hot(sparse_output=False), strategy="most_frequent"),
        ).set_output(transform="pandas"),
        booster(),
    ),
}


def assert_curves(model, X, engine, table=None):
    explainer = Explainer(model, X if table is None else table)
    for name, result in explainer.ice(grid_resolution=8).items():
        assert result.engine == engine and result.feature_names == [name]
        expected = oracles.individual_curves(lambda rows: responses(model, rows), X, [name], result.grid_values)
        assert_close(result.individual, expected, 1e-5)
    return explainer


@pytest.mark.parametrize("name", PIPELINES)
def test_columnwise_transforms_fold_into_the_trees(name):
    (X, y), (held_out, _) = rows_of(600, 0), rows_of(60, 1)
    model = make_pipeline(*PIPELINES[name]()).fit(X, y)
    # Training rows too, because a booster's cuts are the very values that they become.
    rows = pd.concat([held_out, X[:300]], ignore_index=True)
    explainer = assert_curves(model, rows, "gpuxai")
    values = explainer.shap_values()
    assert values.feature_names == list(X.columns)
    assert_close(values.values.sum(axis=1) + values.base_values, raw(model[-1], model[:-1].transform(rows))[:, 0], 1e-5)
    assert explainer.impurity_importance().importances[-1] == 0


def test_float32_columns_are_scaled_in_float32():
    X, y = rows_of(600, 0)
    X = X[NUMBERS].round(1).astype(np.float32)
    model = make_pipeline(pre.StandardScaler(), booster()).fit(X, y)
    for rows in (X, X.astype(float)):
        values = Explainer(model, rows).shap_values()
        assert values.engine == "gpuxai"
        assert_close(
            values.values.sum(axis=1) + values.base_values, raw(model[-1], model[0].transform(rows))[:, 0], 1e-5
        )


def test_a_one_hot_column_is_one_player():
    X, y = rows_of(600, 0)
    model = make_pipeline(
        columns(filled(), one_hot(sparse_output=False)), tree.DecisionTreeClassifier(max_depth=7)
    ).fit(X, y)
    names = model[0].get_feature_names_out()
    sources = [next(at for at, name in enumerate(X) if f"__{name}" in made) for made in names]

    def by_source(node):
        return (sources[node[0]], *node[1:4], *map(by_source, node[4:])) if isinstance(node, tuple) else node

    (inner,) = oracles.sklearn_trees(model[-1], pd.DataFrame(model[0].transform(X[:50])), 1)
    worth = oracles.path_dependent_worth([by_source(inner)], 6)
    explainer = Explainer(model, X[:50])
    assert_close(explainer.shap_values().values, oracles.shapley(worth, 6)[..., 0], 1e-6)
    assert_close(explainer.shap_interaction_values().values, oracles.shapley_interactions(worth, 6)[..., 0], 1e-6)


def test_categories_that_pass_through_and_arrays():
    X, score = records(400, 0)
    scale = make_column_transformer((pre.StandardScaler(), NUMBERS), remainder="passthrough").set_output(
        transform="pandas"
    )
    assert_curves(make_pipeline(scale, booster()).fit(X, score > 1), X[:50], "gpuxai")
    array = X[NUMBERS].to_numpy()
    assert_curves(
        make_pipeline(filled(pre.StandardScaler()), forest()).fit(array, score > 1),
        pd.DataFrame(array[:50]),
        "gpuxai",
        array[:50],
    )


def test_none_is_missing_text_where_the_encoder_learnt_it():
    X, y = rows_of(600, 0)
    X["home"] = pd.Series([None if label != label else label for label in X["home"]], dtype=object)
    model = make_pipeline(columns(filled(), one_hot(sparse_output=False)), booster()).fit(X, X["home"].isna())
    assert Explainer(model, X, X["home"].isna()).permutation_importance().baseline_score == 1


def test_what_the_transforms_refuse_is_refused():
    X, y = rows_of(600, 0)
    X = X.fillna({"debt": 1, "home": "flat"})
    model = make_pipeline(
        columns(pre.StandardScaler(), pre.OneHotEncoder()), ensemble.GradientBoostingClassifier(n_estimators=2)
    )
    model.fit(X, y)
    with pytest.raises(InputError, match="transforms refuse these rows.*boat"):
        Explainer(model, X.assign(home=["flat"] * 599 + ["boat"]))
    for name in ("debt", "home"):
        with pytest.raises(InputError, match=f"'{name}' has no value in row 599"):
            Explainer(model, X.assign(**{name: X[name].where(X.index < 599)})).shap_summary()


CALLED = {
    "a linear model": lambda: (columns(filled(pre.StandardScaler()), one_hot()), linear_model.LogisticRegression()),
    "a wrapped booster, on a sparse matrix": lambda: (
        columns("passthrough", one_hot(), sparse_threshold=1),
        calibration.CalibratedClassifierCV(booster(), cv=2),
    ),
    "mixed columns": lambda: (columns(filled(decomposition.PCA(2)), one_hot()), forest()),
    "a function": lambda: (columns(filled(pre.FunctionTransformer(np.cos)), one_hot()), forest()),
}


@pytest.mark.parametrize("name", CALLED)
def test_other_pipelines_are_called(name):
    X, y = rows_of(400, 0)
    model = make_pipeline(*CALLED[name]()).fit(X, y)
    assert sparse.issparse(model[0].transform(X))
    assert_curves(model, X[:40], "predict")


@pytest.mark.parametrize("steps", [PIPELINES["dense one-hot"], CALLED["a linear model"], CALLED["mixed columns"]])
def test_a_csv_file_gives_what_its_frame_gives(steps, tmp_path):
    X, y = rows_of(400, 0)
    model = make_pipeline(*steps()).fit(X, y)
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    results = [
        Explainer(model, rows, "y").permutation_importance("neg_log_loss")
        for rows in (X.assign(y=y), tmp_path / "rows.csv")
    ]
    assert_close(results[1].importances, results[0].importances, 1e-12)


def assert_same_log_loss(explained, model, X, y, path):
    X.assign(y=y).to_csv(path, index=False)
    for table in (X.assign(y=y), path):
        found = Explainer(explained, table, "y").permutation_importance("neg_log_loss", n_repeats=1)
        assert_close(found.baseline_score, -metrics.log_loss(y, model.predict_proba(X)), 1e-5)


@pytest.mark.parametrize("form", ["pipeline", "method", "calibrated"])
@pytest.mark.parametrize("grades", [[" a", " b", " c"], ["01", "02", "10"], ["a", "None", "b"]])
def test_a_called_pipeline_is_given_its_encoders_labels(grades, form, tmp_path):
    X, y = graded(grades)
    transforms = make_column_transformer((pre.PowerTransformer(), ["income"]), (one_hot(), ["grade"]))
    model = make_pipeline(transforms, linear_model.LogisticRegression())
    model = (calibration.CalibratedClassifierCV(model, cv=2) if form == "calibrated" else model).fit(X, y > 3)
    assert_same_log_loss(model.predict_proba if form == "method" else model, model, X, y > 3, tmp_path / "rows.csv")


@pytest.mark.parametrize("grades", [["a", "b", "c"], [10, 20, 30]])
@pytest.mark.parametrize("final", [booster, lambda: lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)])
def test_categories_pass_through_to_the_trees(final, grades, tmp_path):
    X, y = graded(grades)
    X = X.astype({"grade": "category"})
    transforms = make_column_transformer((pre.StandardScaler(), ["income"]), remainder="passthrough")
    model = make_pipeline(transforms.set_output(transform="pandas"), final()).fit(X, y > 3)
    assert_same_log_loss(model, model, X, y > 3, tmp_path / "rows.csv")


@pytest.mark.parametrize("most_trials", [1, 5000])
def test_rising_functions_are_inverted_to_the_last_bit(most_trials):
    kinds = [
        lambda x: x,
        lambda x: (x - 1e5) / 3e4,
        lambda x: (x.astype(np.float32) - np.float32(0.3)) * np.float32(7),
        np.cbrt,
        np.floor,
        lambda x: x.clip(-1, 1),
        lambda x: 0 * x,
    ]
    goals = np.tile([-1e40, -10 / 3, -1, 0, 5e-324, 0.1, 2, 1e40], len(kinds))
    groups = np.arange(len(goals)) // 8

    def functions(which, trials):
        return np.column_stack([kinds[group](own) for group, own in zip(groups[which], trials.T, strict=True)])

    least, everything = least_reaching(functions, goals, groups, most_trials), np.arange(len(goals))
    at, below = functions(everything, np.clip([least, np.nextafter(least, -np.inf)], -LARGEST, LARGEST))
    np.testing.assert_array_equal(at >= goals, least < np.inf)
    np.testing.assert_array_equal(below >= goals, least == -np.inf)


def sparse_forest(trees=2):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=600), "c": random.choice(list("pqrst"), 600)})
    parts = (pre.MinMaxScaler(), ["a"]), (pre.OneHotEncoder(), ["c"])
    steps = make_column_transformer(*parts, sparse_threshold=1), ensemble.ExtraTreesRegressor(trees)
    return make_pipeline(*steps).fit(X, X["a"] + (X["c"] == "q")), X


def test_a_forest_refuses_missing_values_in_a_sparse_matrix():
    model, X = sparse_forest()
    values = Explainer(model, X).shap_values()
    assert values.engine == "gpuxai"
    assert_close(values.values.sum(axis=1) + values.base_values, model.predict(X), 1e-5)
    with pytest.raises(InputError, match="'a' has no value in row 300"):
        Explainer(model, X.assign(a=X["a"].mask(X.index == 300))).shap_values()


def test_many_thresholds_are_folded_in_calls_of_bounded_size(monkeypatch):
    (model, X), rows, transform = sparse_forest(5), [], Columnwise.transform
    expected = Explainer(model, X).hashes().trees
    monkeypatch.setattr("gpuxai.models.folding.MOST_CELLS", 6 * 1000)
    monkeypatch.setattr(Columnwise, "transform", lambda own, given: rows.append(len(given)) or transform(own, given))
    assert Explainer(model, X).hashes().trees == expected and max(rows) == 1000
