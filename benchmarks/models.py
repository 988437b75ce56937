"""The models and rows that the races run on."""

import importlib
from functools import cache

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestClassifier

SHAPES = {"credit": (22, 3), "forest": (22, 3), "wide": (127, 2), "deep": (50, 2)}
"""Features and classes."""


@cache
def rows(name: str, count: int, seed: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
    """Correlated float32 columns, and classes that depend on all of them and on some products."""
    features, classes = SHAPES[name]
    rule, random = np.random.default_rng(features), np.random.default_rng(seed)
    X = random.standard_normal((count, features), np.float32)
    X += random.standard_normal((count, 4), np.float32) @ rule.normal(0, 0.4, (4, features)).astype(np.float32)
    score = np.tanh(X) @ rule.normal(0, 3 / np.sqrt(features), features) + X[:, 0] * X[:, 1] - X[:, 2] * (X[:, 3] > 0)
    y = np.digitize(score + random.logistic(size=count), [-1.5, 1.5] if classes == 3 else [0])
    return pd.DataFrame(X).add_prefix("x"), y


@cache
def model(name: str):
    if name == "forest":
        return RandomForestClassifier(10, n_jobs=-1, random_state=0).fit(*rows(name, 20_000, seed=0))
    trees, depth = (200, 10) if name == "deep" else (100, 6)
    return xgboost.XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.1).fit(
        *rows(name, 200_000, seed=0)
    )


def array_library(device: str):
    return importlib.import_module("cupy") if device == "cuda" else np
