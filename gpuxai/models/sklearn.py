"""Picks the reader for one of scikit-learn's estimators."""

from typing import Any

from sklearn import ensemble, tree

from gpuxai.data.inputs import Inputs
from gpuxai.models import sklearn_boosting, sklearn_forests
from gpuxai.models.predictor import signature
from gpuxai.models.trees import NoTrees, Reading

__all__ = ["read", "signature"]

READERS = {
    (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor): sklearn_forests.read,
    (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor): sklearn_forests.read,
    (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor): sklearn_forests.read,
    (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor): sklearn_boosting.read_exact,
    (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor): sklearn_boosting.read_histogram,
}


def read(model: Any, inputs: Inputs) -> Reading:
    for kinds, reader in READERS.items():
        if isinstance(model, kinds):
            return reader(model, inputs)
    raise NoTrees
