"""Reads XGBoost's models from their JSON form."""

import json
from functools import partial
from typing import Any

import numpy as np
import xgboost
from scipy.special import softmax

from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.kernels import links
from gpuxai.kernels.forest import LEAF, Forest, LevelSplits, Tree, first_rounding_above, first_rounding_to
from gpuxai.models.frames import as_frame
from gpuxai.models.model import Response, Task
from gpuxai.models.trees import Reading
from gpuxai.models.xgboost_shap import XgboostShap

LINKS = {
    "binary:logistic": (links.SIGMOID, "probability", "log-odds"),
    "reg:logistic": (links.SIGMOID, "probability", "log-odds"),
    "binary:logitraw": (links.IDENTITY, "log-odds", "log-odds"),
    "binary:hinge": (links.POSITIVE, "share predicted positive", "margin"),
    "multi:softprob": (links.SOFTMAX, "probability", "log-odds"),
    "multi:softmax": (links.SOFTMAX, "probability", "log-odds"),
    **dict.fromkeys(
        ["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"],
        (links.EXP, "prediction", "log of the prediction"),
    ),
}


def load_file(content: bytes) -> xgboost.Booster:
    booster = xgboost.Booster()
    try:
        booster.load_model(bytearray(content))
    except (xgboost.core.XGBoostError, UnicodeError):
        raise InputError("XGBoost cannot load it as a .json or .ubj model") from None
    return booster


def read(model: Any) -> Reading:
    booster, missing = _unwrap(model)
    learner = json.loads(booster.save_raw("json"))["learner"]
    ensemble = learner["gradient_booster"]
    dump = ensemble.get("gbtree", ensemble)["model"]
    if not dump.get("trees"):
        raise InputError("This XGBoost model has no trees.")
    weights = ensemble.get("weight_drop") or dump.get("weight_drop") or [1.0] * len(dump["trees"])
    trees = [_tree(*tree) for tree in zip(dump["trees"], dump["tree_info"], weights, strict=True)]
    features = _features(booster, learner, dump, missing)
    objective = learner["objective"]["name"]
    link, unit, raw_unit = LINKS.get(objective, (links.IDENTITY, "prediction", "prediction"))
    forest = Forest(trees, len(features), _intercept(booster))
    gains = np.concatenate([tree["loss_changes"] for tree in dump["trees"]])
    splits = np.concatenate([tree.left for tree in trees]) != LEAF
    on = np.concatenate([tree.feature for tree in trees])

    def predict(values: np.ndarray, response: Response) -> np.ndarray:
        labelled = any(feature.levels for feature in features) and not any(feature.coded for feature in features)
        rows = as_frame(values, features) if labelled else values
        voting = objective == "multi:softmax"
        kind = "margin" if response == "raw" or voting else "value"
        predicted = booster.inplace_predict(rows, predict_type=kind, validate_features=False)
        return np.asarray(softmax(predicted, axis=1) if voting and response == "auto" else predicted)

    return Reading(
        forest=forest,
        link=link,
        features=features,
        named=booster.feature_names is not None,
        task=_task(model, learner, forest.outputs, unit, raw_unit),
        impurity=np.bincount(on[splits], gains[splits], len(features)),
        predict=predict,
        xgboost_shap=partial(XgboostShap, booster, forest.outputs, raw_unit),
    )


def _unwrap(model: Any) -> tuple[xgboost.Booster, float]:
    """The trees that `model.predict` uses, and the value that it reads as missing."""
    if isinstance(model, xgboost.Booster):
        if not _rounds(model):
            raise InputError("This XGBoost model has no trees. Train it first.")
        return _on_cpu(model), np.nan
    if not model.__sklearn_is_fitted__():
        raise InputError(f"This {type(model).__name__} is not fitted. Call its fit method first.")
    booster = model.get_booster()
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    return _on_cpu(booster), np.nan if model.missing is None else model.missing


def _rounds(booster: xgboost.Booster) -> int:
    try:
        return booster.num_boosted_rounds()
    except xgboost.core.XGBoostError:
        return 0


