"""Reads CatBoost's models from their JSON form.

Categories with few levels are one-hot, and run on the kernels. Others become target statistics,
which mix columns: such a model is explained by CatBoost's own predict and SHAP.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import catboost
import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.data.inputs import TEXT, Inputs, Signature, in_order
from gpuxai.errors import InputError
from gpuxai.kernels import links
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import Array
from gpuxai.kernels.forest import LEAF, Forest, SetSplits, Tree, first_rounding_above, listed_levels
from gpuxai.models.called import CalledModel, Stages
from gpuxai.models.frames import Form
from gpuxai.models.model import Attribution, Game, Response, Task
from gpuxai.models.predictor import Direct, estimator_task
from gpuxai.models.trees import NoTrees, Reading

UNSEEN = "a label that no model has seen"
MOST_TRIALS = 100_000

LINKS = {
    **dict.fromkeys(
        ["Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll", "MultiLogloss", "MultiCrossEntropy"],
        (links.SIGMOID, "probability", "log-odds"),
    ),
    **dict.fromkeys(["Poisson", "Tweedie"], (links.EXP, "prediction", "log of the prediction")),
    "MultiClass": (links.SOFTMAX, "probability", "log-odds"),
}


def load_file(path: Path, content: bytes) -> catboost.CatBoost:
    try:
        return catboost.CatBoost().load_model(str(path), "cbm" if content.startswith(b"CBM1") else "json")
    except catboost.CatBoostError as error:
        raise InputError(f"CatBoost cannot load it: {error}") from None


def signature(model: Any) -> Signature:
    if not model.is_fitted():
        raise InputError(f"This {type(model).__name__} is not fitted. Call its fit method first.")
    names = model.feature_names_
    return Signature(None if names == [str(at) for at in range(len(names))] else names, len(names))


def read(model: Any, inputs: Inputs) -> Reading:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise InputError("CatBoost's text and embedding features cannot be explained. Pass a function of the rows.")
    levels = _levels(model, inputs)
    form = _form(inputs, levels)
    features = list(form.features)
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    link, unit, raw_unit = LINKS.get(loss, (links.IDENTITY, "prediction", "prediction"))
    own = _Own(model, form, _task(model, loss, unit, raw_unit), link)

    every_level = np.zeros((max(map(len, levels.values()), default=1), len(features)))
    for at, labels in levels.items():
        every_level[:, at] = np.arange(len(every_level)) % max(len(labels), 1)
    first = inputs.first_rows(features)
    dump = _dump(model, own.pool(every_level) if levels else None)
    if dump["features_info"].get("ctrs") or loss == "RMSEWithUncertainty":
        raise NoTrees(_WithOwnShap(own, first))

    scale, bias = dump["scale_and_bias"]
    splits = _Splits(dump["features_info"], features)
    shapes = [*_oblivious(dump.get("oblivious_trees", [])), *map(_nested, dump.get("trees", []))]
    trees = splits.trees(shapes, scale)
    forest = Forest(trees, len(features), np.zeros(trees[0].value.shape[1]) + (bias or 0))
    return Reading(forest, links.Link(link), features, own.task, own.importance(), own.respond, offset="adds")


def _form(inputs: Inputs, levels: dict[int, tuple[Any, ...]]) -> Form:
    features = [
        Feature(name, levels.get(at), takes_missing=at not in levels, largest=np.inf)
        for at, name in enumerate(inputs.names)
    ]
    return Form(features, [TEXT if at in levels else "float64" for at in range(len(features))])


def _levels(model: Any, inputs: Inputs) -> dict[int, tuple[Any, ...]]:
    """CatBoost keeps only the hash of a label's text. Its predictions tell whether a file's "01" is "01" or 1 to it."""
    places = model.get_cat_feature_indices()
    found = {
        at: {_whole(text): _whole(label) for text, label in own.items()}
        for at, own in zip(places, inputs.spellings(places), strict=True)
    }
    for at, own in found.items():
        if doubtful := [text for text, label in own.items() if label is None or _text(label) != _text(text)]:
            form = _form(inputs, {place: tuple(labels) for place, labels in found.items()})
            rows = form(inputs.first_rows(form.features)[: max(MOST_TRIALS // len(doubtful), 1)])
            trials = rows.iloc[np.tile(np.arange(len(rows)), len(doubtful) + 1)].copy()
            trials.isetitem(at, np.repeat(np.array([UNSEEN, *doubtful], object), len(rows)))
            unseen, *others = np.split(catboost.CatBoost.predict(model, _pool(model, trials)), len(doubtful) + 1)
            own.update({text: text for text, raw in zip(doubtful, others, strict=True) if (raw != unseen).any()})
    return {at: tuple(in_order({label for label in own.values() if label is not None})) for at, own in found.items()}


def _whole(label: Any) -> Any:
    """CatBoost takes no float for a label."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _text(label: Any) -> str:
    """What CatBoost hashes."""
    return str(int(label) if isinstance(label, bool) else label)


