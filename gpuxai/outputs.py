"""Folders of output that appear whole or not at all, and that never cost the user a file.

Each holds a manifest, which lists what gpuxai wrote there. Only those files are ever replaced.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuxai.errors import InputError


def output_path(out: str | os.PathLike[str]) -> Path:
    return Path(out).expanduser()


@dataclass(frozen=True)
class OutputKind:
    name: str
    manifest: str
    """The manifest's file name."""
    patterns: Sequence[str]
    """Globs for the other files that it may write, relative to its folder."""

    def write_manifest(self, folder: Path, facts: Mapping[str, Any]) -> None:
        """To be called last, since it lists the files that are there."""
        files = sorted({self.manifest, *(name.as_posix() for name in _files_in(folder))})
        content = {"generator": "gpuxai", "kind": self.name, **facts, "files": files}
        (folder / self.manifest).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    @contextmanager
    def staged(self, given: str | os.PathLike[str]) -> Iterator[Path]:
        """An empty folder to write in. If the block ends well, its files replace the earlier output in `out`."""
        out = Path(os.path.realpath(output_path(given)))
        try:
            nearest = next(folder for folder in (out, *out.parents) if os.path.lexists(folder))
            if not nearest.is_dir():
                raise InputError(f"Cannot write in {out}, because {nearest} is not a folder. Choose another path.")
            self._earlier_files(out)
            # On the same file system as `out`, so that every move is a rename.
            scratch = Path(tempfile.mkdtemp(prefix=".gpuxai-", dir=nearest))
        except OSError as error:
            raise InputError(f"Cannot write in {out}: {error.strerror}. Choose another folder.") from None
        try:
            (scratch / "new").mkdir()
            yield scratch / "new"
            # Looked at again, because the work is long and the folder may have changed.
            _move_in(scratch, out, self._earlier_files(out))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _earlier_files(self, out: Path) -> list[Path]:
        """The files of an earlier output. Refuses a folder where anything else is in the way."""
        patterns = [Path(pattern) for pattern in (self.manifest, *self.patterns)]
        for folder in {out / parent for pattern in patterns for parent in pattern.parents}:
            if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
                raise _in_the_way(folder)
            if folder.exists() and not os.access(folder, os.W_OK | os.X_OK):
                raise InputError(f"Cannot write in {folder}: permission denied. Choose another folder.")
        # Anyone may have edited the manifest, so it is believed only about files of the sorts that we write.
        sorts = {(pattern.parent, pattern.suffix) for pattern in patterns}
        named = {name for name in self._listed(out) if (name.parent, name.suffix) in sorts}
        earlier = {name for name in named if (out / name).is_file() and not (out / name).is_symlink()}
        for folder in {pattern.parent for pattern in patterns if (out / pattern.parent).is_dir()}:
            for path in (out / folder).iterdir():
                name = path.relative_to(out)
                if name not in earlier and any(folder == own.parent and name.match(own.name) for own in patterns):
                    raise _in_the_way(path)
        return sorted(earlier)

    def _listed(self, out: Path) -> list[Path]:
        with suppress(FileNotFoundError, IsADirectoryError, ValueError):
            match json.loads((out / self.manifest).read_bytes()):
                case {"generator": "gpuxai", "kind": self.name, "files": list(files)}:
                    return [Path(name) for name in files if isinstance(name, str)]
        return []


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path} is in the way, and gpuxai did not write it. Move it, or choose another folder.")


def _files_in(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def _move_in(scratch: Path, out: Path, earlier: list[Path]) -> None:
    """Every step is undone if a later one fails, or is interrupted."""
    with ExitStack() as undo:

        def move(source: Path, target: Path) -> None:
            for folder in reversed(target.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            if os.path.lexists(target):
                raise _in_the_way(target)
            os.rename(source, target)
            undo.callback(os.rename, target, source)

        if out.exists():
            for name in earlier:
                move(out / name, scratch / "old" / name)
            for name in _files_in(scratch / "new"):
                move(scratch / "new" / name, out / name)
        else:
            move(scratch / "new", out)
        undo.pop_all()
