"""Races each method against its peer, checks that the two agree, and prints the table in docs/benchmarks.md.

    python benchmarks/races.py [--device cuda] [part of a race's name ...]

Our time runs from a new Explainer to the result, with compiled code warm. A peer gets all the
cores, and as many rows as it can do in some seconds. Times are per row.
"""

import argparse
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import models
import numpy as np
import PyALE
import shap
import xgboost
from joblib import Parallel, delayed
from sklearn import inspection
from timing import median, print_header, print_row, timed
from woodelf import WoodelfExplainer

from gpuxai import Explainer

logging.disable(logging.INFO)


def close(ours, theirs, tolerance=1e-4):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * max(1, np.abs(theirs).max()))


def native(model, X, y, device, kind):
    booster = model.get_booster().copy()
    booster.set_param({"device": device})
    return np.moveaxis(booster.predict(xgboost.DMatrix(X), strict_shape=True, **{kind: True}), 1, -1)


def native_values(model, X, y, device):
    return native(model, X, y, device, "pred_contribs")[:, :-1]


def native_interactions(model, X, y, device):
    return np.abs(native(model, X, y, device, "pred_interactions")[:, :-1, :-1]).mean(axis=0)


def shap_forest(model, X, y, device):
    """shap uses one core, so each core gets a share of the rows."""
    explain = delayed(shap.TreeExplainer(model).shap_values)
    shares = np.array_split(np.arange(len(X)), os.cpu_count())
    return np.concatenate(Parallel(len(shares))(explain(X.iloc[share], check_additivity=False) for share in shares))


def background_of(rows):
    return models.rows("wide", rows, seed=2)[0]


def our_background_values(explainer):
    return explainer.shap_values(background_of(explainer.n_rows))


def woodelf_background(model, X, y, device):
    return WoodelfExplainer(model, background_of(len(X)), GPU=device == "cuda").shap_values(X, verbose=False)


def woodelf_values(model, X, y, device):
    return WoodelfExplainer(model, GPU=device == "cuda").shap_values(X, verbose=False)


def sklearn_permutation(model, X, y, device):
    return inspection.permutation_importance(model, X.to_numpy(), y, n_repeats=5, random_state=0)


def same_within_noise(ours, theirs):
    noise = np.sqrt(np.mean(ours.importances_std**2 + theirs.importances_std**2) / 4)
    assert (abs(ours.importances_mean - theirs.importances_mean) < 4 * np.maximum(noise, ours.importances_std)).all()


def sklearn_dependence(model, X, y, device):
    rows = X.to_numpy()  # on which it is faster than on a frame
    return [inspection.partial_dependence(model, rows, [at], method="brute") for at in range(X.shape[1])]


def pyale(model, X, y, device):
    one_class = SimpleNamespace(predict=lambda rows: model.predict_proba(rows)[:, -1])
    options = {"feature_type": "continuous", "grid_size": 40, "include_CI": False, "plot": False}
    return [PyALE.ale(X, one_class, [name], **options) for name in X]


@dataclass
class Race:
    name: str
    model: str
    rows: int
    ours: Callable
    peer_name: str
    peer: Callable
    peer_rows: int
    check: Callable
    """Given an Explainer of the peer's rows, and the peer's result."""


def same_ale(explainer, theirs):
    ours = explainer.ale(edges={name: other.index for name, other in zip(explainer.feature_names, theirs, strict=True)})
    for own, other in zip(ours.values(), theirs, strict=True):
        close(own.effect[-1], other["eff"])


def same_pdp(explainer, theirs):
    grids = {name: other["grid_values"][0] for name, other in zip(explainer.feature_names, theirs, strict=True)}
    for own, other in zip(explainer.partial_dependence(custom_values=grids).values(), theirs, strict=True):
        close(own.average, other["average"])


def same_values(explainer, theirs):
    close(np.atleast_3d(explainer.shap_values().values), theirs)


