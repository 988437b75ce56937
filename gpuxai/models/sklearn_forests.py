"""Reads scikit-learn's trees, random forests and extra trees."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from gpuxai.data.features import Feature
from gpuxai.data.inputs import Inputs
from gpuxai.kernels import links
from gpuxai.kernels.forest import Forest, SetSplits, Tree, first_rounding_above
from gpuxai.models.frames import library_rows
from gpuxai.models.model import Response
from gpuxai.models.predictor import Predictor, estimator_task
from gpuxai.models.trees import Reading

BITSET, HASH = 1, 2


def read(model: Any, inputs: Inputs) -> Reading:
    if getattr(model, "n_jobs", None):
        model = copy.copy(model)
        model.n_jobs = None  # a pool takes longer to start than the few rows of the check do
    task, features = estimator_task(model), features_of(model, inputs)
    task = replace(task, raw_unit=task.unit)
    positive_classes = task.kind in ("binary", "multilabel")
    outputs = slice(1, None, 2) if positive_classes else slice(None)
    trees = [tree_of(tree.tree_, features, outputs) for tree in getattr(model, "estimators_", [model])]

    def predict(values: np.ndarray, response: Response) -> np.ndarray:
        return np.asarray(Predictor(model, task)(own_rows(model, values, features), "auto"))

    forest = Forest(trees, len(features), np.zeros(trees[0].value.shape[1]), averaged=True)
    link, importances = links.Link(links.IDENTITY), model.feature_importances_
    return Reading(forest, link, features, task, importances, predict, sparse_takes_missing=False)


def own_rows(model: Any, values: np.ndarray, features: list[Feature]) -> Any:
    """With the model's own names for the columns, if it has any."""
    return library_rows(values, features, getattr(model, "feature_names_in_", None))


def encoded_levels(categorical: np.ndarray, categories: list[np.ndarray]) -> dict[int, tuple[Any, ...]]:
    """By column, without the NaN that an encoder lists among them."""
    encoded = zip(np.flatnonzero(categorical).tolist(), categories, strict=True)
    return {at: tuple(label for label in labels.tolist() if label == label) for at, labels in encoded}


def features_of(model: Any, inputs: Inputs) -> list[Feature]:
    levels = {}
    if getattr(model, "is_categorical_", None) is not None:
        levels = encoded_levels(model.is_categorical_, model._categorical_encoder.categories_)
    missing = get_tags(model).input_tags.allow_nan and getattr(model, "monotonic_cst", None) is None
    return [
        Feature(name, levels.get(at), unseen_is_missing=True, takes_missing=missing)
        for at, name in enumerate(inputs.names)
    ]


def tree_of(tree: Any, features: list[Feature], outputs: slice) -> Tree:
    nodes = tree.__getstate__()["nodes"]
    sets = []
    if "split_kind" in nodes.dtype.names:
        by_level = np.isin(nodes["split_kind"], (BITSET, HASH))
        for feature in np.unique(tree.feature[by_level]):
            own = np.flatnonzero(by_level & (tree.feature == feature))
            levels = len(features[feature].levels or ())
            sets.append(SetSplits(own, np.arange(1.0, levels), _levels_left(nodes[own], levels)))
    return Tree(
        left=tree.children_left,
        right=tree.children_right,
        feature=tree.feature,
        threshold=first_rounding_above(tree.threshold),
        missing_left=nodes["missing_go_to_left"],
        cover=tree.weighted_n_node_samples,
        value=tree.value.reshape(tree.node_count, -1)[:, outputs],
        set_splits=sets,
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
