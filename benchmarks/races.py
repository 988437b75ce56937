"""Races each method against its peers, checks that they agree, and prints the table in docs/benchmarks.md.

    python benchmarks/races.py [--device cuda] [part of a race's name ...]

Our time runs from a new Explainer to the result, with compiled code warm. A peer gets all the
cores, and as many rows as it can do in some seconds. Times are per row. With --device cuda the races are those of a
GPU, with the rows on the device and then on the host. --loops runs that list on the CPU, with few rows, to check it.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import models
import numpy as np
import peers
from timing import print_header, print_row, timed

from gpuxai import Explainer


class Peer(NamedTuple):
    name: str
    run: Callable
    rows: int
    check: Callable
    """Given an Explainer of the peer's rows, and the peer's result."""


class Race(NamedTuple):
    name: str
    model: str
    rows: int
    ours: Callable
    peers: list[Peer]


def native(rows):
    return Peer("XGBoost", peers.native_values, rows, peers.same_values)


def woodelf_races(rows):
    return [
        Race(name, "wide", rows, ours, [Peer("Woodelf", peer, rows, partial(peers.same_as_woodelf, ours))])
        for name, ours, peer in (
            ("SHAP values", Explainer.shap_values, peers.woodelf_values),
            ("SHAP values against as many background rows", peers.our_background_values, peers.woodelf_background),
        )
    ]


def interactions(rows, peer_rows):
    peer = Peer("XGBoost", peers.native_interactions, peer_rows, peers.same_interactions)
    return Race("interaction summary", "credit", rows, Explainer.shap_interaction_summary, [peer])


def raw_dependence(name, interval):
    ours = partial(Explainer.partial_dependence, response="raw", interval=interval)
    peer = Peer("Woodelf", peers.woodelf_dependence, ROWS, partial(peers.same_as_woodelf_dependence, ours))
    return Race(name, "wide", ROWS, ours, [peer])


ROWS = 500_000
ON_CPU = [
    Race("SHAP values", "credit", ROWS, Explainer.shap_values, [native(15_000)]),
    Race("SHAP values", "deep", 100_000, Explainer.shap_values, [native(2000)]),
    Race("SHAP values", "forest", 40_000, Explainer.shap_values, [
        Peer("shap", peers.shap_forest, 400, peers.same_values),
        Peer("shapiq", peers.shapiq_forest, 1000, peers.same_values),
    ]),
    *woodelf_races(ROWS),
    interactions(200_000, 6000),
    Race("permutation importance", "credit", ROWS, Explainer.permutation_importance, [
        Peer("scikit-learn", peers.sklearn_permutation, 40_000, peers.same_importance),
    ]),
    Race("all PDPs", "credit", ROWS, Explainer.partial_dependence, [
        Peer("scikit-learn", peers.sklearn_dependence, 4000, peers.same_pdp),
    ]),
    raw_dependence("all PDPs of the raw output, without intervals", interval=False),
    raw_dependence("all PDPs of the raw output, with intervals", interval=True),
    Race("all ALEs", "credit", ROWS, Explainer.ale, [
        Peer("PyALE", peers.pyale, 100_000, peers.same_ale),
        Peer("effector", peers.effector_ale, 50_000, peers.same_changes),
    ]),
]  # fmt: skip


def on_gpu(rows):
    loop = "a loop over XGBoost's predict"
    return [
        Race("SHAP values", "credit", rows, Explainer.shap_values, [native(rows)]),
        Race("SHAP values", "deep", rows, Explainer.shap_values, [native(rows // 10)]),
        *woodelf_races(rows),
        interactions(rows, rows // 10),
        Race("permutation importance", "credit", rows, Explainer.permutation_importance, [
            Peer(loop, peers.looped_permutation, rows, peers.same_importance),
        ]),
        Race("all ALEs", "credit", rows, Explainer.ale, [Peer(loop, peers.looped_ale, rows, peers.same_changes)]),
        Race("all PDPs", "credit", rows, Explainer.partial_dependence, [
            Peer(loop, peers.looped_dependence, rows // 4, peers.same_pdp),
        ]),
    ]  # fmt: skip


def run(race: Race, device: str, repeats: int, resident: bool = False) -> None:
    """If `resident`, the rows are an array on the device, but for Woodelf, which takes only frames."""
    model, (frame, y) = models.model(race.model), models.rows(race.model, race.rows)
    X = models.array_library(device).asarray(frame.to_numpy()) if resident else frame
    if race.ours is peers.our_background_values:
        peers.background_of(race.rows)  # made before the clock starts
    race.ours(Explainer(model, X, y, device=device))
    for peer in race.peers:
        given = frame if peer.name == "Woodelf" else X
        peer.run(model, given[:200], y[:200], device)
        ours, other = [], []
        for _ in range(repeats):  # in turns, so that a busy spell slows both sides
            ours += timed(lambda: race.ours(Explainer(model, X, y, device=device)), 1)[1]
            theirs, seconds = timed(partial(peer.run, model, given[: peer.rows], y[: peer.rows], device), 1)
            other += seconds
        peer.check(Explainer(model, frame[: peer.rows], y[: peer.rows], device=device), theirs)
        ours, other = np.array(ours) / race.rows * 1e6, np.array(other) / peer.rows * 1e6
        print_row(
            f"{race.name}, *{race.model}*{', rows on the device' * resident}",
            f"{race.rows:,}",
            f"{np.median(ours):.3g}",
            f"{peer.name} on {peer.rows:,}",
            f"{np.median(other):,.{0 if np.median(other) > 20 else 2}f}",
            "**{:,g}×** ({:,g}–{:,g})".format(
                *(float(f"{own:.3g}") for own in np.percentile(other / ours, [50, 0, 100]))
            ),
        )


def time_the_reports_numbers(rows: int, device: str) -> None:
    X, y = models.rows("credit", rows)
    _, seconds = timed(lambda: Explainer(models.model("credit"), X, y, device=device).review(), 2)
    print(f"\nAll the report's numbers for {rows:,} rows in host memory: {seconds[0]:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--loops", action="store_true")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    packages = ["xgboost", "scikit-learn", "shap", "shapiq", "PyALE", "effector", "woodelf-explainer"]
    print_header(packages, "work", "rows", "ours, µs a row", "peer and its rows", "µs a row", "ratio (range)")
    gpu_rows = 2_000_000 if arguments.device == "cuda" else 8000 * arguments.loops
    for race in on_gpu(gpu_rows) if gpu_rows else ON_CPU:
        if any(name in f"{race.name} {race.model}" for name in arguments.names or [""]):
            for resident in (True, False) if gpu_rows else (False,):
                run(race, arguments.device, arguments.repeats, resident)
    if gpu_rows and not arguments.names:
        time_the_reports_numbers(5 * gpu_rows, arguments.device)