def _pool(model: Any, rows: Any) -> catboost.Pool:
    return catboost.Pool(rows.set_axis(model.feature_names_, axis=1), cat_features=model.get_cat_feature_indices())


def _task(model: Any, loss: str, unit: str, raw_unit: str) -> Task:
    if loss in ("MultiLogloss", "MultiCrossEntropy"):
        return Task("multilabel", unit, raw_unit, (0, 1))
    if loss == "CrossEntropy":
        return Task("binary", unit, raw_unit, (0, 1))
    return (
        replace(estimator_task(model, raw_unit), unit=unit)
        if unit == "probability"
        else Task("regression", unit, raw_unit)
    )


def _dump(model: Any, pool: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(Path(folder, "model.json")), format="json", pool=pool)
        return dict(json.loads(Path(folder, "model.json").read_bytes()))


class _Shape(NamedTuple):
    """A tree with CatBoost's own splits. A right child follows its left one."""

    splits: list[Any]
    of_node: np.ndarray
    """Each node's place among the splits. A leaf's is after the last, and means nothing."""
    left: np.ndarray
    cover: np.ndarray
    value: np.ndarray


class _Splits:
    """Turns CatBoost's splits into a Tree's arrays."""

    def __init__(self, info: dict[str, Any], features: Sequence[Feature]) -> None:
        self._floats = {own["feature_index"]: own for own in info.get("float_features", [])}
        self._categories = {
            own["feature_index"]: own["flat_feature_index"] for own in info.get("categorical_features", [])
        }
        hashes = {own["value"]: own["hash"] % 2**32 for own in info.get("cat_features_hash", [])}
        self._hashes = [np.array([hashes[_text(level)] for level in feature.levels or ()]) for feature in features]

    def trees(self, shapes: list[_Shape], scale: float) -> list[Tree]:
        splits = [split for shape in shapes for split in shape.splits]
        feature, border, missing_left = np.array([*map(self._test, splits), (0, 0, False)]).T
        threshold, trees = first_rounding_above(border.astype(np.float32)), []
        for shape, start in zip(shapes, starts_of([len(shape.splits) for shape in shapes]), strict=False):
            own, sets = start + shape.of_node, self._sets(shape) if self._categories else []
            tests = feature[own], threshold[own], missing_left[own]
            trees.append(Tree(shape.left, shape.left + 1, *tests, shape.cover, shape.value * scale, 0, sets))
        return trees

    def _test(self, split: dict[str, Any]) -> tuple[int, float, bool]:
        """Its column, its border, and whether missing goes left."""
        if split["split_type"] != "FloatFeature":
            return self._categories[split["cat_feature_index"]], 0, False
        info = self._floats[split["float_feature_index"]]
        return info["flat_feature_index"], split["border"], info["nan_value_treatment"] != "AsTrue"

    def _sets(self, shape: _Shape) -> list[SetSplits]:
        sets = []
        for at, split in enumerate(shape.splits):
            if split["split_type"] != "FloatFeature":
                matching = np.flatnonzero(self._hashes[self._test(split)[0]] == split["value"] % 2**32)
                sets += [listed_levels(node, matching, go_left=False) for node in np.flatnonzero(shape.of_node == at)]
        return sets


