"""Each library's ways of routing a row, read onto the kernels and checked against the library itself."""

import pickle

import catboost
import joblib
import lightgbm
import numpy as np
import oracles
import pandas as pd
import pytest
import shap
import xgboost
from cases import TARGETS, records
from oracles import assert_close
from sklearn import ensemble, linear_model, model_selection

from gpuxai import Explainer, InputError


def responses(model, X):
    if not hasattr(model, "predict_proba"):
        return np.reshape(model.predict(X), (len(X), -1))
    chances = model.predict_proba(X)
    if isinstance(chances, list):
        return np.column_stack([own[:, 1] for own in chances])
    return chances[:, 1:] if chances.shape[1] == 2 and np.allclose(chances.sum(axis=1), 1) else chances


def raw(model, X):
    if isinstance(model, xgboost.XGBModel):
        margins = model.predict(X, output_margin=True)
    elif isinstance(model, lightgbm.LGBMModel):
        margins = model.predict(X, raw_score=True) / (model.n_estimators if model.boosting_type == "rf" else 1)
    elif isinstance(model, catboost.CatBoost):
        margins = model.predict(X, prediction_type="RawFormulaVal")
    elif hasattr(model, "decision_function"):
        margins = model.decision_function(X)
    else:
        margins = np.log(model.predict(X)) if getattr(model, "loss", "") == "poisson" else responses(model, X)
    return np.reshape(margins, (X.shape[0], -1))


def assert_explained(model, X, engine="gpuxai", explained=None, **options):
    """Curves equal the library's own predictions, and SHAP values add up to its raw output."""
    explainer = Explainer(explained or model, X, **options)
    for name, result in explainer.ice(grid_resolution=5).items():
        assert result.engine == engine
        assert_close(
            result.individual,
            oracles.individual_curves(lambda rows: responses(model, rows), X, [name], result.grid_values),
            2e-5,
        )
    values = explainer.shap_values()
    if values.engine != "predict":
        assert_close(
            np.atleast_3d(values.values).sum(axis=1) + values.base_values.reshape(len(X), -1), raw(model, X), 2e-5
        )
    return explainer


def data(target, categories=True, rows=600):
    (X, score), (held_out, _) = records(rows, 0, categories), records(100, 1, categories)
    targets = TARGETS | {"positive": lambda s: np.exp(s / 3), "share": lambda s: 1 / (1 + np.exp(-s))}
    targets["two labels"] = lambda s: np.column_stack([s > 0, abs(s) > 1]).astype(int)
    return X, targets[target](score), held_out


