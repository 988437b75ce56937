"""Reads scikit-learn's GradientBoosting and HistGradientBoosting."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from gpuxai.data.features import Feature
from gpuxai.data.inputs import Inputs
from gpuxai.kernels import links
from gpuxai.kernels.bins import just_above
from gpuxai.kernels.forest import LEAF, Forest, Tree, listed_levels
from gpuxai.models.model import Response
from gpuxai.models.predictor import Predictor, estimator_task
from gpuxai.models.sklearn_forests import encoded_levels, features_of, own_rows, tree_of
from gpuxai.models.trees import NoTrees, Reading

LINKS = {
    "IdentityLink": (links.Link(links.IDENTITY), "prediction"),
    "LogLink": (links.Link(links.EXP), "log of the prediction"),
    "LogitLink": (links.Link(links.SIGMOID), "log-odds"),
    "HalfLogitLink": (links.Link(links.SIGMOID, slope=2), "half the log-odds"),
    "MultinomialLogit": (links.Link(links.SOFTMAX), "log-odds"),
}


def read_exact(model: Any, inputs: Inputs) -> Reading:
    constant = isinstance(model.init_, str | DummyRegressor) or (
        isinstance(model.init_, DummyClassifier) and model.init_.strategy != "stratified"
    )
    if not constant:
        raise NoTrees
    features = features_of(model, inputs)
    trees = [tree_of(tree.tree_, features, slice(None)) for tree in model.estimators_.ravel()]
    outputs = model.estimators_.shape[1]
    trees = [
        replace(tree, value=tree.value * model.learning_rate, output=at % outputs) for at, tree in enumerate(trees)
    ]
    intercept = model._raw_predict_init(np.zeros((1, len(features)), np.float32))[0]
    return _reading(model, Forest(trees, len(features), intercept), features, model.feature_importances_)


def read_histogram(model: Any, inputs: Inputs) -> Reading:
    # Its trees number the categorical columns first.
    categorical = np.zeros(len(inputs.names), bool) if model.is_categorical_ is None else model.is_categorical_
    columns = np.argsort(~categorical, kind="stable")
    encoded = model._preprocessor.named_transformers_["encoder"].categories_ if categorical.any() else []
    levels = encoded_levels(categorical, encoded)
    features = [
        Feature(name, levels.get(at), unseen_is_missing=True, largest=np.inf) for at, name in enumerate(inputs.names)
    ]
    trees, gains = [], np.zeros(len(features))
    for predictors in model._predictors:
        for output, predictor in enumerate(predictors):
            nodes = predictor.nodes
            splits, feature = nodes["is_leaf"] == 0, columns[nodes["feature_idx"]]
            np.add.at(gains, feature[splits], nodes["gain"][splits])
            sets = []
            for node in np.flatnonzero(splits & (nodes["is_categorical"] > 0)):
                words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
                sets.append(
                    listed_levels(node, np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")), True)
                )
            tree = Tree(
                left=np.where(splits, nodes["left"].astype(int), LEAF),
                right=nodes["right"],
                feature=feature,
                threshold=just_above(nodes["num_threshold"]),
                missing_left=nodes["missing_go_to_left"],
                cover=nodes["count"],
                value=nodes["value"][:, None],
                output=output,
                set_splits=sets,
            )
            trees.append(tree)
    return _reading(model, Forest(trees, len(features), model._baseline_prediction.ravel()), features, gains)


def _reading(model: Any, forest: Forest, features: list[Feature], gains: np.ndarray) -> Reading:
    link, raw_unit = LINKS[type(model._loss.link).__name__]
    task = replace(estimator_task(model), raw_unit=raw_unit)

    def predict(values: np.ndarray, response: Response) -> np.ndarray:
        responses = Predictor(model, task)(own_rows(model, values, features), response)
        return np.asarray(np.log(responses) if response == "raw" and link.kind == links.EXP else responses)

    return Reading(forest, link, features, task, gains, predict, offset="adds")
