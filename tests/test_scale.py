"""How work is spread over a cluster: the same numbers, no idle worker, and no rows on the client."""

import os
import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
from cases import TARGETS, fitted, records
from conftest import local_client
from oracles import assert_close
from slow import Noted
from test_contract import shuffle_ranks
from test_execution import uneven

from gpuxai import Explainer, InputError
from gpuxai.data import csv_spans
from gpuxai.data.parquet import RowGroups
from gpuxai.execution.cluster import Cluster
from gpuxai.methods import census, permutation

ROWS = 6000
GROUPS = {"place": ["home", "branch"], "money": ["debt", "income"]}


@pytest.fixture(scope="module")
def frame():
    X, score = records(ROWS, 2)
    region = np.array(["north", "south", None])[np.random.default_rng(0).choice(3, ROWS, p=[0.8, 0.19, 0.01])]
    return X.assign(y=TARGETS["binary"](score), region=region).sort_values("income", ignore_index=True)


def further_numbers(explainer):
    grouped = explainer.permutation_importance(["neg_log_loss", "f1"], 2, GROUPS)
    segments = explainer.permutation_importance(None, 2, GROUPS, by="region")
    summaries, statistic = explainer.shap_summary(groups=GROUPS, by="region"), explainer.h_statistic(max_rows=30)
    return [
        *(array for own in (*grouped.values(), *segments.values()) for array in (own.importances, own.interval)),
        *(array for own in summaries.values() for array in (own.mean_abs, own.rows, own.values)),
        *(own["debt"].effect for own in explainer.ale(["debt"], by="region").values()),
        *(own.step_share for own in explainer.monotonicity(["debt"], grid_resolution=5).values()),
        explainer.permutation_importance(n_repeats="exact").importances,
        explainer.ale([("debt", "home")], 4)["debt", "home"].effect,
        statistic.pairwise,
        statistic.overall,
    ]


@pytest.mark.parametrize("max_rows", [None, 5000])
def test_groups_and_segments_for_any_partitions(frame, client, monkeypatch, max_rows):
    monkeypatch.setattr(permutation, "PILOT_CELLS", 1)
    model = fitted("xgboost binary").model
    expected = further_numbers(Explainer(model, frame, "y", device="cpu", max_rows=max_rows))
    found = further_numbers(Explainer(model, uneven(frame), "y", device="cpu", max_rows=max_rows, client=client))
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(ours, theirs, 1e-11)  # float64 sums in another order


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_called_models_columns_of_many_values_take_their_donors_rows(client, on_cluster):
    rows, model = census.MOST_DISTINCT + 1, Noted()
    X = np.sort(np.random.default_rng(0).normal(size=(rows, 3)), axis=0)
    X[:, 1] = X[:, 1].round()
    y, ranks = model(X), shuffle_ranks(rows, 3, 2)
    table = dask.array.from_array(X, ((10, rows - 5010, 5000), 3)) if on_cluster else X
    explainer = Explainer(model, table, y, client=client if on_cluster else None)
    result = explainer.permutation_importance("neg_mean_squared_error", 2)
    for at, repeat in np.ndindex(3, 2):
        shuffled = X.copy()
        shuffled[:, at] = X[ranks[at if at == 1 else 0, repeat], at]
        assert_close(result.importances[at, repeat], np.mean((model(shuffled) - y) ** 2), 1e-12)
    with pytest.raises(InputError, match="each value of 0, which has over 65,536"):
        explainer.permutation_importance(n_repeats="exact")


CALLED_METHODS = {
    "shuffles": lambda explainer: explainer.permutation_importance(None, 3, {"pair": [2, 0]}).importances,
    "one player's repeats": lambda explainer: explainer.permutation_importance(None, 4, {"all": [0, 1, 2]}).importances,
    "exact": lambda explainer: explainer.permutation_importance(None, "exact").importances,
    "grid points": lambda explainer: explainer.ice([(0, 1)], 5)[0, 1].individual,
    "monotonicity": lambda explainer: explainer.monotonicity(0, None, 5)[0].step_size,
}


@pytest.mark.parametrize("rows", [9, 300])
@pytest.mark.parametrize("method", CALLED_METHODS)
def test_no_worker_idles_where_rows_are_few(client, tmp_path, rows, method):
    X, model = np.random.default_rng(0).normal(size=(rows, 3)), Noted(tmp_path, seconds=0.05, slow_until_callers=2)
    found = CALLED_METHODS[method](Explainer(model, X, X.sum(axis=1), client=client))
    assert_close(found, CALLED_METHODS[method](Explainer(Noted(), X, X.sum(axis=1))), 1e-12)
    assert model.callers() == set(client.run(os.getpid).values())


def test_each_worker_gets_the_model_once(client, tmp_path):
    X, model = np.random.default_rng(0).normal(size=(9000, 3)), Noted(tmp_path)
    explainer = Explainer(model, X, X.sum(axis=1), client=client)
    explainer.permutation_importance()
    client.amm.run_once()  # as Dask does every few seconds, dropping spare copies
    explainer.ale(), explainer.partial_dependence(grid_resolution=3)
    assert sorted(model.calls("opened")) == sorted(client.run(os.getpid).values())


