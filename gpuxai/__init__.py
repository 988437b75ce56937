"""Explains a tabular model as a whole, on every row, on a CPU, a GPU or a Dask cluster."""

import importlib
from typing import TYPE_CHECKING, Any

from gpuxai.errors import InputError

if TYPE_CHECKING:
    from gpuxai import datasets
    from gpuxai.data.csv import Csv
    from gpuxai.explainer import Explainer

__version__ = "0.5.0"
__all__ = ["Csv", "Explainer", "InputError", "datasets"]

_HOMES = {"Explainer": "explainer", "Csv": "data.csv"}


def __getattr__(name: str) -> Any:
    """Loads the heavy libraries at first use, so that importing gpuxai is instant and touches no GPU."""
    if name == "datasets":
        return importlib.import_module("gpuxai.datasets")
    if name in _HOMES:
        return getattr(importlib.import_module(f"gpuxai.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gpuxai' has no attribute {name!r}")
