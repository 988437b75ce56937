"""Replaces a folder on a disk in one step, so that no kill can leave it half done."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from gpuxai.outputs.places import Local, Place
from gpuxai.outputs.scratch import Scratch

AT_FDCWD, RENAME_EXCHANGE = -100, 2
TWIN = "twin"


def exchange(first: Path, second: Path) -> None:
    """Linux has this for local file systems."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        raise OSError("This system cannot exchange folders.")
    if rename(AT_FDCWD, os.fsencode(first), AT_FDCWD, os.fsencode(second), RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(second))


def swapped(scratch: Scratch, files: Mapping[str, Place], earlier: Collection[str]) -> bool:
    """Whether the output now holds `files`, whose sources are in the scratch folder. If not, it is as it was."""
    out, origin = scratch.out, scratch.folder
    if not isinstance(out, Local):
        return False
    exists = out.path.exists()
    if exists and (_holds_this_process(out.path) or _others(out.path, earlier, scratch.name)):
        return False
    try:
        if exists:
            # A trial first, since a file system that cannot exchange may have to copy all the files too.
            exchange(*(Path(tempfile.mkdtemp(dir=str(origin))) for _ in range(2)))
            scratch.move_beside(out)
        twin = Path(str(scratch.folder), TWIN)
        for name, source in files.items():
            scratch.copy(scratch.folder / os.path.relpath(str(source), str(origin)), Local(twin / name))
        if exists:
            _look_alike(out.path, twin)
        scratch.check()
        (exchange if exists else os.rename)(twin, out.path)
    except OSError:
        (scratch.folder / TWIN).delete_folder()
        if scratch.folder != origin:
            scratch.move_to(origin)
        return False
    if exists:
        _put_back(scratch, twin, out, files, earlier)
    return True


def _put_back(scratch: Scratch, folder: Path, out: Local, files: Collection[str], earlier: Collection[str]) -> None:
    """The folder itself returns, refilled, since a shell may be in it or a container may have it mounted."""
    try:
        with suppress(OSError):  # the result is in place either way
            for name in earlier:
                scratch.delete(Local(folder / name))
            for name in files:
                scratch.copy(out / name, Local(folder / name))
            exchange(folder, out.path)
    finally:
        # Someone may have saved a file just now in the one that is about to be deleted.
        for name in _others(folder, {*files, *earlier}, scratch.name):
            os.renames(folder / name, out.path / name)


def _holds_this_process(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        return Path.cwd().is_relative_to(folder)
    return False


def _others(folder: Path, ours: Collection[str], *ignored: str) -> list[str]:
    """What is there besides our files and the folders that they are in."""
    subfolders = {os.path.dirname(name) for name in ours} | {""}
    found = {Path(own, name).as_posix() for own in subfolders for name in Local(folder / own).entries()}
    return sorted(found - {*ours, *subfolders, *ignored})


def _look_alike(folder: Path, twin: Path) -> None:
    """Those who could read the folder, and no others, can read its stand-in."""
    status = folder.stat()
    os.chown(twin, status.st_uid, status.st_gid)
    shutil.copystat(folder, twin)