def off_the_cuts():
    """Woodelf sends a few rows that lie on a cut the wrong way, and their values then miss the prediction."""
    X, clear = models.rows("wide", 500_000)[0], True
    for name, cuts in models.model("wide").get_booster().trees_to_dataframe().groupby("Feature")["Split"]:
        if name in X:
            cuts = cuts.to_numpy(np.float32)
            clear &= ~X[name].isin([*cuts, *np.nextafter(cuts, -np.inf), *np.nextafter(cuts, np.inf)]).to_numpy()
    return clear


def same_as_woodelf(ours, explainer, theirs):
    values, clear = ours(explainer).values, off_the_cuts()
    assert clear.mean() > 0.99
    close(values[clear], theirs[clear])


def same_interactions(explainer, theirs):
    close(explainer.shap_interaction_summary().mean_abs, theirs)


def same_importance(explainer, theirs):
    same_within_noise(explainer.permutation_importance(), theirs)


values_race = partial(Race, ours=Explainer.shap_values, check=same_values)
RACES = [
    values_race("SHAP values", "credit", 500_000, peer_name="XGBoost", peer=native_values, peer_rows=15_000),
    values_race("SHAP values", "deep", 100_000, peer_name="XGBoost", peer=native_values, peer_rows=2000),
    values_race("SHAP values", "forest", 40_000, peer_name="shap", peer=shap_forest, peer_rows=400),
    Race(
        "SHAP values", "wide", 500_000, Explainer.shap_values,
        "Woodelf", woodelf_values, 500_000, partial(same_as_woodelf, Explainer.shap_values),
    ),
    Race(
        "SHAP values against as many background rows", "wide", 500_000, our_background_values,
        "Woodelf", woodelf_background, 500_000, partial(same_as_woodelf, our_background_values),
    ),
    Race(
        "interaction summary", "credit", 200_000, Explainer.shap_interaction_summary,
        "XGBoost", native_interactions, 6000, same_interactions,
    ),
    Race(
        "permutation importance", "credit", 500_000, Explainer.permutation_importance,
        "scikit-learn", sklearn_permutation, 40_000, same_importance,
    ),
    Race(
        "all PDPs", "credit", 500_000, Explainer.partial_dependence,
        "scikit-learn", sklearn_dependence, 4000, same_pdp,
    ),
    Race("all ALEs", "credit", 500_000, Explainer.ale, "PyALE", pyale, 100_000, same_ale),
]  # fmt: skip


def run(race: Race, device: str, repeats: int) -> None:
    model, (X, y) = models.model(race.model), models.rows(race.model, race.rows)
    few = X[: race.peer_rows], y[: race.peer_rows]
    if race.peer is woodelf_background:
        background_of(race.rows)  # made before the clock starts
    race.peer(model, X[:200], y[:200], device)
    theirs, their_seconds = timed(lambda: race.peer(model, *few, device), repeats)
    race.check(Explainer(model, *few, device=device), theirs)
    race.ours(Explainer(model, X[:9000], y[:9000], device=device))
    _, our_seconds = timed(lambda: race.ours(Explainer(model, X, y, device=device)), repeats)
    ours, peer = np.array(our_seconds) / race.rows * 1e6, np.array(their_seconds) / race.peer_rows * 1e6
    print_row(
        f"{race.name}, *{race.model}*",
        f"{race.rows:,}",
        f"{median(ours):.1f}",
        f"{race.peer_name} on {race.peer_rows:,}",
        f"{median(peer):,.0f}",
        f"**{median(peer) / median(ours):.0f}×** ({peer[0] / ours[-1]:.0f}–{peer[-1] / ours[0]:.0f})",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="ours, and that of XGBoost's TreeSHAP")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    packages = ["xgboost", "scikit-learn", "shap", "PyALE", "woodelf-explainer"]
    print_header(packages, "work", "rows", "ours, µs a row", "peer and its rows", "µs a row", "ratio (range)")
    for race in RACES:
        if any(name in f"{race.name} {race.model}" for name in arguments.names or [""]):
            run(race, arguments.device, arguments.repeats)
