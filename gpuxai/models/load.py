"""Picks the reader for a model or a model file. A library is imported only if its model is given."""

import importlib
import os
from pathlib import Path
from typing import Any

from gpuxai.errors import InputError
from gpuxai.models.trees import Reading

LIBRARIES = "xgboost", "sklearn"
PICKLE_ENDINGS = ".pkl", ".pickle", ".joblib"


def read_model(model: Any, allow_pickle: bool) -> Reading:
    if isinstance(model, str | os.PathLike):
        model = load_file(Path(model), allow_pickle)
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    for library in LIBRARIES:
        if library in packages:
            reading: Reading = importlib.import_module(f"gpuxai.models.{library}").read(model)
            return reading
    raise InputError(f"The model must be a fitted XGBoost or scikit-learn tree model, not a {type(model).__name__}.")


def load_file(path: Path, allow_pickle: bool) -> Any:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x80") or path.suffix.lower() in PICKLE_ENDINGS:
            return _unpickle(path, allow_pickle)
        if not content.lstrip().startswith(b"{"):
            raise InputError("it is neither an XGBoost .json or .ubj model nor a pickle")
        return importlib.import_module("gpuxai.models.xgboost").load_file(content)
    except (OSError, InputError) as error:
        raise InputError(f"The model file {str(path)!r} was not loaded: {getattr(error, 'strerror', error)}.") from None


def _unpickle(path: Path, allowed: bool) -> Any:
    if not allowed:
        raise InputError(
            "a pickle runs code when it is opened. If you trust it, pass --allow-pickle or allow_pickle=True"
        )
    import joblib

    try:
        return joblib.load(path)
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"unpickling it raised {type(error).__name__}: {error}") from None
