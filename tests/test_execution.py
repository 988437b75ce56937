"""The same numbers for any batch size, thread count, partitioning and executor."""

import dask
import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from cases import TARGETS, fitted, records
from oracles import assert_close

from gpuxai import Explainer, InputError
from gpuxai.data.pieces import Columns
from gpuxai.execution.graph import Graph
from gpuxai.kernels.cpu import CPU
from gpuxai.methods import census

ROWS = 6000


def numbers(explainer):
    permutation = explainer.permutation_importance(["accuracy", "roc_auc"], n_repeats=2)
    summary, ice = explainer.shap_summary(), explainer.ice(grid_resolution=5, n_curves=9)
    return [
        *(array for result in permutation.values() for array in (result.importances, result.interval)),
        *(summary.mean_abs, summary.rows, summary.values, summary.data, summary.partners, *summary.tails),
        explainer.shap_values().values,
        explainer.shap_interaction_summary().mean_abs,
        *(array for curves in ice.values() for array in (curves.average, curves.individual, curves.rows)),
        *(array for ale in explainer.ale().values() for array in (ale.effect, ale.counts, ale.interval, *ale.rug)),
    ]


@pytest.fixture(scope="module")
def model():
    return fitted("xgboost binary").model


@pytest.fixture(scope="module")
def frame():
    """Sorted, which is where a shuffle within partitions goes wrong."""
    X, score = records(ROWS, 2)
    return X.assign(y=TARGETS["binary"](score)).sort_values("income", ignore_index=True)


@pytest.fixture(scope="module")
def expected(model, frame):
    return numbers(Explainer(model, frame, "y", device="cpu"))


def assert_same(explainer, expected):
    for ours, theirs in zip(numbers(explainer), expected, strict=True):
        assert_close(ours, theirs, 1e-11)  # float64 sums in another order


def uneven(frame):
    """Skewed and empty partitions, each with category codes of its own."""
    edges = [0, 0, 1, 40, 40, 5000, ROWS, ROWS]
    parts = [frame[start:stop].astype({"home": object}) for start, stop in zip(edges, edges[1:], strict=False)]
    parts = [part.assign(home=pd.Categorical(part["home"], part["home"].dropna().unique())) for part in parts]
    meta = dask.dataframe.utils.clear_known_categories(frame[:0], ["home"])
    return dask.dataframe.from_delayed([dask.delayed(part) for part in parts], meta, verify_meta=False)


@pytest.mark.parametrize("threads, batch_bytes", [(1, 1 << 30), (5, 60_000)])
def test_batches_and_threads(model, frame, expected, monkeypatch, threads, batch_bytes):
    monkeypatch.setattr(CPU, "threads", threads)
    monkeypatch.setattr(CPU, "batch_bytes", batch_bytes)
    assert_same(Explainer(model, frame, "y", device="cpu"), expected)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_uneven_partitions(model, frame, expected, client, on_cluster):
    assert_same(Explainer(model, uneven(frame), "y", device="cpu", client=client if on_cluster else None), expected)


def test_a_frame_in_memory_on_a_cluster(model, frame, expected, client):
    assert_same(Explainer(model, frame.drop(columns="y"), frame["y"], device="cpu", client=client), expected)


def test_files_on_a_cluster(model, frame, expected, client, tmp_path):
    for at in range(12):
        frame[500 * at : 500 * at + 500].to_parquet(tmp_path / f"part.{at}.parquet", row_group_size=170)
    assert_same(Explainer(model, tmp_path, "y", device="cpu", client=client), expected)


def test_y_split_otherwise_than_x(model, frame, expected):
    X = dask.dataframe.from_pandas(frame, npartitions=8)
    for y in (
        X["y"],
        dask.dataframe.from_pandas(frame["y"], npartitions=3),
        dask.array.from_array(frame["y"].values, 999),
    ):
        result = Explainer(model, X, y, device="cpu").permutation_importance(n_repeats=2)
        assert_close(result.importances, expected[0], 1e-11)


def test_a_dask_array():
    case = fitted("tree regression")
    X = dask.array.from_array(case.X.to_numpy(), (40, 4))
    ours, theirs = (e.permutation_importance() for e in (Explainer(case.model, X, case.y), case.explainer()))
    assert_close(ours.importances, theirs.importances, 1e-11)


def test_the_active_client_runs_a_dask_collection(model, frame, client):
    client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_log.clear())
    with type(client)(client.scheduler.address):
        Explainer(model, dask.dataframe.from_pandas(frame, npartitions=2)).shap_summary()
    log = client.run_on_scheduler(lambda dask_scheduler: [str(entry[0]) for entry in dask_scheduler.transition_log])
    assert any("explain-" in key for key in log)


def test_a_bad_value_on_a_worker_is_an_input_error(model, frame, client):
    frame = frame.astype({"home": object})
    frame.loc[ROWS - 1, "home"] = "boat"
    with pytest.raises(InputError, match=f"'home' has 'boat' in row {ROWS - 1}"):
        Explainer(model, frame, client=client).shap_summary()
    assert client.submit(abs, -1).result() == 1


def test_max_rows_is_one_seeded_sample_for_every_method(model, frame, client):
    sampled = Explainer(model, uneven(frame), "y", max_rows=500, random_state=4, client=client)
    rows = sampled.shap_values().rows
    assert len(set(rows)) == sampled.n_rows == 500 and 2500 < rows.mean() < 3500
    same = Explainer(model, frame.iloc[rows], "y", random_state=4)
    assert_close(sampled.permutation_importance().importances, same.permutation_importance().importances, 1e-11)
    np.testing.assert_array_equal(sampled.ice([0], n_curves=5)[0].rows, rows[same.ice([0], n_curves=5)[0].rows])


