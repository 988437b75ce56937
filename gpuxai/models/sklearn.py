"""Reads scikit-learn's trees, random forests and extra trees."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.kernels import links
from gpuxai.kernels.forest import Forest, LevelSplits, Tree, first_rounding_above
from gpuxai.models.frames import as_frame
from gpuxai.models.model import Response, Task
from gpuxai.models.trees import Reading

TREES = DecisionTreeClassifier, DecisionTreeRegressor
FORESTS = RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor
BITSET, HASH = 1, 2


def read(model: Any) -> Reading:
    if not isinstance(model, TREES + FORESTS):
        raise InputError(
            f"gpuxai reads scikit-learn's trees, random forests and extra trees, not {type(model).__name__}."
        )
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted. Call its fit method first.") from None
    task, features = _task(model), _features(model)
    outputs = slice(1, 2) if task.kind == "binary" else slice(None)
    trees = [_tree(tree.tree_, features, outputs) for tree in getattr(model, "estimators_", [model])]

    def predict(values: np.ndarray, response: Response) -> np.ndarray:
        rows = as_frame(values, features) if any(feature.levels for feature in features) else values
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(model.predict_proba(rows)[:, outputs] if task.classes else model.predict(rows))

    forest = Forest(trees, len(features), np.zeros(trees[0].value.shape[1]), averaged=True)
    named = hasattr(model, "feature_names_in_")
    return Reading(forest, links.IDENTITY, features, named, task, model.feature_importances_, predict)


def _task(model: Any) -> Task:
    if not is_classifier(model):
        return Task("regression", "prediction", "prediction")
    if model.n_outputs_ > 1:
        raise InputError("A scikit-learn classifier of several targets cannot be explained. Fit one for each target.")
    if len(model.classes_) < 2:
        raise InputError(f"The model was fitted on one class, {model.classes_.tolist()[0]!r}, so it explains nothing.")
    kind = "binary" if len(model.classes_) == 2 else "multiclass"
    return Task(kind, "probability", "probability", tuple(model.classes_.tolist()))  # type: ignore[arg-type]


def _features(model: Any) -> list[Feature]:
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else range(model.n_features_in_)
    levels = {}
    if getattr(model, "is_categorical_", None) is not None:
        encoded = zip(np.flatnonzero(model.is_categorical_), model._categorical_encoder.categories_, strict=True)
        levels = {at: tuple(v for v in labels.tolist() if v == v) for at, labels in encoded}
    missing = get_tags(model).input_tags.allow_nan and getattr(model, "monotonic_cst", None) is None
    return [
        Feature(name, levels.get(at), unseen_is_missing=True, takes_missing=missing) for at, name in enumerate(names)
    ]


def _tree(tree: Any, features: list[Feature], outputs: slice) -> Tree:
    nodes = tree.__getstate__()["nodes"]
    level_splits = []
    if "split_kind" in nodes.dtype.names:
        by_level = np.isin(nodes["split_kind"], (BITSET, HASH))
        for feature in np.unique(tree.feature[by_level]):
            own = np.flatnonzero(by_level & (tree.feature == feature))
            level_splits.append(LevelSplits(own, _levels_left(nodes[own], len(features[feature].levels or ()))))
    return Tree(
        left=tree.children_left,
        right=tree.children_right,
        feature=tree.feature,
        threshold=first_rounding_above(tree.threshold),
        missing_left=nodes["missing_go_to_left"],
        cover=tree.weighted_n_node_samples,
        value=tree.value.reshape(tree.node_count, -1)[:, outputs],
        level_splits=level_splits,
    )


def _levels_left(nodes: np.ndarray, levels: int) -> np.ndarray:
    words, codes = nodes["left_cat_bitset"], np.arange(levels, dtype=np.uint32)
    if nodes["split_kind"][0] == BITSET:
        return (words[:, codes // 32] >> (codes % 32)) & 1 == 1
    # Extra trees store a seed, and route a level by the last bit of its lowbias32 hash.
    hashed = words[:, :1] ^ codes
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        hashed = (hashed ^ (hashed >> shift)) * np.uint32(factor)
    return hashed & 1 == 1