def test_what_the_client_sends_and_gets_does_not_grow_with_the_rows(client, monkeypatch):
    sizes, results, start = [], Cluster._results, Cluster._start
    monkeypatch.setattr(Cluster, "_results", lambda *given: sizes.append(pickle.dumps(own := results(*given))) or own)
    monkeypatch.setattr(Cluster, "_start", lambda *given: sizes.append(pickle.dumps(given[1].tasks)) or start(*given))

    def traffic(rows):
        X = dask.array.random.default_rng(0).normal(size=(rows, 3), chunks=(rows // 4, 3))
        sizes.clear()
        Explainer(Noted(), X, X[:, 0], client=client).permutation_importance(None, 1, {"a": [0, 1]}, by=X[:, 2] > 0)
        return sum(map(len, sizes))

    assert traffic(1_200_000) < 1.1 * traffic(600_000) < 1_200_000


def test_the_graph_grows_as_the_partitions_do(client, monkeypatch):
    tasks, start = [], Cluster._start
    monkeypatch.setattr(Cluster, "_start", lambda *given: tasks.append(len(given[1].tasks)) or start(*given))
    for partitions in (20, 80):
        X = dask.array.zeros((partitions * 10, 3), chunks=(10, 3))
        tasks.clear()
        Explainer(Noted(), X, client=client).partial_dependence(0)
        assert 2 * partitions < max(tasks) < 2.5 * partitions


def take_the_emulated_gpu():
    from conftest import emulated_device

    from gpuxai.kernels import choice

    choice.find_gpu = emulated_device


def test_a_cluster_of_cpu_and_gpu_workers(emulated_gpu, frame):
    model = fitted("xgboost binary").model

    def numbers(explainer):
        results = explainer.shap_summary(), explainer.permutation_importance("neg_log_loss", 2, GROUPS)
        return {result.device for result in results}, results[0].mean_abs, results[1].importances

    with local_client() as client:
        with_gpu, without = client.nthreads()
        client.run(take_the_emulated_gpu, workers=[with_gpu])
        client.run(os.environ.update, {"CUDA_VISIBLE_DEVICES": ""}, workers=[without])
        devices, *found = numbers(Explainer(model, frame, "y", client=client))
        with pytest.raises(InputError, match='"cuda" was asked for'):
            Explainer(model, frame, "y", client=client, device="cuda").shap_summary()
    assert "cpu+cuda" in devices
    for ours, theirs in zip(found, numbers(Explainer(model, frame, "y", device="cpu"))[1:], strict=True):
        assert_close(ours, theirs, 1e-6)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_held_samples_are_the_same_samples(frame, client, tmp_path, on_cluster):
    frame.to_parquet(tmp_path / "all.parquet", row_group_size=700)
    model = fitted("xgboost binary").model
    explainer = Explainer(model, tmp_path / "all.parquet", frame["y"], client=client if on_cluster else None)
    expected = explainer.h_statistic(max_rows=40).pairwise, explainer._study.limited(900).row_numbers()
    explainer._study.hold_samples(40, 900, ROWS)
    explainer.h_statistic(max_rows=40)
    (tmp_path / "all.parquet").unlink()
    assert_close(explainer.h_statistic(max_rows=40).pairwise, expected[0], 1e-12)
    np.testing.assert_array_equal(explainer._study.limited(900).row_numbers(), expected[1])


@pytest.mark.parametrize("note, spans", [("plain", 5), ('a 5" disk, "quoted"', 5), ("many\n" * 9 + "lines", 1)])
def test_a_large_csv_file_is_cut_only_between_records(frame, tmp_path, monkeypatch, note, spans):
    path, model, rows = tmp_path / "all.csv", fitted("xgboost binary").model, frame[:900].assign(note=note)
    path.write_bytes(b"A title\r\n\r\n" + rows.to_csv(index=False, lineterminator="\r\n").encode().rstrip())
    monkeypatch.setattr(csv_spans, "SPAN_BYTES", path.stat().st_size // 5)
    explainer = Explainer(model, path, "y")
    assert len(explainer._study.table.parts) == spans
    np.testing.assert_array_equal(explainer.shap_values().values, Explainer(model, rows).shap_values().values)

    rows.astype({"loans": object}).assign(loans=lambda own: own["loans"].mask(own.index == 880, "x")).to_csv(path)
    with pytest.raises(InputError, match=r"'x' in row 880 \(data row 881 of"):
        Explainer(model, path, "y").shap_values()


def test_a_report_reads_the_rows_four_times(frame, tmp_path, monkeypatch):
    """For the samples, for counts, for exact quantiles, and for all the methods."""
    reads, read = [], RowGroups.read
    rows = pd.concat([frame] * 9, ignore_index=True).assign(debt=np.random.default_rng(0).random(9 * ROWS))
    rows.to_parquet(tmp_path / "all.parquet")
    explainer = Explainer(fitted("xgboost binary").model, tmp_path / "all.parquet", "y")
    monkeypatch.setattr(RowGroups, "read", lambda *given: reads.append(1) or read(*given))
    explainer.report(tmp_path / "review")
    assert len(reads) == 4