def _oblivious(dumps: list[dict[str, Any]]) -> Iterator[_Shape]:
    """As full trees in heap order. The last split is the root, as in CatBoost's own SHAP."""
    for size, run in groupby(dumps, lambda dump: len(dump["leaf_weights"])):
        alike = list(run)
        covers = [np.array([dump["leaf_weights"] for dump in alike], float)]
        while covers[0].shape[1] > 1:
            covers.insert(0, covers[0][:, ::2] + covers[0][:, 1::2])
        leaves = np.reshape([dump["leaf_values"] for dump in alike], (len(alike), size, -1))
        depth = np.repeat(np.arange(len(covers)), [level.shape[1] for level in covers])
        left = np.where(depth < len(covers) - 1, 2 * np.arange(len(depth)) + 1, LEAF)
        for dump, cover, value in zip(alike, np.hstack(covers), np.hstack([0 * leaves[:, 1:], leaves]), strict=True):
            yield _Shape((dump["splits"] or [])[::-1], depth, left, cover, value)


def _nested(root: dict[str, Any]) -> _Shape:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else LEAF)
        nodes += [node["left"], node["right"]] if "split" in node else []
    cover, value = np.zeros(len(nodes)), np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    for at in reversed(range(len(nodes))):
        if left[at] == LEAF:
            cover[at], value[at] = nodes[at]["weight"], nodes[at]["value"]
        else:
            cover[at] = cover[left[at]] + cover[left[at] + 1]
    inner = [node["split"] for node in nodes if "split" in node]
    of_node = np.where(np.array(left) == LEAF, len(inner), np.cumsum(np.array(left) != LEAF) - 1)
    return _Shape(inner, of_node, np.array(left), cover, value)


@dataclass(frozen=True)
class _Own:
    """CatBoost's own answers, for values shaped (rows, features)."""

    model: Any
    form: Form
    task: Task
    link: int

    def pool(self, values: np.ndarray) -> catboost.Pool:
        return _pool(self.model, self.form(values))

    def respond(self, values: np.ndarray, response: Response) -> np.ndarray:
        kinds = {links.SIGMOID: "Probability", links.SOFTMAX: "Probability", links.EXP: "Exponent"}
        kind = kinds.get(self.link, "RawFormulaVal") if response == "auto" else "RawFormulaVal"
        responses = catboost.CatBoost.predict(self.model, self.pool(values), prediction_type=kind).reshape(
            len(values), -1
        )
        return np.asarray(responses[:, -1:] if self.task.kind == "binary" else responses)

    def importance(self) -> np.ndarray:
        """CatBoost stores no gains. Its own measure from the trees alone stands in for them."""
        unscaled = self.model.copy()  # CatBoost refuses this for a scaled model, though no scale changes it
        unscaled.set_scale_and_bias(1, [0.0] * np.size(self.model.get_scale_and_bias()[1]))
        return np.asarray(unscaled.get_feature_importance(type="PredictionValuesChange"))


class _WithOwnShap(CalledModel):
    def __init__(self, own: _Own, first: np.ndarray) -> None:
        features = list(own.form.features)
        super().__init__(features, Stages.whole(features), Direct(own.respond, own.task), first, CPU)
        self._own, self._first = own, first[:1]

    def impurity(self) -> np.ndarray:
        return self._own.importance()

    def attribution(self, game: Game) -> Attribution:
        if game.engine != "auto" or game.wanted_pairs is not None or game.background or game.grouped:
            return super().attribution(game)
        return _OwnShap(self._own, self._first)


class _OwnShap(Attribution):
    engine = "catboost"

    def __init__(self, own: _Own, example: np.ndarray) -> None:
        self._own, self.unit = own, own.task.raw_unit
        self.base_values = self._values(example)[0, :, -1]

    def _values(self, values: np.ndarray) -> np.ndarray:
        found = self._own.model.get_feature_importance(self._own.pool(values), type="ShapValues", thread_count=1)
        found = np.reshape(found, (len(values), -1, values.shape[1] + 1))
        if not np.allclose(found.sum(axis=2), self._own.respond(values, "raw"), rtol=1e-6, atol=1e-6):
            raise InputError(
                "CatBoost's own SHAP values do not add up for this model, as often happens with trees "
                "that are not symmetric. Pass its predict or predict_proba method as the model."
            )
        return found

    def __call__(self, batch: Batch) -> Array:
        values = self._values(batch.to_host(batch.values).T)[..., :-1].astype(np.float32)
        return batch.device.columns(values.reshape(batch.rows, -1).T).reshape(*values.shape[1:], -1)