def _on_cpu(booster: xgboost.Booster) -> xgboost.Booster:
    """A copy without the training settings, so that the user's is never changed and no GPU is needed here."""
    return load_file(booster.save_raw("ubj"))


def _tree(dump: dict[str, Any], output: int, weight: float) -> Tree:
    left, right = np.array(dump["left_children"]), np.array(dump["right_children"])
    conditions = np.array(dump["split_conditions"], np.float32)
    width = int(dump["tree_param"]["size_leaf_vector"])
    value = conditions[:, None]
    if width > 1:
        value = np.array(dump["leaf_weights"], np.float32).reshape(-1, width)[np.where(left == LEAF, right, 0)]
    level_splits = []
    listed = np.array(dump["categories"], np.int64)
    for node, start, size in zip(
        dump["categories_nodes"], dump["categories_segments"], dump["categories_sizes"], strict=True
    ):
        if left[node] != LEAF:
            goes_left = np.ones((1, listed[start : start + size].max(initial=0) + 2), bool)
            goes_left[0, listed[start : start + size]] = False
            level_splits.append(LevelSplits(np.array([node]), goes_left))
    return Tree(
        left=left,
        right=right,
        feature=np.array(dump["split_indices"]),
        threshold=first_rounding_to(conditions),
        missing_left=np.array(dump["default_left"], bool),
        cover=np.array(dump["sum_hessian"]),
        value=value.astype(np.float64) * weight,
        output=output,
        level_splits=level_splits,
    )


def _features(booster: xgboost.Booster, learner: dict[str, Any], dump: dict[str, Any], missing: float) -> list[Feature]:
    count = booster.num_features()
    kinds = learner["feature_types"] or ["float"] * count
    encodings = dump.get("cats", {}).get("enc") or [{}] * count
    cut = np.array([missing], np.float32)
    sentinel = None if np.isnan(missing) else (float(first_rounding_to(cut)[0]), float(first_rounding_above(cut)[0]))
    features = []
    for name, kind, encoding in zip(booster.feature_names or range(count), kinds, encodings, strict=True):
        levels = _levels(encoding) if kind == "c" else None
        coded = kind == "c" and levels is None
        features.append(Feature(name, levels, coded, arrays_hold_codes=True, largest=np.inf, sentinel=sentinel))
    return features


def _levels(encoding: dict[str, Any]) -> tuple[Any, ...] | None:
    if "offsets" not in encoding:
        return tuple(encoding.get("values", ())) or None
    # The versions that store text under "values" cut labels short at the first letter beyond ASCII.
    if not encoding["offsets"] or any(not 0 <= byte < 128 for byte in encoding.get("values", ())):
        return None
    text, offsets = bytes(encoding.get("utf8_bytes") or encoding.get("values", ())), encoding["offsets"]
    return tuple(text[start:stop].decode() for start, stop in zip(offsets, offsets[1:], strict=False))


def _intercept(booster: xgboost.Booster) -> np.ndarray:
    """The margin less the margin with no offset. This holds for every objective, however it stores its base score."""
    row = np.full((1, booster.num_features()), np.nan, np.float32)
    margin = partial(
        booster.inplace_predict, row, iteration_range=(0, 1), predict_type="margin", validate_features=False
    )
    whole = margin()
    return np.ravel(whole.astype(np.float64) - margin(base_margin=np.zeros_like(whole)))


def _task(model: Any, learner: dict[str, Any], outputs: int, unit: str, raw_unit: str) -> Task:
    objective = learner["objective"]["name"]
    if isinstance(model, xgboost.Booster):
        saved = json.loads(learner["attributes"].get("scikit_learn", "{}")).get("_estimator_type")
        classifier = saved == "classifier" if saved else objective.startswith(("binary:", "multi:"))
    else:
        classifier = isinstance(model, xgboost.XGBClassifier)
    if not classifier:
        return Task("regression", unit, raw_unit, precision=np.float32)
    if objective.startswith("multi:"):
        return Task("multiclass", unit, raw_unit, tuple(range(outputs)), np.float32)
    return Task("binary" if outputs == 1 else "multilabel", unit, raw_unit, (0, 1), np.float32)
