"""A stopped run of `out=` resumes, and only from batches that are still right."""

import errno
import signal
import subprocess
import sys
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest
from cases import fitted, records
from sklearn.base import clone

import gpuxai
from gpuxai import Explainer, InputError
from gpuxai.cli import main
from gpuxai.execution.reduction import Pass
from gpuxai.kernels.cpu import CPU
from gpuxai.methods.checkpoints import Checkpoints
from gpuxai.methods.streaming import Writer
from gpuxai.outputs import OutputKind

ROWS, BATCHES = 128, 4
STARTS = list(range(0, ROWS, 32))
X = records(ROWS, 2)[0].assign(id=[f"n{at}" for at in range(ROWS)], weight=1.0, margin=0.0)
GRID = np.random.default_rng(0).integers(2, size=(ROWS, 3)).astype(float)[:, [0, 0, 1]]


@pytest.fixture
def worked(monkeypatch):
    """Makes batches of 32 rows, and lists the starts of those that are computed."""
    monkeypatch.setattr(CPU, "batch_bytes", 1)
    starts, parquet = [], Writer._parquet
    monkeypatch.setattr(Writer, "_parquet", lambda self, *own: (starts.append(own[0].start), parquet(self, *own))[1])
    return starts


def stop_at_the_end(run):
    """Leaves every batch saved, and nothing moved in."""

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(OutputKind, "_move_in", interrupt)
        run()


def assert_same(result, expected):
    pd.testing.assert_frame_equal(pd.read_parquet(result.path), pd.read_parquet(expected.path), check_exact=True)
    np.testing.assert_equal(vars(result) | {"path": None}, vars(expected) | {"path": None})


def hidden(folder):
    return list(folder.rglob(".*"))


@pytest.mark.parametrize("method", ["shap_values", "shap_interaction_values"])
def test_a_rerun_does_only_what_is_left_and_gives_the_same(worked, device, tmp_path, monkeypatch, method):
    monkeypatch.setattr(device, "batch_bytes", 1)

    def run(out):
        model = fitted("xgboost multiclass").model
        return getattr(Explainer(model, X, keep=["id"], device=device.name), method)(out=tmp_path / out)

    expected, save, saves = run("whole"), Checkpoints.save, count()

    def full_after_two(*arguments):
        if next(saves) >= 2:
            raise OSError(errno.ENOSPC, "full")
        save(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="run the same command again"):
        patch.setattr(Checkpoints, "save", full_after_two)
        run("out")
    assert not (tmp_path / "out").exists()
    worked.clear()
    assert_same(run("out"), expected)
    assert len(worked) == BATCHES - 2 and not hidden(tmp_path)


@cache
def multiclass(trees):
    case = fitted("xgboost multiclass")
    return clone(case.model).set_params(n_estimators=trees).fit(case.X.assign(unused=0.0), case.y)


def edited(column, value):
    rows = X.copy()
    rows.loc[37, column] = value
    return rows


CHANGES = {
    "nothing": ({}, {}, []),
    "a value": ({}, {"X": edited("income", 9.0)}, [32]),
    "a kept value": ({}, {"X": edited("id", "other")}, [32]),
    "a weight": ({}, {"X": edited("weight", 5.0)}, [32]),
    "an offset": ({}, {"X": edited("margin", 1.0)}, [32]),
    "the kept columns": ({}, {"keep": None}, STARTS),
    "the model": ({}, {"trees": 5}, STARTS),
    "the seed": ({}, {"random_state": 1}, STARTS),
    "the number of rows": ({}, {"X": X[:96]}, STARTS[:3]),
    "the classes' names": ({}, {"class_names": ["a", "b", "c"]}, STARTS),
    "the reasons": ({"reasons": 2, "adverse": 0}, {"adverse": 1}, STARTS),
    "the groups": ({"groups": {"g": ["income", "unused"]}}, {"groups": {"g": ["unused", "income"]}}, STARTS),
    "the engine": ({"engine": "gpuxai"}, {"engine": "xgboost"}, STARTS),
    "conditional": ({"background": X[:20], "X": X[:32]}, {"conditional": True}, [0]),
    # No tree reads this column, so neither the base values nor any probe could tell.
    "the background": ({"background": X[:20]}, {"background": X[:20].assign(unused=1.0)}, STARTS),
    "not the background": ({"background": X[:20]}, {"background": X[:20].copy()}, []),
}


@pytest.mark.parametrize("change", CHANGES)
def test_batches_are_redone_exactly_where_something_changed(worked, tmp_path, monkeypatch, change):
    def run(out, trees=6, X=X, keep=("id",), random_state=0, class_names=None, **options):
        given = {"device": "cpu", "keep": keep, "random_state": random_state, "class_names": class_names}
        model = multiclass(trees)
        explainer = Explainer(model, X, sample_weight="weight", offset=X[["margin"] * 3].to_numpy(), **given)
        return explainer.shap_values(out=tmp_path / out, **options)

    # The keys alone must tell.
    monkeypatch.setattr(Writer, "_agrees", lambda *arguments: True)
    first, second, redone = CHANGES[change]
    stop_at_the_end(lambda: run("out", **first))
    worked.clear()
    result = run("out", **first | second)
    assert sorted(worked) == redone
    assert_same(result, run("fresh", **first | second))


def test_another_version_starts_afresh(worked, tmp_path, monkeypatch):
    explainer = Explainer(fitted("xgboost binary").model, X, device="cpu")
    stop_at_the_end(lambda: explainer.shap_values(out=tmp_path))
    monkeypatch.setattr(gpuxai, "__version__", "99")
    explainer.shap_values(out=tmp_path)
    assert len(worked) == 2 * BATCHES


