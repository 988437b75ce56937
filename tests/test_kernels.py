"""The small kernels, the CUDA shell's budget, and Numba's cache. Also the reader of binary JSON."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xgboost
from packaging.version import Version
from scipy import stats

from gpuxai.kernels.bins import Bins, tally
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import padded
from gpuxai.kernels.exponential import exp
from gpuxai.kernels.forest import first_rounding_above, first_rounding_to
from gpuxai.kernels.lanes import Column, vectorized
from gpuxai.kernels.quadrature import points_for_path
from gpuxai.kernels.shuffle import Shuffles
from gpuxai.models import ubjson


@vectorized
def exponentiate(values: Column, result: Column):
    result[0] = exp(values[0])


def test_exp_is_as_good_as_float32(device):
    x = np.linspace(-87, 88, 4001, dtype=np.float32)[None]
    result = device.empty((1, padded(x.size)), np.float32)
    device.launch(exponentiate, device.columns(x), result)
    np.testing.assert_allclose(device.to_host(result)[:, : x.size], np.exp(x.astype(float)), rtol=2.5e-7)


def test_ranks_and_tallies(device):
    random = np.random.default_rng(0)
    cuts = [np.sort(random.normal(size=size)).round(1) for size in (0, 1, 2, 7, 300)]
    values, weights = random.normal(size=(5, 70)).round(1), random.random((1, 70))
    values[:, :3] = np.nan, np.inf, -np.inf
    bins = Bins(cuts)
    codes = bins.encode(device, device.columns(values))
    expected = [
        np.where(np.isnan(row), 0, 1 + (row[:, None] >= own).sum(axis=1)) for row, own in zip(values, cuts, strict=True)
    ]
    np.testing.assert_array_equal(device.to_host(codes)[:, :70], expected)
    totals = [np.bincount(row, weights[0], size) for row, size in zip(expected, bins.sizes, strict=True)]
    np.testing.assert_allclose(tally(device, bins.sizes, codes, device.columns(weights)), np.concatenate(totals))


@pytest.mark.parametrize("seed", range(4))
def test_ranks_among_cuts_of_any_spread(device, seed):
    random, largest = np.random.default_rng(seed), np.finfo(float).max
    spreads = [random.standard_cauchy(200) ** 3, 1e9 + random.integers(50, size=40) * 1e-6, [5e-324, 1e-320], [1e300]]
    spreads += [random.normal(size=99) * 10.0 ** random.integers(-300, 300, 99), [-largest, 0, largest, np.inf]]
    for cuts in map(np.sort, spreads):
        with np.errstate(over="ignore"):
            near = [cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf), [-np.inf, -largest, 0, np.inf]]
        values = np.concatenate(near)[None]
        codes = device.to_host(Bins([cuts]).encode(device, device.columns(values)))[0, : values.size]
        np.testing.assert_array_equal(codes, 1 + (cuts <= values.T).sum(axis=1))


@pytest.mark.parametrize("rows", [1, 2, 3, 17, 64, 1000, 5003])
def test_a_shuffle_is_one_permutation_of_all_rows_however_they_are_split(device, rows):
    shuffles = Shuffles([np.ones(rows, int)] * 2, 2, seed=3)
    whole = device.to_host(shuffles.donors(device, 0, padded(rows)))[:, :rows]
    np.testing.assert_array_equal(np.sort(whole), np.tile(np.arange(rows), (4, 1)))
    start = rows // 3
    np.testing.assert_array_equal(shuffles.donors(CPU, start, padded(rows))[:, : rows - start], whole[:, start:])
    assert rows < 17 or len(np.unique(whole, axis=0)) == 4


@pytest.mark.parametrize("rows", [1, 7, 5000])
def test_receivers_are_the_inverse_of_givers(rows):
    shuffles = Shuffles([np.ones(rows, int)], 3, seed=3)
    givers = shuffles.givers(0, rows)
    np.testing.assert_array_equal(givers, shuffles.donors(CPU, 0, padded(rows))[:, :rows])
    np.testing.assert_array_equal(shuffles.receivers(rows // 2, rows - rows // 2), givers.argsort()[:, rows // 2 :])


def test_small_shuffles_are_uniform():
    orders = Shuffles([np.ones(5, int)], 12_000, seed=0).donors(CPU, 0, padded(5))[:, :5]
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 120 and stats.chisquare(counts).pvalue > 1e-3


def test_large_shuffles_ignore_position_and_neighbours():
    rows = 200_003
    for order in Shuffles([np.ones(rows, int)], 3, seed=0).donors(CPU, 0, padded(rows))[:, :rows]:
        for first, second in ((np.arange(rows), order), (order[:-1], order[1:]), (order[:-448], order[448:])):
            assert stats.chi2_contingency(np.histogram2d(first, second, 30)[0]).pvalue > 1e-4


def test_the_largest_shuffle_stays_in_range():
    rows = Shuffles.MOST_ROWS
    donors = Shuffles([np.array([0, rows // 2, rows // 2])], 1, seed=0).donors(CPU, rows - 1024, 1024)
    assert set(donors[0]) == {1, 2} and abs(donors.mean() - 1.5) < 0.06


def test_thresholds_reproduce_float32_comparisons():
    random = np.random.default_rng(0)
    cuts = np.concatenate([random.normal(size=500) * 10.0 ** random.integers(-40, 38, 500), [0, 1, -1, 0.5, 2**24]])
    for threshold, rule in (
        (first_rounding_to(cuts.astype(np.float32)), lambda x: x.astype(np.float32) < cuts.astype(np.float32)),
        (first_rounding_above(cuts), lambda x: x.astype(np.float32) <= cuts),
    ):
        assert rule(np.nextafter(threshold, -np.inf)).all() and not rule(threshold).any()
    assert first_rounding_above(np.array([np.inf])) == np.inf


@pytest.mark.parametrize("features", [1, 6, 7, 64, 65, 200, 1000])
def test_quadrature_integrates_the_steepest_path(features):
    t, w = np.polynomial.legendre.leggauss(points_for_path(np.array([features]))[0])
    assert w / 2 @ ((t + 1) / 2) ** (features - 1) * features == pytest.approx(1, abs=1e-9)


def assert_same_content(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same_content(ours[key], theirs[key])
    elif isinstance(ours, np.ndarray):
        np.testing.assert_array_equal(ours, np.array(theirs, ours.dtype if ours.dtype.kind == "f" else object))
    elif isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same_content(*pair)
    else:
        assert type(ours) is type(theirs) and ours == (np.float32(theirs) if isinstance(theirs, float) else theirs)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"booster": "dart", "rate_drop": 0.5},
        {"booster": "gblinear"},
        {"multi_strategy": "multi_output_tree"},
        {"gamma": 1e9},
    ],
    ids=["trees", "dart", "linear", "vector leaves", "stumps"],
)
@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_binary_json_has_the_content_of_the_text(options):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 3)), columns=["größe", "価格 😀", 'a "b" \\c'])
    y = X.to_numpy()[:, : 2 if "multi_strategy" in options else 1].copy()
    if options.get("booster") != "gblinear" and "multi_strategy" not in options:
        # Older versions cannot train on the wider unsigned categories.
        kinds = "bBhHiIqQ" if Version(xgboost.__version__) >= Version("3.5") else "bBhiq"
        numbers = [np.array([0, 1, min(np.iinfo(kind).max, 2**62)], kind) for kind in kinds]
        levels = [["a", "é", "語"], ["x", "yy", ""], *numbers]
        for at, own in enumerate(levels):
            X[f"c{at}"] = pd.Categorical.from_codes(random.integers(3, size=len(X)), own)
            y[:, 0] += X[f"c{at}"].cat.codes == 1
    booster = xgboost.train({**options, "nthread": 1}, xgboost.DMatrix(X, y, enable_categorical=True), 3)
    booster.set_attr(note="naïve\n", empty="")
    assert_same_content(ubjson.loads(booster.save_raw("ubj")), json.loads(booster.save_raw("json")))


def test_importing_loads_nothing_heavy():
    code = "import sys, gpuxai.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"cupy", "numba", "dask", "matplotlib", "xgboost", "sklearn", "pandas", "numpy"} & set(loaded)


def test_a_new_process_compiles_nothing():
    code = """
import numpy as np, gpuxai
from numba.core import event
from sklearn.tree import DecisionTreeRegressor
X = np.random.default_rng().normal(size=(99, 3))
with event.install_recorder("numba:compile") as recorder:
    explainer = gpuxai.Explainer(DecisionTreeRegressor(max_depth=2).fit(X, X[:, 0]), X, X[:, 0], device="cpu")
    explainer.permutation_importance(), explainer.partial_dependence(), explainer.shap_values()
print(len(recorder.buffer))
"""
    runs = [subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True) for _ in range(2)]
    assert runs[1].stdout.strip() == "0"
