"""Grids and edges from brackets, against NumPy's quantiles, and how many reads they take."""

import numpy as np
import oracles
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from gpuxai import Explainer
from gpuxai.methods import brackets, census
from gpuxai.methods.study import Study

ROWS, SPECIAL = 20_011, -1.5


@pytest.fixture(scope="module")
def X():
    random = np.random.default_rng(0)
    normal, chance = random.normal(size=ROWS), random.random(ROWS)
    return np.column_stack(
        [
            normal,
            np.sort(random.standard_cauchy(ROWS)),
            normal.round(2),
            np.where(chance < 0.5, 0, normal**2),
            np.where(chance < 0.03, SPECIAL, normal),
            np.select([chance < 0.1, chance < 0.2, chance < 0.4], [-np.inf, np.inf, np.nan], normal),
            np.where(chance < 0.0003, normal, normal > 0),
            np.where(chance < 0.0002, normal, np.nan),
        ]
    )


@pytest.fixture(scope="module")
def model(X):
    return HistGradientBoostingRegressor(max_iter=2).fit(X[:500, [0] * X.shape[1]], X[:500, 0])


@pytest.fixture
def reads(monkeypatch):
    found, run = [], Study.run
    monkeypatch.setattr(Study, "run", lambda study, *given: found.append(study.table.rows) or run(study, *given))
    return lambda: found.count(ROWS)


def assert_exact(explainer, X):
    """One after the other, so that each finds what the last has left."""
    grids, edges = explainer.partial_dependence(response="raw", interval=False), explainer.ale(bins=10)
    tails = explainer.partial_dependence(percentiles=(0.001, 0.6), grid_resolution=50)
    for at, column in enumerate(X.T):
        values = pd.Series(column[np.isfinite(column) & (column != SPECIAL if at == 4 else True)])
        np.testing.assert_allclose(grids[at].grid_values[0], oracles.pdp_grid(values, 100), 1e-13, 1e-13)
        np.testing.assert_allclose(tails[at].grid_values[0], oracles.pdp_grid(values, 50, (0.001, 0.6)), 1e-13, 1e-13)
        np.testing.assert_array_equal(edges[at].grid_values[0], oracles.ale_edges(values, 10))
        assert (grids[at].missing is not None) == np.isnan(column).any()


def test_brackets_give_exact_quantiles(model, X, place):
    assert_exact(Explainer(model, X, special_values={4: [SPECIAL]}, **place), X)


def test_a_bracket_that_misses_is_made_up_for(model, X, monkeypatch, reads):
    monkeypatch.setattr(brackets, "DEVIATIONS", 0)
    explainer = Explainer(model, X, special_values={4: [SPECIAL]})
    explainer.partial_dependence(response="raw", interval=False)
    assert reads() > 1
    assert_exact(explainer, X)


@pytest.mark.parametrize("most_sifted, expected", [(census.MOST_SIFTED, 1), (0, 2)])
def test_the_reads_of_a_counted_pdp(model, X, monkeypatch, reads, most_sifted, expected):
    monkeypatch.setattr(census, "MOST_SIFTED", most_sifted)
    explainer = Explainer(model, X)
    first = explainer.partial_dependence(interval=False)
    assert reads() == expected
    oracles.assert_close(explainer.partial_dependence()[0].average, first[0].average, 1e-6)
    assert reads() == expected + 1