@pytest.mark.parametrize(
    ("later", "redone"),
    [
        (lambda rows: rows[:, 0] + rows[:, 2], []),
        (lambda rows: rows[:, 0] + rows[:, 2] + (rows[:, 2] == 7), [32]),
        # The first two columns are equal, so every prediction and the base value are as they were.
        (lambda rows: rows[:, 1] + rows[:, 2], STARTS),
    ],
    ids=["the same", "at one row", "between the rows"],
)
def test_a_function_is_known_by_its_answers(worked, tmp_path, later, redone):
    def run(function, out):
        return Explainer(function, rows, device="cpu").shap_values(GRID[:8], out=tmp_path / out)

    rows = GRID.copy()
    rows[37, 2] = 7
    stop_at_the_end(lambda: run(lambda rows: rows[:, 0] + rows[:, 2], "out"))
    worked.clear()
    result = run(later, "out")
    assert sorted(worked) == redone
    assert_same(result, run(later, "fresh"))


def test_a_change_in_the_rows_sampled_as_background_redoes_every_batch(worked, tmp_path):
    def run():
        return Explainer(lambda rows: rows[:, 0], rows, device="cpu").shap_values(out=tmp_path)

    rows = GRID.copy()
    stop_at_the_end(run)
    rows[:32, 2] = 7
    run()
    assert len(worked) == 2 * BATCHES


def test_damaged_batches_are_redone_and_bad_input_spares_the_others(worked, tmp_path):
    def run(out, rows=X):
        return Explainer(fitted("xgboost binary").model, rows, device="cpu").shap_values(out=tmp_path / out)

    stop_at_the_end(lambda: run("out"))
    first, second, third, _ = sorted(tmp_path.rglob("*.rows"))
    first.write_bytes(first.read_bytes()[::-1])
    second.with_suffix(".npz").write_bytes(second.with_suffix(".npz").read_bytes()[:-50])
    third.unlink()
    bad = pd.concat([X] * 3, ignore_index=True).astype({"home": object})
    bad.loc[380, "home"] = "boat"
    for out in ("out", "deep/other"):
        with pytest.raises(InputError, match="boat"):
            run(out, bad)
    worked.clear()
    result = run("out")
    assert len(worked) == 3 and [path.name for path in tmp_path.iterdir()] == ["out"]
    assert_same(result, run("fresh"))


def test_a_batch_that_is_run_again_with_other_bounds_counts_once(tmp_path, monkeypatch):
    explainer, step = Explainer(fitted("xgboost binary").model, X, device="cpu"), Pass.step

    def after_a_lost_attempt(work, chunk):
        for lost in chunk.part.chunks(work.layout.names, 50):
            step(work, lost)
        return step(work, chunk)

    monkeypatch.setattr(Pass, "step", after_a_lost_attempt)
    assert pd.read_parquet(explainer.shap_values(out=tmp_path).path)["row"].tolist() == list(range(ROWS))


def test_a_cluster_resumes(client, tmp_path):
    def run(out):
        return Explainer(fitted("xgboost binary").model, rows, client=client).shap_values(out=tmp_path / out)

    rows = records(3000, 3)[0]
    stop_at_the_end(lambda: run("out"))
    saved = list(tmp_path.glob(".*/saved/*.rows"))
    # A file that still has this second link in the end was not written again.
    for path in saved:
        (tmp_path / path.name).hardlink_to(path)
    result = run("out")
    assert len(saved) > 1 and [path.stat().st_nlink for path in result.path.glob("part-*")] == [2] * len(saved)
    assert_same(result, run("fresh"))
    assert not hidden(tmp_path)


def test_a_worker_that_cannot_see_the_folder_is_named(client):
    with pytest.raises(InputError, match="A worker cannot see memory://unshared/out"):
        fitted("xgboost binary").explainer(client=client).shap_values(out="memory://unshared/out")


STOPPED = """
import os, resource, signal, sys
from gpuxai.cli import main
from gpuxai.methods.checkpoints import Checkpoints
from gpuxai.kernels.cpu import CPU

CPU.batch_bytes, CPU.threads, save, fault = 1, 1, Checkpoints.save, sys.argv.pop(1)

def save_one(*arguments):
    save(*arguments)
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

Checkpoints.save = save_one
sys.exit(main())
"""


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_real_process_resumes_after_a_kill_or_a_full_disk(worked, tmp_path, monkeypatch, fault):
    monkeypatch.chdir(tmp_path)
    fitted("xgboost binary").model.save_model("model.ubj")
    X.to_parquet("rows.parquet")
    explainer = Explainer("model.ubj", "rows.parquet", device="cpu")
    earlier = pd.read_parquet(explainer.shap_values(engine="xgboost", out="out").path)
    command = ["shap", "--model", "model.ubj", "--data", "rows.parquet", "--out", "out", "--device", "cpu"]
    done = subprocess.run([sys.executable, "-c", STOPPED, fault, *command], capture_output=True, text=True)
    if fault == "kill":
        assert done.returncode == -signal.SIGKILL
    else:
        assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "run the same command again" in done.stderr
    pd.testing.assert_frame_equal(pd.read_parquet("out"), earlier, check_exact=True)
    worked.clear()
    assert main(command) == 0
    assert sorted(worked) == STARTS[1:] and not hidden(tmp_path)
    fresh = explainer.shap_values(out="fresh").path
    pd.testing.assert_frame_equal(pd.read_parquet("out"), pd.read_parquet(fresh), check_exact=True)
