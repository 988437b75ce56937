"""Reads LightGBM's models from their text form, which unlike its JSON keeps infinite cuts."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from gpuxai.data.features import Feature, is_text, plain
from gpuxai.data.inputs import LABELLED, Inputs, Signature
from gpuxai.errors import InputError
from gpuxai.kernels import links
from gpuxai.kernels.bins import just_above
from gpuxai.kernels.forest import LEAF, Forest, Tree, listed_levels
from gpuxai.models.frames import library_rows
from gpuxai.models.generic import called_directly
from gpuxai.models.model import Response, Task
from gpuxai.models.predictor import Predictor, estimator_task
from gpuxai.models.trees import NoTrees, Reading

ZERO = float(np.float32(1e-35))
"""LightGBM reads any magnitude up to this as 0."""

CATEGORICAL, DEFAULT_LEFT = 1, 2
NAN_IS_ZERO, ZERO_IS_MISSING = 0, 1

LINKS = {
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy"], (links.SIGMOID, "probability", "log-odds")),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], (links.EXP, "prediction", "log of the prediction")),
    "multiclass": (links.SOFTMAX, "probability", "log-odds"),
    "cross_entropy_lambda": (links.SOFTPLUS, "prediction", "margin"),
    "sqrt": (links.SIGNED_SQUARE, "prediction", "square root of the prediction"),
}


def load_file(path: Path, content: bytes) -> lightgbm.Booster:
    if b"\nend of trees" not in content:  # LightGBM can abort the process on a file that is cut short
        raise InputError("this LightGBM model is cut short")
    try:
        return lightgbm.Booster(model_str=content.decode().replace("\r\n", "\n"))
    except (lightgbm.basic.LightGBMError, ValueError) as error:
        raise InputError(f"LightGBM cannot load it: {error}") from None


def _booster(model: Any) -> lightgbm.Booster:
    return model if isinstance(model, lightgbm.Booster) else model.booster_


def signature(model: Any) -> Signature:
    names = _booster(model).feature_name()
    return Signature(None if names == [f"Column_{at}" for at in range(len(names))] else names, len(names))


def read(model: Any, inputs: Inputs) -> Reading:
    booster = _booster(model)
    head, *blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    header, dumps = _fields(head), [_fields(block) for block in blocks]
    if not dumps:
        raise InputError("This LightGBM model has no trees.")
    outputs, objective = int(header["num_tree_per_iteration"]), header.get("objective", "custom").split()
    link, unit, raw_unit = LINKS.get(
        "sqrt" if "sqrt" in objective else objective[0], (links.IDENTITY, "prediction", "prediction")
    )
    slope = next((float(word.removeprefix("sigmoid:")) for word in objective if word.startswith("sigmoid:")), 1.0)
    task = _task(model, objective[0], outputs, unit, raw_unit if slope == 1 else "margin")

    on, rules, gains = (
        np.concatenate([_array(dump, key) for dump in dumps])
        for key in ("split_feature", "decision_type", "split_gain")
    )
    on, rules = on.astype(int), rules.astype(int)
    features = _features(booster, header["feature_infos"].split(), inputs)
    modes = np.where(rules & CATEGORICAL, -1, _missing_modes(rules))
    weight = outputs / len(dumps) if "average_output" in header else 1.0
    blanked = np.unique(on[modes == ZERO_IS_MISSING])
    if any(dump.get("is_linear") == "1" for dump in dumps) or (modes[np.isin(on, blanked)] != ZERO_IS_MISSING).any():
        raise NoTrees(called_directly(features, partial(_predict, model, features, task, weight), task, inputs))
    predict = partial(_predict, model, features.copy(), task, weight)
    for at in blanked:
        features[at] = replace(features[at], sentinel=(-ZERO, float(np.nextafter(ZERO, 1))))
    trees = [_tree(dump, at % outputs) for at, dump in enumerate(dumps)]
    forest = Forest(trees, len(features), np.zeros(outputs), averaged="average_output" in header)
    impurity = np.bincount(on, gains, len(features))
    return Reading(forest, links.Link(link, slope), features, task, impurity, predict, offset="adds")


def _predict(
    model: Any, features: list[Feature], task: Task, weight: float, values: np.ndarray, response: Response
) -> np.ndarray:
    rows, booster = library_rows(values, features), _booster(model)
    # A subclass may predict something else, and then the check must see it.
    if response == "auto" and not type(model).__module__.startswith("lightgbm") and model is not booster:
        return np.asarray(Predictor(model, task)(library_rows(values, features, [f.name for f in features]), response))
    predicted = np.reshape(booster.predict(rows, raw_score=response == "raw"), (len(values), -1))
    return predicted * weight if response == "raw" else predicted


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.splitlines())}


def _array(dump: dict[str, str], key: str, dtype: type = np.float64) -> np.ndarray:
    return np.array(dump.get(key, "").split(), dtype)


def _missing_modes(rules: np.ndarray) -> np.ndarray:
    return rules >> 2 & 3


def _tree(dump: dict[str, str], output: int) -> Tree:
    """LightGBM numbers its splits and its leaves apart. Here the leaves follow the splits."""
    leaves, cuts, rules = _array(dump, "leaf_value"), _array(dump, "threshold"), _array(dump, "decision_type", int)

    def with_leaves(values: np.ndarray, filler: Any = 0) -> np.ndarray:
        return np.append(values, np.full(len(leaves), filler, values.dtype))

    def children(key: str) -> np.ndarray:
        child = _array(dump, key, int)
        return with_leaves(np.where(child < 0, len(cuts) + ~child, child), LEAF)

    starts, words = _array(dump, "cat_boundaries", int), _array(dump, "cat_threshold", np.uint32)
    sets = []
    for node in np.flatnonzero(rules & CATEGORICAL):
        bits = np.unpackbits(words[slice(*starts[int(cuts[node]) :][:2])].view(np.uint8), bitorder="little")
        sets.append(listed_levels(node, np.flatnonzero(bits), go_left=True))
    missing_left = np.where(_missing_modes(rules) == NAN_IS_ZERO, cuts >= 0, rules & DEFAULT_LEFT > 0)
    missing_left &= rules & CATEGORICAL == 0
    thresholds = np.where((cuts >= -ZERO) & (cuts < 0), -ZERO, just_above(np.where(abs(cuts) <= ZERO, ZERO, cuts)))
    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=with_leaves(_array(dump, "split_feature", int)),
        threshold=with_leaves(thresholds),
        missing_left=with_leaves(missing_left),
        cover=np.append(_array(dump, "internal_count")[: len(cuts)], _array(dump, "leaf_count") if len(cuts) else 1),
        value=np.append(np.zeros(len(cuts)), leaves)[:, None],
        output=output,
        set_splits=sets,
    )


def _features(booster: lightgbm.Booster, infos: list[str], inputs: Inputs) -> list[Feature]:
    declared = {at for at, info in enumerate(infos) if re.fullmatch(r"[-\d:]+", info)}
    levels = dict(_labelled(booster.pandas_categorical or [], declared, infos, inputs))
    options: dict[str, Any] = {"arrays_hold_codes": True, "unseen_is_missing": True, "rounds_integer_arrays": True}
    return [
        Feature(name, levels.get(at), coded=at in declared and at not in levels, largest=np.inf, **options)
        for at, name in enumerate(inputs.names)
    ]


def _labelled(lists: list[list[Any]], declared: set[int], infos: list[str], inputs: Inputs) -> list[tuple[int, Any]]:
    """LightGBM keeps the labels of the training frame's category columns, in order, but not which columns they were.

    They are the columns whose types and values fit the labels best. A tie that would change a prediction is refused.
    """
    if not lists:
        return []
    spans = {
        at: [float(end) for end in re.findall(r"[^][:]+", info)] for at, info in enumerate(infos) if info != "none"
    }
    # A category column reached the trees as codes, so the model saw nothing in it but small whole numbers.
    possible = np.ones((len(lists), len(infos)), bool)
    for at, span in spans.items():
        codes = all(end.is_integer() for end in span) and (at in declared or min(span) >= 0)
        possible[:, at] = [codes and max(span) < len(labels) for labels in lists]
    places = np.flatnonzero(possible.any(axis=0)).tolist()
    typed = {at for at, kind in enumerate(inputs.kinds) if kind in LABELLED}
    merits = np.where(possible, [0.25 * (at in typed) + 0.01 * (at in declared) for at in range(len(infos))], -np.inf)
    textual = all(is_text(label) for labels in lists for label in labels[:1])
    if not inputs.bare_array and not (textual and len(typed) == len(lists)):
        for at, found in zip(places, inputs.labels(places), strict=True):
            for own in np.flatnonzero(possible[:, at]):
                merits[own, at] += _evidence(found, lists[own], spans.get(at, [-np.inf, np.inf]))
    early, late = _best_places(merits), [len(infos) - 1 - at for at in _best_places(merits[::-1, ::-1])[::-1]]
    if early and all(
        one == other or labels == list(range(len(labels))) or not {one, other} & spans.keys()
        for one, other, labels in zip(early, late, lists, strict=True)
    ):
        return list(zip(early, map(tuple, lists), strict=True))
    if inputs.bare_array:
        return []
    raise InputError(
        f"This LightGBM model was trained on {len(lists)} category columns, but does not store which. "
        "Give a frame or a Parquet file in which those columns, and no others, have the category type."
    )


def _evidence(found: list[Any], labels: list[Any], span: list[float]) -> float:
    """The share of a column's values that are among the labels, less the share in the span that the model saw."""
    known = Feature("", tuple(labels))
    numbers = [number for number in map(plain, found) if isinstance(number, int | float)]
    as_labels = sum(known.code_of(value) is not None for value in found)
    return (as_labels - sum(min(span) <= number <= max(span) for number in numbers)) / max(len(found), 1)


def _best_places(merits: np.ndarray) -> list[int]:
    """A column for each row, ascending, with the greatest total, and the earliest among equals. Empty if none fit."""
    totals = [np.round(merits[0] * 1e6)]  # whole numbers, whose sums tie exactly
    for row in merits[1:]:
        totals.append(np.round(row * 1e6) + np.append(-np.inf, np.maximum.accumulate(totals[-1])[:-1]))
    if np.isinf(totals[-1].max()):
        return []
    places = [merits.shape[1]]
    for total in reversed(totals):
        places.insert(0, int(total[: places[0]].argmax()))
    return places[:-1]


def _task(model: Any, objective: str, outputs: int, unit: str, raw_unit: str) -> Task:
    if isinstance(model, lightgbm.LGBMClassifier):
        return replace(estimator_task(model, raw_unit), unit=unit)
    if isinstance(model, lightgbm.Booster) and objective in ("binary", "multiclass", "multiclassova"):
        return Task("binary" if outputs == 1 else "multiclass", unit, raw_unit, tuple(range(max(outputs, 2))))
    return Task("regression", unit, raw_unit)