XGBOOST = [
    *(({"objective": name}, "positive") for name in ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")),
    *(
        ({"objective": name}, "positive")
        for name in ("reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror")
    ),
    *(({"objective": name}, "binary") for name in ("binary:hinge", "binary:logitraw", "reg:logistic")),
    ({"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55], "learning_rate": 0.9}, "regression"),
    ({"objective": "reg:expectileerror", "expectile_alpha": [0.1, 0.5, 0.9]}, "positive"),
    ({"booster": "dart", "rate_drop": 0.5}, "regression"),
    ({"num_parallel_tree": 3, "subsample": 0.5}, "regression"),
    ({"base_score": 7.0, "max_cat_to_onehot": 50}, "regression"),
    ({}, "two targets"),
]


@pytest.mark.parametrize("options, target", XGBOOST, ids=str)
def test_xgboost(options, target, device):
    if "expectile_alpha" in options and xgboost.__version__ < "3.3":
        pytest.skip("expectiles are new in XGBoost 3.3")
    X, y, held_out = data(target)
    model = xgboost.XGBRegressor(n_estimators=8, max_depth=3, enable_categorical=True, **options).fit(X, y)
    assert_explained(model, held_out, device=device.name)


@pytest.mark.parametrize(
    "model, target",
    [
        (xgboost.XGBClassifier(objective="multi:softmax", n_estimators=4, num_parallel_tree=2), "multiclass"),
        (xgboost.XGBRFClassifier(n_estimators=4), "binary"),
        (xgboost.XGBClassifier(n_estimators=4), "two labels"),
        (ensemble.RandomForestClassifier(3), "two labels"),
    ],
)
def test_other_classifiers(model, target):
    X, y, _ = data(target, categories=False)
    assert_explained(model.fit(X[100:], y[100:]), X[:100])
    assert Explainer(model, X, y).permutation_importance().baseline_score == model.score(X, y)


def test_early_stopping_in_the_wrapper_its_booster_and_its_file(tmp_path):
    X, y, held_out = data("regression", categories=False)
    model = xgboost.XGBRegressor(n_estimators=90, learning_rate=1, early_stopping_rounds=9)
    model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False)
    assert_explained(model, held_out)
    for name in ("model.json", "model.ubj"):
        model.save_model(tmp_path / name)
        assert_explained(model, held_out, explained=tmp_path / name)
    everything, values = (
        model.get_booster().inplace_predict(held_out),
        Explainer(model.get_booster(), held_out).shap_values(),
    )
    assert abs(everything - model.predict(held_out)).max() > 1
    assert_close(values.values.sum(axis=1) + values.base_values, everything)


@pytest.mark.parametrize("sentinel", [-999, 0])
def test_the_wrappers_missing_sentinel(sentinel):
    X, y, held_out = data("regression", categories=False)
    model = xgboost.XGBRegressor(n_estimators=8, missing=sentinel).fit(X.fillna(sentinel), y)
    held_out = held_out.fillna(sentinel)
    curve = assert_explained(model, held_out).partial_dependence("debt")["debt"]
    assert curve.grid_values[0].min() > 0
    assert_close(curve.missing, [model.predict(held_out.assign(debt=sentinel)).mean()])


def test_xgboost_takes_arrays_as_codes_and_refuses_unseen_labels():
    X, y, held_out = data("regression")
    model = xgboost.XGBRegressor(n_estimators=4, enable_categorical=True).fit(X, y)
    codes = oracles.as_numbers(held_out)
    np.testing.assert_array_equal(
        Explainer(model, codes).shap_values().values, Explainer(model, held_out).shap_values().values
    )
    with pytest.raises(
        InputError, match="'home' has 'boat' in row 0, but the model knows only 'flat', 'house', 'room'"
    ):
        Explainer(model, held_out.assign(home="boat"))
    codes[3, 3] = 7
    with pytest.raises(InputError, match="'home' has 7.0 in row 3, but the model takes a category's code"):
        Explainer(model, codes)


def test_a_model_trained_on_codes_needs_codes():
    X, y, held_out = data("regression")
    model = xgboost.XGBRegressor(n_estimators=4, enable_categorical=True, feature_types=list("qqqccq"))
    model.fit(oracles.as_numbers(X), y)
    explainer = assert_explained(model, pd.DataFrame(oracles.as_numbers(held_out).astype(float)))
    assert explainer.partial_dependence(3)[3].categorical == [True]
    with pytest.raises(InputError, match="stores no usable labels"):
        Explainer(model, held_out)


def test_labels_beyond_ascii_are_right_or_refused():
    X, y, held_out = data("regression")
    X, held_out = (
        rows.assign(home=rows["home"].cat.rename_categories(["아파트", "주택", "é"])) for rows in (X, held_out)
    )
    model = xgboost.XGBRegressor(n_estimators=4, enable_categorical=True).fit(X, y)
    if b"utf8_bytes" in model.get_booster().save_raw("json"):
        assert_explained(model, held_out)
    else:
        with pytest.raises(InputError, match="stores no usable labels"):
            Explainer(model, held_out)


LIGHTGBM = [
    *(({"objective": name}, "positive") for name in ("poisson", "gamma", "tweedie", "quantile")),
    *(({"objective": name}, "share") for name in ("cross_entropy", "cross_entropy_lambda")),
    ({"reg_sqrt": True}, "centred"),
    ({"zero_as_missing": True}, "regression"),
    ({"use_missing": False}, "regression"),
    ({"boosting_type": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, "regression"),
    ({"boosting_type": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, "labelled"),
    ({"boosting_type": "dart"}, "regression"),
    ({"sigmoid": 2.5}, "binary"),
    ({}, "labelled"),
    ({"objective": "multiclassova", "sigmoid": 0.5}, "multiclass"),
    ({"min_split_gain": 1e9}, "binary"),
]


@pytest.mark.parametrize("options, target", LIGHTGBM, ids=str)
def test_lightgbm(options, target, device):
    X, y, held_out = data(target.replace("centred", "regression"))
    kind = lightgbm.LGBMClassifier if target in ("binary", "labelled", "multiclass") else lightgbm.LGBMRegressor
    model = kind(n_estimators=6, verbose=-1, min_data_per_group=5, min_child_samples=5, **options)
    model.fit(X, y - 110 if target == "centred" else y, sample_weight=np.arange(len(X)) % 3 + 1)
    held_out.loc[::7, "income"] = np.nan  # it had none in training
    values = np.atleast_3d(assert_explained(model, held_out, device=device.name).shap_values().values)
    own = model.predict(held_out, pred_contrib=True).reshape(len(held_out), -1, 7)[..., :-1].swapaxes(1, 2)
    assert_close(values, own / (6 if model.boosting_type == "rf" else 1), 1e-5)


def test_lightgbm_frames_files_and_early_stopping(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "loan size": 1 + 1e-12 * random.integers(9, size=4000),
            "grade": pd.Categorical(random.choice(list("CAB"), 4000), list("CAB"), ordered=True),
            "town": pd.Categorical(random.integers(400, size=4000)).rename_categories(lambda code: f"town {code}"),
        }
    )
    y = (X["loan size"] - 1) * 1e12 + 3 * (X["grade"] == "A") + X["town"].cat.codes % 7 + random.normal(size=4000) * 3
    booster = lightgbm.train(
        {"verbose": -1, "min_data_per_group": 1, "cat_smooth": 1, "learning_rate": 0.7},
        lightgbm.Dataset(X[:3000], y[:3000]),
        valid_sets=[lightgbm.Dataset(X[3000:], y[3000:])],
        callbacks=[lightgbm.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    booster.save_model(tmp_path / "model.txt")
    rows = X[:200].assign(town=X["town"][:200].cat.add_categories("new town").mask(np.arange(200) % 9 == 0, "new town"))
    for explained, table in (
        (booster, rows[["town", "grade", "loan size"]]),
        (tmp_path / "model.txt", rows.astype({"town": str, "grade": str})),
    ):
        result = Explainer(explained, table).shap_values()
        assert result.feature_names == list(X.columns) and abs(result.values).mean(axis=0).min() > 0.3
        assert_close(result.values, booster.predict(rows, pred_contrib=True)[:, :-1], 1e-5)


def test_lightgbm_rounds_integer_arrays_to_float32():
    X = 2**24 + np.arange(400)[:, None] % 8
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(X.astype(float), X[:, 0] % 8)
    assert (model.predict(X) != model.predict(X.astype(float))).any()
    for rows in (X, X.astype(float)):
        values = Explainer(model, rows).shap_values()
        assert_close(values.values[:, 0] + values.base_values, model.predict(rows), 1e-5)


@pytest.mark.parametrize(
    "model",
    [lightgbm.LGBMRegressor(n_estimators=4, verbose=-1, linear_tree=True), xgboost.XGBRegressor(booster="gblinear")],
)
def test_linear_boosters_are_called(model):
    X, y, held_out = data("regression", categories=False)
    assert_explained(model.fit(X, y), held_out[:20], engine="predict")


SKLEARN = [
    (
        ensemble.GradientBoostingRegressor(n_estimators=99, learning_rate=1, n_iter_no_change=2, loss="huber"),
        "regression",
    ),
    (ensemble.GradientBoostingRegressor(n_estimators=5, init="zero"), "regression"),
    (ensemble.GradientBoostingClassifier(n_estimators=5, loss="exponential"), "binary"),
    (ensemble.GradientBoostingClassifier(n_estimators=5, subsample=0.5), "labelled"),
    (ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"), "positive"),
    (ensemble.HistGradientBoostingRegressor(max_iter=99, learning_rate=1, early_stopping=True), "regression"),
    (ensemble.HistGradientBoostingClassifier(max_iter=5), "binary"),
    (ensemble.HistGradientBoostingClassifier(max_iter=5), "labelled"),
]


@pytest.mark.parametrize("model, target", SKLEARN, ids=str)
def test_sklearn_boosting(model, target):
    histogram = type(model).__name__.startswith("Hist")
    X, y, held_out = data(target, categories=histogram)
    if histogram:
        held_out["home"] = held_out["home"].cat.rename_categories({"room": "unseen"})
        held_out.loc[:3, "income"] = np.inf, -np.inf, np.nan, 1e300
    else:
        X, held_out = X.fillna(0), held_out.fillna(0)
    explainer = assert_explained(model.fit(X, y), held_out)
    if not histogram:
        assert_close(explainer.impurity_importance().importances, model.feature_importances_, 1e-9)
        with pytest.raises(InputError, match="'debt' has no value in row 0"):
            Explainer(model, held_out.assign(debt=np.nan))


@pytest.mark.parametrize("model", [ensemble.GradientBoostingClassifier(n_estimators=5), SKLEARN[6][0]], ids=str)
def test_sklearn_boosting_agrees_with_shap(model):
    X, y, held_out = (rows.fillna(0) if hasattr(rows, "fillna") else rows for rows in data("binary", categories=False))
    model.fit(X, y)
    assert_close(Explainer(model, held_out).shap_values().values, shap.TreeExplainer(model).shap_values(held_out))


def test_a_custom_init_is_no_constant():
    X, y, held_out = (
        rows.fillna(0) if hasattr(rows, "fillna") else rows for rows in data("regression", categories=False)
    )
    model = ensemble.GradientBoostingRegressor(n_estimators=3, init=linear_model.LinearRegression()).fit(X, y)
    assert_explained(model, held_out[:9], engine="predict")


def test_scikit_learns_trees_refuse_infinity():
    X, y, held_out = data("regression", categories=False)
    with pytest.raises(InputError, match="'income' has inf in row 0, but the model's library refuses"):
        Explainer(ensemble.RandomForestRegressor(2).fit(X, y), held_out.assign(income=np.inf))


CATBOOST = [
    ({}, "regression", "gpuxai"),
    ({"nan_mode": "Max", "loss_function": "Poisson"}, "positive", "gpuxai"),
    ({"loss_function": "MultiRMSE"}, "two targets", "gpuxai"),
    ({"grow_policy": "Lossguide", "random_seed": 3}, "binary", "gpuxai"),
    ({"grow_policy": "Depthwise"}, "labelled", "gpuxai"),
    ({"depth": 8}, "labelled", "gpuxai"),
    ({"one_hot_max_size": 2}, "labelled", "predict"),
    ({"one_hot_max_size": 2}, "binary", "predict"),
]


@pytest.mark.parametrize("options, target, engine", CATBOOST, ids=str)
def test_catboost(options, target, engine, tmp_path):
    X, y, held_out = data(target)
    X, held_out = (rows.assign(home=rows["home"].cat.add_categories("none").fillna("none")) for rows in (X, held_out))
    held_out["home"] = held_out["home"].cat.rename_categories({"room": "unseen"})
    if "grow_policy" in options:
        # In such trees CatBoost's own SHAP adds up only for some seeds, and seldom with missing values.
        X, held_out = X.fillna({"debt": 1}), held_out.fillna({"debt": 1})
    kind = catboost.CatBoostClassifier if target in ("binary", "labelled") else catboost.CatBoostRegressor
    options = {
        "iterations": 8,
        "depth": 4,
        "one_hot_max_size": 50,
        "verbose": 0,
        "allow_writing_files": False,
        **options,
    }
    model = kind(cat_features=["home", "branch"], **options).fit(X, y)
    model.save_model(str(tmp_path / "model.cbm"))
    own = model.get_feature_importance(catboost.Pool(held_out, cat_features=["home", "branch"]), type="ShapValues")
    assert_close(own.sum(axis=-1).reshape(len(own), -1), raw(model, held_out))  # else it is no oracle
    for explained in (model, tmp_path / "model.cbm"):
        result = assert_explained(model, held_out, engine, explained).shap_values()
        assert result.engine == engine.replace("predict", "catboost")
        assert_close(np.atleast_3d(result.values), own.reshape(len(own), -1, 7)[..., :-1].swapaxes(1, 2))


def test_catboosts_own_shap_is_refused_where_it_is_wrong():
    X, y, _ = data("binary")
    X = X.drop(columns="home").astype({"branch": int})
    options = {"grow_policy": "Lossguide", "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(iterations=20, cat_features=["branch"], **options).fit(X, y)
    own = model.get_feature_importance(catboost.Pool(X, cat_features=["branch"]), type="ShapValues")
    if np.allclose(own.sum(axis=1), raw(model, X)[:, 0]):
        pytest.skip("this CatBoost is right")
    with pytest.raises(InputError, match="do not add up"):
        Explainer(model, X).shap_values()


def test_catboost_json_and_arrays(tmp_path):
    X, y, held_out = data("binary", categories=False)
    model = catboost.CatBoostClassifier(iterations=5, verbose=0, allow_writing_files=False).fit(X.to_numpy(), y)
    importances = model.feature_importances_ / 100
    model.set_scale_and_bias(0.5, [3])
    model.save_model(str(tmp_path / "model.json"), format="json")
    assert_explained(model, pd.DataFrame(held_out.to_numpy()), explained=tmp_path / "model.json")
    assert_close(Explainer(model, held_out).impurity_importance().importances, importances)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_an_offset_for_each_row(library, device):
    X, y, held_out = data("multiclass")
    offsets = np.random.default_rng(0).normal(size=(len(X), 3))
    own = offsets[: len(held_out)]
    if library == "xgboost":
        model = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, base_score=0.9).fit(
            X, y, base_margin=offsets
        )

        def margins(rows):
            return model.predict(rows, output_margin=True, base_margin=np.resize(own, (len(rows), 3)))
    else:
        model = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1).fit(X, y, init_score=offsets)

        def margins(rows):
            return model.predict(rows, raw_score=True) + np.resize(own, (len(rows), 3))

    def chances(rows):
        return np.exp(margins(rows)) / np.exp(margins(rows)).sum(axis=1, keepdims=True)

    table, labels = held_out.assign(a=own[:, 0], b=own[:, 1], c=own[:, 2]), chances(held_out).argmax(axis=1)
    for offset in (own, ["a", "b", "c"]):
        explainer = Explainer(model, table, labels, offset=offset, device=device.name)
        values, curves = explainer.shap_values(), explainer.ice("income", 4)["income"]
        assert_close(values.values.sum(axis=1) + values.base_values, margins(held_out), 1e-5)
        assert_close(
            curves.individual, oracles.individual_curves(chances, held_out, ["income"], curves.grid_values), 1e-5
        )
        assert explainer.permutation_importance().baseline_score == 1
    with pytest.raises(InputError, match="offset has 1 columns, but the model has 3 outputs"):
        Explainer(model, table, offset="a")


def test_a_forest_takes_no_offset():
    X, y, _ = data("regression", categories=False)
    with pytest.raises(InputError, match="offset is for boosted trees"):
        Explainer(ensemble.RandomForestRegressor(2).fit(X, y), X, offset=y)


def test_several_targets_by_name():
    X, y, _ = data("two targets", categories=False)
    model = ensemble.RandomForestRegressor(2).fit(X, y)
    result = Explainer(model, X.assign(loss=y[:, 0], size=y[:, 1]), ["loss", "size"]).permutation_importance()
    assert result.output_names == ["loss", "size"] and result.baseline_score == pytest.approx(model.score(X, y))


def test_the_best_estimator_of_a_search():
    X, y, held_out = data("binary", categories=False)
    search = model_selection.GridSearchCV(ensemble.RandomForestClassifier(3), {"max_depth": [1, 4]}, cv=2).fit(X, y)
    assert_explained(search.best_estimator_, held_out, explained=search)


@pytest.mark.parametrize("base", [xgboost.XGBRegressor, lightgbm.LGBMRegressor, ensemble.RandomForestRegressor])
def test_a_model_that_would_be_misread_is_refused(base):
    class Capped(base):
        def predict(self, X):
            return np.minimum(super().predict(X), 110)

    X, y, held_out = data("regression", categories=False)
    model = Capped(n_estimators=20).fit(X, y)
    with pytest.raises(InputError, match="would misread this model.*pass its predict"):
        Explainer(model, held_out)
    assert_explained(model, held_out[:4], "predict", model.predict)


@pytest.mark.parametrize(
    "kind", [xgboost.XGBRegressor, lightgbm.LGBMRegressor, catboost.CatBoostRegressor, ensemble.RandomForestRegressor]
)
def test_a_model_that_is_not_fitted(kind):
    with pytest.raises(InputError, match="is not fitted"):
        Explainer(kind(), np.ones((3, 2)))


def test_a_pickle_needs_consent(tmp_path):
    X, y, held_out = data("regression", categories=False)
    model = ensemble.RandomForestRegressor(2).fit(X, y)
    (tmp_path / "disguised.ubj").write_bytes(pickle.dumps(model))
    joblib.dump(model, tmp_path / "model.joblib", compress=3)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="a pickle runs code.*--allow-pickle"):
            Explainer(path, held_out)
        assert_explained(model, held_out, explained=path, allow_pickle=True)


@pytest.mark.parametrize(
    "content", [b"", b"hello", b'{"learner": 1', b"{L\x00", b"tree\nversion=v4\n", b"CBM1", b"\x80\x05x"]
)
def test_a_broken_model_file(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match="model file '.*model' was not loaded"):
        Explainer(tmp_path / "model", np.ones((3, 2)), allow_pickle=True)


def graded(grades, rows=400):
    """A grade on which the target depends, among columns that LightGBM could take for it."""
    random = np.random.default_rng(0)
    codes = random.integers(3, size=rows)
    X = pd.DataFrame({"count": random.integers(3, size=rows), "grade": np.array(grades)[codes], "constant": 1})
    return X.assign(income=random.normal(size=rows)), np.array([0.0, 5, 2])[codes] + X["count"]


def assert_explains(model, X, table):
    found = Explainer(model, table).shap_values()
    assert_close(found.values.sum(axis=1) + found.base_values, model.predict(X), 1e-5)


@pytest.mark.parametrize("declared", ["auto", ["count"]])
@pytest.mark.parametrize("ordered", [False, True])
def test_lightgbm_labels_find_their_column(ordered, declared, tmp_path):
    X, y = graded([1, 2, 3])
    typed = X.assign(grade=pd.Categorical(X["grade"], ordered=ordered))
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(typed, y, categorical_feature=declared)
    X.to_csv(tmp_path / "rows.csv", index=False)
    for table in (typed, X, tmp_path / "rows.csv"):
        assert_explains(model, typed, table)
    if declared == "auto":
        assert_explains(model, typed, X.astype({"count": "category"}))
    else:
        with pytest.raises(InputError, match="'count' by category but stores no usable labels"):
            Explainer(model, X.astype({"count": "category"}))


def test_lightgbm_labels_that_fit_two_columns_are_refused():
    X, y = graded([0, 1, 2])
    typed = X.assign(grade=pd.Categorical(X["grade"], [2, 0, 1], ordered=True))
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(typed, y)
    assert_explains(model, typed, typed)
    with pytest.raises(InputError, match="does not store which"):
        Explainer(model, X)


def test_numeric_labels_with_decimal_commas(tmp_path):
    X, y = graded([0.5, 1.0, 2.5])
    typed = X.astype({"grade": "category"})
    X.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    assert_explains(lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(typed, y), typed, tmp_path / "rows.csv")


@pytest.mark.parametrize("one_hot", [1, 5])
@pytest.mark.parametrize(
    "grades", [[" a", " b", " c"], ["01", "02", "10"], ["1.0", "2.0", "3.0"], ["a", "None", "b"], [True, False, True]]
)
def test_catboost_is_given_labels_as_it_was_fitted_on_them(grades, one_hot, tmp_path):
    X, y = graded(grades)
    options = {"cat_features": ["grade"], "one_hot_max_size": one_hot, "allow_writing_files": False}
    model = catboost.CatBoostRegressor(10, depth=3, verbose=0, **options).fit(X, y)
    X.to_csv(tmp_path / "rows.csv", index=False)
    for table in (X, tmp_path / "rows.csv"):
        assert_explains(model, X, table)
