"""An output folder is whole or plainly not, wherever a run is stopped, and the user's files are never touched."""

import errno
import json
import os
import shutil
import sys
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import fsspec
import pandas as pd
import pyarrow as pa
import pytest
from killing import KIND, killer, mend, refuse, write

from gpuxai import InputError
from gpuxai.outputs import output_path, scratch, swap
from gpuxai.outputs.places import Local

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and exchanges folders")
OLD, NEW = [10, 11, 12], [20, 22, 23]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The earlier and the later result. They have some names in common."""
    folders = [tmp_path_factory.mktemp("parts") for _ in range(2)]
    for folder, values in zip(folders, [OLD, NEW], strict=True):
        for value in values:
            pd.DataFrame({"value": [value]}).to_parquet(folder / f"part-{value % 10}.parquet")
    return folders


@pytest.fixture(scope="module")
def killed():
    with killer() as killed:
        yield killed


def read(folder):
    """The values, or None if pandas refuses."""
    try:
        values = pd.read_parquet(folder)["value"].tolist()
    except (pa.ArrowInvalid, FileNotFoundError):
        return None
    assert (folder / KIND.manifest).exists()
    return values


def parts(folder):
    return [pd.read_parquet(path)["value"].item() for path in sorted(folder.glob("part-*"))]


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("earlier", [OLD, None])
def test_a_kill_at_any_step_of_a_swap_leaves_one_whole_result(killed, sources, tmp_path, earlier):
    seen = []
    for step in count():
        out = tmp_path / str(step) / "out"
        if earlier:
            write(out, sources[0])
            out.chmod(0o750)
        if not killed(out, sources[1], step):
            break
        seen.append(read(out))
        assert not earlier or out.stat().st_mode & 0o777 == 0o750
        write(out, sources[1])
        assert read(out) == NEW and len(tree(out.parent)) == 5
    assert seen[0] == earlier and seen[-1] == NEW and all(values in (earlier, NEW) for values in seen)


@pytest.mark.parametrize("plain", [False, True], ids=["the user's file", "no links or exchange"])
def test_a_kill_at_any_step_of_moving_files_is_loud_and_is_mended(killed, sources, tmp_path, plain):
    undone = 0
    for step in count():
        out = tmp_path / str(step) / "out"
        write(out, sources[0])
        if not plain:
            (out / "_notes.txt").write_text("mine")
        if not killed(out, sources[1], step, plain):
            break
        assert read(out) in (OLD, NEW, None)
        if not (out / KIND.manifest).exists():
            assert read(out / ".gpuxai-shap/earlier") == OLD
            undone += 1
        whole = parts(out) if (out / KIND.manifest).exists() else OLD
        mend(out)
        assert read(out) == whole and whole in (OLD, NEW) and len(tree(out.parent)) == 6 - plain
        assert plain or (out / "_notes.txt").read_text() == "mine"
    assert undone >= len(OLD) + len(NEW) and read(out) == NEW


def test_mending_can_be_killed_too(killed, sources, tmp_path):
    broken = tmp_path / "broken"
    for step in count():
        shutil.rmtree(broken, ignore_errors=True)
        write(broken, sources[0])
        assert killed(broken, sources[1], step, True)
        if parts(broken) == NEW[:2]:
            break
    for step in count():
        out = shutil.copytree(broken, tmp_path / str(step))
        assert killed(out, sources[1], step, True)
        if read(out) is not None:
            break
        mend(out)
        assert read(out) == OLD
    assert read(out) == OLD and step > len(OLD)
    shutil.rmtree(broken / ".gpuxai-shap")
    mend(broken)
    assert not tree(broken)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=["full", "Ctrl-C"])
def test_a_failure_at_any_copy_leaves_all_as_it_was(sources, tmp_path, monkeypatch, error):
    write(tmp_path, sources[0])
    (tmp_path / "_notes.txt").write_text("mine")
    before, copy = tree(tmp_path), Local.copy_from

    def failing(*arguments):
        if next(copies) == 0:
            raise error
        copy(*arguments)

    monkeypatch.setattr(Local, "copy_from", failing)
    for step in range(1 + 4 + 4):  # the marker, the earlier files and the new ones
        copies = count(-step)
        with pytest.raises(type(error)):
            write(tmp_path, sources[1])
        assert tree(tmp_path) == before


def test_a_folder_of_format_version_1_is_replaced(sources, tmp_path):
    out = shutil.copytree(sources[0], tmp_path / "out")
    files = ["_manifest.json", *os.listdir(out)]
    (out / files[0]).write_text(
        json.dumps({"generator": "gpuxai", "kind": "shap", "format_version": 1, "files": files})
    )
    write(out, sources[1])
    assert read(out) == NEW


def test_the_folder_stays_the_same_folder(sources, tmp_path, monkeypatch):
    write(tmp_path, sources[0])
    inode = tmp_path.stat().st_ino
    write(tmp_path, sources[1])
    assert tmp_path.stat().st_ino == inode and read(tmp_path) == NEW
    monkeypatch.chdir(tmp_path)
    write(".", sources[0])
    assert read(Path(".")) == OLD


def test_files_saved_during_a_swap_are_kept(sources, tmp_path, monkeypatch):
    out, exchange, saved = tmp_path / "out", swap.exchange, []
    write(out, sources[0])

    def saving(first, second):
        if second == out:
            saved.append(out / f"_{len(saved)}.txt")
            saved[-1].write_text("mine")
        exchange(first, second)

    monkeypatch.setattr(swap, "exchange", saving)
    write(out, sources[1])
    assert [path.read_text() for path in saved] == ["mine", "mine"] and read(out) == NEW


@pytest.mark.parametrize("name", ["INCOMPLETE.parquet", "part-9.parquet", ".gpuxai-shap"])
def test_what_only_looks_like_ours_is_refused(sources, tmp_path, name):
    write(tmp_path / "out", sources[0])
    mine = shutil.copytree(sources[1], tmp_path / "mine")
    (tmp_path / "out" / name).symlink_to(mine if name.startswith(".") else mine / "part-0.parquet")
    before = tree(tmp_path)
    with pytest.raises(InputError, match=f"{name} is in the way"):
        write(tmp_path / "out", sources[1])
    assert tree(tmp_path) == before


@pytest.mark.parametrize("locks", [True, False])
def test_a_second_run_is_refused_while_the_first_lives(sources, tmp_path, monkeypatch, locks):
    monkeypatch.setattr(scratch, "BEAT_SECONDS", 0.01)
    monkeypatch.setattr(scratch, "SILENT_BEATS", 3000)
    if not locks:
        monkeypatch.setattr("fcntl.flock", refuse)
    out = tmp_path / "out"
    with KIND.staged(out) as folder:
        shutil.copytree(sources[0], folder, dirs_exist_ok=True)
        KIND.write_manifest(folder, {})
        for _ in range(2):
            with pytest.raises(InputError, match="Another run is writing"):
                write(out, sources[1])
            out.mkdir(exist_ok=True)
    assert read(out) == OLD and len(tree(tmp_path)) == 5


@pytest.mark.parametrize("late", ["its folder", "its lock"])
def test_a_run_that_chose_as_another_ended_cannot_join_a_third(sources, tmp_path, monkeypatch, late):
    out, flock = tmp_path / "out", scratch._flock
    with ExitStack() as third:
        if late == "its lock":
            write(out, sources[0])

        def overtaken(handle):
            monkeypatch.setattr(scratch, "_flock", flock)
            if late == "its lock":
                write(out, sources[0])
            out.mkdir(exist_ok=True)
            folder = third.enter_context(KIND.staged(out))
            shutil.copytree(sources[0], folder, dirs_exist_ok=True)
            KIND.write_manifest(folder, {})
            return flock(handle)

        monkeypatch.setattr(scratch, "_flock", overtaken)
        with pytest.raises(InputError, match="Another run is writing"):
            write(out, sources[1])
    assert read(out) == OLD and len(tree(tmp_path)) == 5


def test_a_run_that_fell_silent_is_taken_over_and_changes_nothing_more(sources, tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr(scratch, "BEAT_SECONDS", 600)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with pytest.raises(InputError, match="taken over"), KIND.staged(tmp_path) as folder:
        shutil.copytree(sources[0], folder, dirs_exist_ok=True)
        KIND.write_manifest(folder, {})
        write(tmp_path, sources[1])
    assert read(tmp_path) == NEW and len(tree(tmp_path)) == 4


def test_any_fsspec_url_is_a_folder(sources, tmp_path):
    memory = fsspec.filesystem("memory")
    try:
        for source in sources:
            write("memory://outputs/out/", source)
        assert pd.read_parquet("memory://outputs/out")["value"].tolist() == NEW
        assert len(memory.ls("outputs/out")) == 4
    finally:
        memory.rm("outputs", recursive=True)
    assert output_path(tmp_path.as_uri()) == tmp_path and output_path("memory://a/") / "b" == "memory://a/b"


@pytest.mark.parametrize(
    ("out", "message"),
    [(Path("s3://bucket/out"), "lost a slash"), ("memory://a[1]", "pattern"), ("nowhere://a", "cannot be opened")],
)
def test_a_bad_url_is_refused(sources, tmp_path, monkeypatch, out, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        write(out, sources[0])
    assert not os.listdir()
