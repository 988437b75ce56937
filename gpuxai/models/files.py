"""Model files, each in its library's own format, which its first bytes tell."""

import importlib
from pathlib import Path
from typing import Any

from gpuxai.errors import InputError

PICKLE_ENDINGS = ".pkl", ".pickle", ".joblib", ".gz", ".z", ".bz2", ".xz", ".lzma"


def load_file(path: Path, allow_pickle: bool) -> Any:
    try:
        content = path.read_bytes()
        library = _library(content)
        if library:
            return importlib.import_module(f"gpuxai.models.{library}").load_file(path, content)
        if content.startswith(b"\x80") or path.suffix.lower() in PICKLE_ENDINGS:
            return _unpickle(path, allow_pickle)
        raise InputError(
            "it is not a model of XGBoost (.json, .ubj), LightGBM (.txt) or CatBoost (.cbm, .json), or a pickle"
        )
    except ModuleNotFoundError as error:
        problem = f"it needs the package {error.name}, which is not installed"
    except (OSError, InputError) as error:
        problem = str(getattr(error, "strerror", error))
    raise InputError(f"The model file {str(path)!r} was not loaded: {problem}.")


def _library(content: bytes) -> str | None:
    start = content[:1000].lstrip()
    if start.startswith(b"CBM1") or (start.startswith(b"{") and b'"features_info"' in start):
        return "catboost"
    return "xgboost" if start.startswith(b"{") else "lightgbm" if start.startswith((b"tree\n", b"tree\r")) else None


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
