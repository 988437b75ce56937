"""Reads XGBoost's models from their binary JSON form."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xgboost

from gpuxai.data.features import FLOAT32_MAX, Feature
from gpuxai.data.inputs import Inputs, Signature
from gpuxai.errors import InputError
from gpuxai.kernels import links
from gpuxai.kernels.forest import (
    LEAF,
    Forest,
    Tree,
    first_rounding_above,
    first_rounding_to,
    for_each_tree,
    listed_levels,
)
from gpuxai.models import ubjson
from gpuxai.models.frames import library_rows
from gpuxai.models.generic import called_directly
from gpuxai.models.model import Response, Task
from gpuxai.models.predictor import Predictor
from gpuxai.models.trees import NoTrees, Reading
from gpuxai.models.xgboost_shap import XgboostShap

LINKS = {
    "binary:logistic": (links.SIGMOID, "probability", "log-odds"),
    "reg:logistic": (links.SIGMOID, "probability", "log-odds"),
    "binary:logitraw": (links.IDENTITY, "log-odds", "log-odds"),
    "binary:hinge": (links.POSITIVE, "share predicted positive", "margin"),
    "multi:softprob": (links.SOFTMAX, "probability", "log-odds"),
    "multi:softmax": (links.SOFTMAX, "probability", "log-odds"),
    "reg:quantileerror": (links.SORTED, "prediction", "prediction"),
    "reg:expectileerror": (links.RISING, "prediction", "margin"),
    **dict.fromkeys(
        ["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"],
        (links.EXP, "prediction", "log of the prediction"),
    ),
}


def load_file(path: Path, content: bytes) -> xgboost.Booster:
    """A file that a wrapper saved after early stopping is the model that the wrapper would load from it."""
    booster = _load(content)
    return _until_best(booster) if booster.attr("scikit_learn") else booster


def _load(content: bytes | bytearray) -> xgboost.Booster:
    booster = xgboost.Booster()
    try:
        booster.load_model(bytearray(content))
    except (xgboost.core.XGBoostError, UnicodeError):
        raise InputError("XGBoost cannot load it as a .json or .ubj model") from None
    return booster


def _until_best(booster: xgboost.Booster) -> xgboost.Booster:
    if (best := booster.attr("best_iteration")) is None or "gblinear" in booster.save_config():
        return booster
    trimmed = booster[: int(best) + 1]
    trimmed.set_attr(scikit_learn=booster.attr("scikit_learn"))
    return trimmed


def _booster(model: Any) -> xgboost.Booster:
    """The trees that `model.predict` uses."""
    return model if isinstance(model, xgboost.Booster) else _until_best(model.get_booster())


def signature(model: Any) -> Signature:
    booster = model if isinstance(model, xgboost.Booster) else model.get_booster()
    try:
        return Signature(booster.feature_names, booster.num_features())
    except xgboost.core.XGBoostError:
        raise InputError("This XGBoost model has no trees. Train it first.") from None


def read(model: Any, inputs: Inputs) -> Reading:
    # A copy without the training settings, so that the user's is never changed and no GPU is needed here.
    booster = _load(content := _booster(model).save_raw("ubj"))
    learner = ubjson.loads(content)["learner"]
    ensemble, objective = learner["gradient_booster"], learner["objective"]["name"]
    dump = ensemble.get("gbtree", ensemble)["model"]
    features = _features(inputs, learner, dump, getattr(model, "missing", None))
    link, unit, raw_unit = LINKS.get(objective, (links.IDENTITY, "prediction", "prediction"))
    sizes = learner["learner_model_param"]
    task = _task(model, learner, max(int(sizes["num_class"]), int(sizes["num_target"])), unit, raw_unit)
    own = partial(_predict, booster, features, objective == "multi:softmax")
    if ensemble["name"] == "gblinear":
        raise NoTrees(called_directly(features, own, task, inputs))
    if not dump["trees"]:
        raise InputError("This XGBoost model has no trees. Train it first.")
    trees = _trees(dump, ensemble.get("weight_drop", dump.get("weight_drop", [])))
    forest = Forest(trees, len(features), _intercept(booster))
    gains = np.concatenate([tree["loss_changes"] for tree in dump["trees"]])
    splits = np.concatenate([tree.left for tree in trees]) != LEAF
    on = np.concatenate([tree.feature for tree in trees])
    # A subclass may predict something else, and then the check must see it.
    foreign = not type(model).__module__.startswith("xgboost")

    def predict(values: np.ndarray, response: Response) -> np.ndarray:
        if foreign and response == "auto" and not isinstance(model, xgboost.Booster):
            return np.asarray(Predictor(model, task)(library_rows(values, features, booster.feature_names), response))
        return own(values, response)

    if link == links.SORTED and not _sorts_quantiles(booster, forest.outputs):
        link = links.IDENTITY
    return Reading(
        forest=forest,
        link=links.Link(link),
        features=features,
        task=task,
        impurity=np.bincount(on[splits], gains[splits], len(features)),
        predict=predict,
        offset="replaces the intercept",
        absent_is_missing=True,
        xgboost_shap=partial(XgboostShap, booster, forest.outputs, raw_unit),
    )


def _predict(
    booster: xgboost.Booster, features: list[Feature], voting: bool, values: np.ndarray, response: Response
) -> np.ndarray:
    values = values.clip(-FLOAT32_MAX, FLOAT32_MAX)  # a DMatrix refuses what inplace_predict reads as these
    if any(feature.coded for feature in features):
        matrix = xgboost.DMatrix(values, feature_types=booster.feature_types, enable_categorical=True)
    else:
        matrix = xgboost.DMatrix(library_rows(values, features), enable_categorical=True)
    predicted = booster.predict(matrix, output_margin=response == "raw" or voting, validate_features=False)
    predicted = predicted.reshape(len(values), -1)
    if voting and response == "auto":
        from scipy.special import softmax

        predicted = softmax(predicted, axis=1)
    return np.asarray(predicted)


def _trees(dump: dict[str, Any], dropout: Any) -> list[Tree]:
    trees = dump["trees"]
    thresholds = for_each_tree(first_rounding_to, [tree["split_conditions"] for tree in trees])
    covers = for_each_tree(_as_printed, [tree["sum_hessian"] for tree in trees])
    weights = _as_printed(dropout) if len(dropout) else np.ones(len(trees))
    return [_tree(*own) for own in zip(trees, thresholds, covers, map(int, dump["tree_info"]), weights, strict=True)]


def _as_printed(numbers: Any) -> np.ndarray:
    """Float32s as the decimals of a JSON dump. The hashes that reports store are of those."""
    return np.asarray(pa.array(np.asarray(numbers, np.float32)).cast(pa.string()).cast(pa.float64()))


def _tree(dump: dict[str, Any], threshold: np.ndarray, cover: np.ndarray, output: int, weight: float) -> Tree:
    left, right, conditions = dump["left_children"], dump["right_children"], dump["split_conditions"]
    width = int(dump["tree_param"]["size_leaf_vector"])
    value = conditions[:, None]
    if width > 1:
        value = dump["leaf_weights"].reshape(-1, width)[np.where(left == LEAF, right, 0)]
    listed = np.array(dump["categories"], np.int64)
    segments = zip(dump["categories_nodes"], dump["categories_segments"], dump["categories_sizes"], strict=True)
    sets = [
        listed_levels(node, listed[at : at + size], go_left=False) for node, at, size in segments if left[node] != LEAF
    ]
    return Tree(
        left=left,
        right=right,
        feature=dump["split_indices"],
        threshold=threshold,
        missing_left=dump["default_left"],
        cover=cover,
        value=value.astype(np.float64) * weight,
        output=output,
        set_splits=sets,
    )


def _features(inputs: Inputs, learner: dict[str, Any], dump: dict[str, Any], missing: float | None) -> list[Feature]:
    count = len(inputs.names)
    kinds = learner["feature_types"] or ["float"] * count
    encodings = dump.get("cats", {}).get("enc") or [{}] * count
    cut = np.array([np.nan if missing is None else missing], np.float32)
    sentinel = None if np.isnan(cut[0]) else (float(first_rounding_to(cut)[0]), float(first_rounding_above(cut)[0]))
    features = []
    for name, kind, encoding in zip(inputs.names, kinds, encodings, strict=True):
        levels = _levels(encoding) if kind == "c" else None
        coded = kind == "c" and levels is None
        features.append(Feature(name, levels, coded, arrays_hold_codes=True, largest=np.inf, sentinel=sentinel))
    return features


def _levels(encoding: dict[str, Any]) -> tuple[Any, ...] | None:
    encoding = {name: np.asarray(values).tolist() for name, values in encoding.items()}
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

    def margin(base_margin: np.ndarray | None = None) -> np.ndarray:
        # Not inplace_predict, with which this difference is wrong for DART in 3.2.
        matrix = xgboost.DMatrix(row, base_margin=base_margin)
        return np.asarray(booster.predict(matrix, output_margin=True, iteration_range=(0, 1), validate_features=False))

    whole = margin()
    return np.ravel(whole.astype(np.float64) - margin(base_margin=np.zeros_like(whole)))


def _sorts_quantiles(booster: xgboost.Booster, outputs: int) -> bool:
    """Only some versions do."""
    row, falling = np.full((1, booster.num_features()), np.nan), -1e30 * np.arange(outputs)[None]
    return bool(
        (np.diff(np.ravel(booster.inplace_predict(row, base_margin=falling, validate_features=False))) > 0).all()
    )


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