@pytest.mark.parametrize("most_collected", [1 << 17, 40])
def test_quantiles_are_exact(device, monkeypatch, most_collected):
    monkeypatch.setattr(census, "SAMPLE_ROWS", 16)
    monkeypatch.setattr(census, "MOST_COLLECTED", most_collected)
    random, rows = np.random.default_rng(0), 3001
    X = np.column_stack(
        [
            random.standard_cauchy(rows),
            1e6 + random.normal(size=rows) * 1e-8,
            np.where(random.random(rows) < 0.99, 0, random.integers(1, 9, rows)),
            np.where(random.random(rows) < 0.97, 0, random.random(rows)),
            np.where(np.arange(rows) % 4, np.nan, np.arange(rows)),
            np.sort(random.integers(20, size=rows)),
        ]
    )
    explainer = Explainer(fitted("tree regression").model, X, device=device.name)
    pdp, ale = explainer.partial_dependence(grid_resolution=20), explainer.ale(bins=8)
    for at, column in enumerate(X.T):
        values = column[~np.isnan(column)]
        low, high = np.quantile(values, [0.05, 0.95])
        grid = np.unique(values) if at == 2 else np.linspace(low, high if at != 3 else values.max(), 20)
        np.testing.assert_allclose(pdp[at].grid_values[0], grid, rtol=1e-14)
        edges = np.unique(np.quantile(values, np.arange(9) / 8, method="inverted_cdf"))
        np.testing.assert_array_equal(ale[at].grid_values[0], edges)


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize("shuffle", ["merge", "sort", "index"])
def test_a_shuffled_collection_keeps_one_order(model, frame, client, shuffle, on_cluster):
    keyed = frame.assign(key=np.arange(ROWS) % 50, rich=frame["income"] > 0)
    X, keys = dask.dataframe.from_pandas(keyed, 5), dask.dataframe.from_pandas(pd.DataFrame({"key": range(50)}), 4)
    with dask.config.set({"dataframe.shuffle.method": "p2p" if on_cluster else "disk"}):
        X = {"merge": X.merge(keys, broadcast=False), "sort": X.sort_values("key"), "index": X.set_index("key")}[
            shuffle
        ]
        explainer = Explainer(model, X, X["y"], client=client if on_cluster else None)
        alone = Explainer(model, keyed, "y")
        for by in ("rich", X["rich"]):
            for ours, theirs in zip(
                *(own.values() for own in (explainer.shap_summary(by=by), alone.shap_summary(by="rich"))), strict=True
            ):
                assert_close(ours.mean_abs, theirs.mean_abs, 1e-11)
        assert explainer.permutation_importance().baseline_score == alone.permutation_importance().baseline_score
        assert len({explainer.hashes().data for _ in range(3)}) == 1
        with pytest.raises(InputError, match="Make the series a column of X"):
            explainer.shap_summary(by=~X["rich"])


def test_a_series_from_another_shuffle_is_refused(model, frame):
    with dask.config.set({"dataframe.shuffle.method": "disk"}):
        X, y = dask.dataframe.from_pandas(frame, 3), dask.dataframe.from_pandas(frame, 4).shuffle("loans")["y"]
        with pytest.raises(InputError, match="y comes from a shuffle"):
            Explainer(model, X, y)


@pytest.mark.parametrize("files", [1, 8])
def test_a_dask_series_counts_by_position_whatever_its_index(model, frame, expected, tmp_path, files):
    indexed = frame.set_axis(np.random.default_rng(0).permutation(ROWS))
    for at in range(files):
        indexed[at * ROWS // files : (at + 1) * ROWS // files].to_parquet(tmp_path / f"part.{at}.parquet")
    table = dask.dataframe.read_parquet(tmp_path)
    for X in (table.drop(columns="y"), table.drop(columns="y").reset_index(drop=True)):
        assert_close(
            Explainer(model, X, table["y"]).permutation_importance(n_repeats=2).importances, expected[0], 1e-11
        )


def test_intervals_and_months_as_segments(model, frame):
    explainer, bands = Explainer(model, frame, "y"), pd.cut(frame["income"], [-99, -1, 2, 10, 99])
    result = explainer.shap_summary(by=bands)
    assert {label: own.n_rows for label, own in result.items()} == {
        str(k): n for k, n in bands.value_counts().items() if n
    }
    assert list(result) == ["(-99, -1]", "(-1, 2]", "(2, 10]"]
    months = pd.Series(pd.period_range("2026-11", periods=3, freq="M").repeat(ROWS // 3))
    assert list(explainer.shap_summary(by=months)) == ["2026-11", "2026-12", "2027-01"]
    with pytest.raises(InputError, match="In the segment True, of 1 row: This scorer needs rows of every class"):
        explainer.permutation_importance("roc_auc", by=frame.index == 7)


def test_rows_in_memory_are_sent_to_a_cluster_once(model, frame, client, monkeypatch):
    sent, add = [], Graph.add

    def noted(graph, name, function, *arguments):
        pieces = [getattr(own, "piece", own[0] if type(own) is tuple else own) for own in arguments]
        sent.extend(piece.count() for piece in pieces if isinstance(piece, Columns))
        return add(graph, name, function, *arguments)

    monkeypatch.setattr(Graph, "add", noted)
    Explainer(model, frame, "y", client=client).permutation_importance()
    assert sum(sent) == ROWS
