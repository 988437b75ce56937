"""A fitted estimator or a plain function, called for its responses."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from gpuxai.data.features import is_text, plain
from gpuxai.data.inputs import Signature
from gpuxai.data.pieces import is_array
from gpuxai.errors import InputError
from gpuxai.models.model import Response, Task

Respond = Callable[[np.ndarray, Response], np.ndarray]
"""Responses shaped (rows, outputs), for decoded values shaped (rows, features)."""

_one_call_at_a_time = threading.Lock()


def signature(model: Any) -> Signature:
    owner = getattr(model, "__self__", model)
    names = getattr(owner, "feature_names_in_", None)
    return Signature(
        None if names is None else list(np.asarray(names).tolist()), getattr(owner, "n_features_in_", None)
    )


def estimator_task(model: Any, raw_unit: str = "decision function") -> Task:
    """Of anything that keeps scikit-learn's conventions."""
    classes = getattr(model, "classes_", None)
    if classes is None:
        return Task("regression", "prediction", "prediction")
    if isinstance(classes, list) and np.ndim(classes[0]):
        if any(np.asarray(own).tolist() != [0, 1] for own in classes):
            raise InputError("A classifier of several targets needs them all to be 0 or 1. Fit one for each target.")
        return Task("multilabel", "probability", raw_unit, (0, 1))
    labels = tuple(np.asarray(classes).tolist())
    if len(labels) < 2:
        raise InputError(f"The model was fitted on one class, {labels[0]!r}, so it explains nothing.")
    unit = "probability" if hasattr(model, "predict_proba") else "share predicted"
    return Task("binary" if len(labels) == 2 else "multiclass", unit, raw_unit, labels)


def function_task(outputs: np.ndarray, owner: Any, labels: Callable[[bool], list[Any]], class_names: Any) -> Task:
    """A function is a classifier if it gives probabilities, and y, if there is one, holds classes."""
    width = outputs.shape[1]
    regression = Task("regression", "prediction", "prediction")
    if not ((outputs >= 0) & (outputs <= 1)).all() or (
        width > 1 and not np.allclose(outputs.sum(axis=1), 1, atol=1e-4)
    ):
        return regression
    codes = tuple(range(max(width, 2)))
    classes = tuple(np.asarray(getattr(owner, "classes_", codes)).tolist())
    known = set(map(plain, classes))
    fits = class_names is not None or all(
        all(is_text(label) or plain(label) in known for label in labels(first_only)) for first_only in (True, False)
    )
    if not fits or (width == 1 and class_names is None and not labels(True)):
        return regression
    return Task("multiclass" if width > 2 else "binary", "probability", "probability", classes, outputs.dtype.type)


class Predictor:
    def __init__(self, model: Any, task: Task) -> None:
        self.model, self.task = model, task
        self._estimator = hasattr(model, "predict")

    def offers(self, response: Response) -> bool:
        return response != "raw" or not self.task.classes or hasattr(self.model, "decision_function")

    def __call__(self, rows: Any, response: Response) -> Any:
        """Shaped (rows, outputs). For "decision", 1 for the predicted class and 0 for the others."""
        # scikit-learn's estimators predict without changing anything. Nothing is known of other code.
        with nullcontext() if hasattr(self.model, "get_params") else _one_call_at_a_time:
            values = self._values(rows, response)
        if isinstance(values, list):
            values = np.column_stack([chances[:, 1] for chances in values])
        values = as_matrix(values, rows.shape[0])
        return values[:, 1:] if self.task.kind == "binary" and values.shape[1] == 2 else values

    def _values(self, rows: Any, response: Response) -> Any:
        model = self.model
        if not self._estimator:
            return as_matrix(model(rows), rows.shape[0])
        if not self.task.classes:
            return as_matrix(model.predict(rows), rows.shape[0])
        if response == "raw":
            return model.decision_function(rows)
        if response == "auto" and hasattr(model, "predict_proba"):
            return model.predict_proba(rows)
        labels = model.predict(rows)
        if self.task.kind == "multilabel":
            return labels
        return np.stack([labels.ravel() == label for label in self.task.classes]).astype(np.float32).T


class Direct(Predictor):
    """A reader's own function of the decoded values, which gives both kinds of response."""

    def offers(self, response: Response) -> bool:
        return True

    def __call__(self, rows: Any, response: Response) -> Any:
        return self.model(rows, response)


def as_matrix(values: Any, rows: int) -> Any:
    if not is_array(values):
        values = np.asarray(values)
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or len(values) != rows:
        raise InputError(
            f"The model must give a number, or a row of numbers, for each row. For {rows} rows it gave {values.dtype} "
            f"values shaped {values.shape}. For a classifier, pass the estimator itself or its predict_proba."
        )
    values = values.reshape(rows, -1)
    return values if values.dtype.kind == "f" else values.astype(np.float64)
