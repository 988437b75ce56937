"""Small fitted models of every kind, each with its rows and its library's own predictions."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import oracles
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree

from gpuxai import Explainer

ROWS = 150
SKLEARN_HAS_CATEGORIES = "categorical_features" in tree.DecisionTreeRegressor().get_params()


def records(rows, seed, categories=True):
    """Correlated, integer, categorical and missing values, and the constant `unused`. Also a score to learn."""
    random = np.random.default_rng(seed)
    income, noise = random.normal(size=(2, rows))
    loans, home, branch = random.integers(6, size=rows), random.integers(3, size=rows), random.integers(40, size=rows)
    X = pd.DataFrame({"income": income, "debt": np.exp(0.6 * income + noise), "loans": loans})
    score = income * (1 + (home == 1)) - np.log(X["debt"]) + 0.5 * (loans > 2) + (branch % 3 == 0)
    X["home"] = pd.Categorical.from_codes(home, ["flat", "house", "room"]) if categories else home.astype(float)
    X["branch"] = pd.Categorical.from_codes(branch, range(100, 140)) if categories else branch
    X["unused"] = random.normal(size=rows) if seed else 0.0
    for name in ("debt", "home"):
        X.loc[random.random(rows) < 0.15, name] = np.nan
    return X, np.asarray(score + X["debt"].isna() + 0.4 * random.normal(size=rows))


TARGETS = {
    "regression": lambda score: 10 * score + 100,
    "binary": lambda score: (score > 1).astype(int),
    "multiclass": lambda score: np.digitize(score, [0, 1.5]),
    "labelled": lambda score: np.array(["poor", "fair", "good"])[np.digitize(score, [0, 1.5])],
    "two targets": lambda score: np.column_stack([score, np.abs(score)]),
}


@dataclass
class Case:
    model: object
    X: pd.DataFrame
    y: np.ndarray

    def explainer(self, **options):
        return Explainer(self.model, self.X, self.y, **options)

    @property
    def classifier(self):
        return hasattr(self.model, "predict_proba")

    @cached_property
    def outputs(self):
        return self.predict(self.X).shape[1]

    def predict(self, X):
        if not self.classifier:
            return self.model.predict(X).reshape(len(X), -1)
        chances = self.model.predict_proba(X)
        return chances[:, 1:] if chances.shape[1] == 2 else chances

    def raw(self, X):
        if isinstance(self.model, xgboost.XGBModel):
            return self.model.predict(X, output_margin=True).reshape(len(X), -1)
        return self.predict(X)

    @cached_property
    def worth(self):
        if isinstance(self.model, xgboost.XGBModel):
            trees = oracles.xgboost_trees(self.model.get_booster(), self.X, self.outputs)
        else:
            trees = oracles.sklearn_trees(self.model, self.X, self.outputs)
        return oracles.path_dependent_worth(trees, self.X.shape[1])


def _xgboost(kind, **options):
    return lambda: kind(**{"n_estimators": 6, "max_depth": 4, "enable_categorical": True, "n_jobs": 1, **options})


def _sklearn(kind, **options):
    return lambda: kind(random_state=0, **options)


MODELS = {
    "xgboost regression": (_xgboost(xgboost.XGBRegressor, max_depth=8), "regression", True),
    "xgboost binary": (_xgboost(xgboost.XGBClassifier), "binary", True),
    "xgboost multiclass": (_xgboost(xgboost.XGBClassifier), "multiclass", True),
    "xgboost vector leaves": (_xgboost(xgboost.XGBClassifier, multi_strategy="multi_output_tree"), "multiclass", False),
    "tree regression": (_sklearn(tree.DecisionTreeRegressor), "regression", False),
    "forest multiclass": (_sklearn(ensemble.RandomForestClassifier, n_estimators=4), "labelled", False),
    "forest two targets": (_sklearn(ensemble.RandomForestRegressor, n_estimators=3, max_depth=5), "two targets", False),
    "extra trees binary": (_sklearn(ensemble.ExtraTreesClassifier, n_estimators=4), "binary", False),
    "forest categories": (
        _sklearn(ensemble.RandomForestRegressor, n_estimators=3, max_depth=6, categorical_features="from_dtype"),
        "regression",
        True,
    ),
    "extra trees categories": (
        _sklearn(ensemble.ExtraTreesClassifier, n_estimators=4, categorical_features="from_dtype"),
        "labelled",
        True,
    ),
}


@cache
def fitted(name):
    make, target, categories = MODELS[name]
    if "categories" in name and not SKLEARN_HAS_CATEGORIES:
        pytest.skip("scikit-learn's trees take categories from 1.10")
    (X, score), (held_out, held_out_score) = records(400, 0, categories), records(ROWS, 1, categories)
    return Case(make().fit(X, TARGETS[target](score)), held_out, TARGETS[target](held_out_score))
