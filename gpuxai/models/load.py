"""From what the user gives as a model to a Model. A library is imported only if its model is given."""

import importlib
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from gpuxai.data.inputs import Inputs, Signature
from gpuxai.errors import InputError
from gpuxai.models import predictor
from gpuxai.models.check import check_model
from gpuxai.models.files import load_file
from gpuxai.models.generic import ON_CPU_ONLY, Setting, call_whole
from gpuxai.models.model import Model
from gpuxai.models.trees import NoTrees, Reading, TreeModel

LIBRARIES = "xgboost", "lightgbm", "catboost", "sklearn"


def open_model(model: Any, allow_pickle: bool) -> Any:
    """The fitted model itself: out of its file, and out of a search or a wrapper that adds nothing to it."""
    if isinstance(model, str | os.PathLike):
        model = load_file(Path(model), allow_pickle)
    if isinstance(model, type) or not (callable(model) or hasattr(model, "predict")):
        raise InputError(
            f"The model must be a fitted model, a model file or a function of the rows, not {model!r:.60}."
        )
    if _is_a(model, "sklearn.base", "BaseEstimator"):
        _check_fitted(model)
    if _is_a(model, "sklearn.model_selection._search", "BaseSearchCV") and hasattr(model, "best_estimator_"):
        return open_model(model.best_estimator_, False)
    return open_model(model.estimator, False) if _is_a(model, "sklearn.frozen", "FrozenEstimator") else model


def _is_a(model: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(model, getattr(sys.modules[module], name))


def _check_fitted(model: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if type(model).__module__.partition(".")[0] in LIBRARIES:  # users' own classes often keep no sign of it
            check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted. Call its fit method first.") from None


def _reader(model: Any) -> Any:
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((importlib.import_module(f"gpuxai.models.{name}") for name in LIBRARIES if name in packages), None)


def _steps(model: Any) -> tuple[list[Any], Any]:
    """A Pipeline's transforms and its final model. Steps that only resample the training rows are left out."""
    if not _is_a(model, "sklearn.pipeline", "Pipeline"):
        return [], model
    *steps, final = (step for _, step in model.steps)
    inner, final = _steps(open_model(final, False))
    return [step for step in steps if hasattr(step, "transform")] + inner, final


def signature_of(model: Any) -> Signature:
    steps, final = _steps(model)
    return predictor.signature(steps[0]) if steps else (_reader(final) or predictor).signature(final)


def read_trees(model: Any, inputs: Inputs) -> Reading:
    if (reader := _reader(model)) is None:
        raise NoTrees
    reading: Reading = reader.read(model, inputs)
    return reading


def _wrapped_steps(model: Any) -> list[Any]:
    """The transforms of a Pipeline behind a method, a calibration or a threshold, all of which leave rows alone."""
    model = getattr(model, "__self__", model)
    if _is_a(model, "sklearn.calibration", "CalibratedClassifierCV"):
        return _wrapped_steps(model.calibrated_classifiers_[0].estimator)
    if _is_a(model, "sklearn.model_selection._classification_threshold", "BaseThresholdClassifier"):
        return _wrapped_steps(getattr(model, "estimator_", model.estimator))
    estimator = _is_a(model, "sklearn.base", "BaseEstimator") and hasattr(model, "predict")
    return _steps(open_model(model, False))[0] if estimator else []


def _call(model: Any, inputs: Inputs, setting: Setting) -> Model:
    if not (steps := _wrapped_steps(model)):
        return call_whole(model, inputs, setting)
    from gpuxai.models.columnwise import Columnwise

    transforms = Columnwise(steps, inputs, named=True)
    return call_whole(model, inputs, setting, transforms.blank, transforms.encoded)


def build_model(model: Any, inputs: Inputs, setting: Setting) -> Model:
    steps, final = _steps(model)
    with warnings.catch_warnings():
        # The checks give libraries arrays where they were fitted on frames, and the reverse.
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        if steps:
            from gpuxai.models.pipelines import pipeline_model

            return pipeline_model(model, steps, final, inputs, setting, read_trees)
        try:
            reading = read_trees(final, inputs)
        except NoTrees as refusal:
            if refusal.called and setting.device == "cuda":
                raise InputError(ON_CPU_ONLY) from None
            return refusal.called or _call(final, inputs, setting)
        trees = TreeModel(reading)
        check_model(trees, reading.predict, inputs.first_rows(reading.features))
        return trees
