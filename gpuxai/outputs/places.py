"""A file or folder to write, on a disk or at an fsspec URL, behind the few operations that both can do."""

import glob
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fsspec.implementations.local import LocalFileSystem

from gpuxai.data.stores import file_system, store_errors
from gpuxai.errors import InputError

Entries = dict[str, Literal["file", "folder", "other"]]


@dataclass(frozen=True)
class Local:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "Local":
        return Local(self.path / name)

    @property
    def parent(self) -> "Local":
        return Local(self.path.parent)

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def entries(self) -> Entries:
        """What is in the folder, if there is one. A link is neither a file nor a folder."""
        with suppress(FileNotFoundError), os.scandir(self.path) as found:
            return {own.name: "other" if own.is_symlink() else "folder" if own.is_dir() else "file" for own in found}
        return {}

    def read(self) -> bytes | None:
        with suppress(FileNotFoundError, IsADirectoryError):
            return self.path.read_bytes()
        return None

    def write(self, content: bytes | memoryview) -> None:
        """Whole or not at all."""
        partial = self.path.with_name(f"{self.path.name}.{secrets.token_hex(8)}")
        try:
            partial.write_bytes(content)
            os.replace(partial, self.path)
        finally:
            partial.unlink(missing_ok=True)

    def copy_from(self, source: "Place", spare: "Place") -> None:
        """Whole or not at all, with the help of a `spare` name. Where the disk has hard links, it takes no space."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(str(source), self.path)
        except FileExistsError:
            raise
        except OSError:
            shutil.move(shutil.copy2(str(source), str(spare)), self.path)

    def make(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def delete_folder(self) -> None:
        # Twice, since a task that was given up on may still be writing there.
        shutil.rmtree(self.path, ignore_errors=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            self.path.rmdir()


class Url(str):
    """It is text, so that pandas opens it, and so that each worker reaches it with its own credentials."""

    def __truediv__(self, name: str) -> "Url":
        return Url(f"{self}/{name}") if name else self

    @property
    def parent(self) -> "Url":
        return Url(self.rpartition("/")[0])

    def is_folder(self) -> bool:
        with self._reached() as (system, path):
            system.invalidate_cache()
            return not system.isfile(path) and bool(system.isdir(path))

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        try:
            yield file_system(self)
        except store_errors() as error:
            raise ConnectionError(str(error)) from None

    def entries(self) -> Entries:
        with self._reached() as (system, path), suppress(FileNotFoundError):
            # Other processes write here too, so no listing may be remembered.
            system.invalidate_cache()
            found = {own["name"].rstrip("/"): own for own in system.ls(path, detail=True)}
            system.invalidate_cache()
            if found.pop(path, {}).get("size"):
                raise NotADirectoryError(f"{self} is not a folder")
            return {
                name.rpartition("/")[2]: "file" if own["type"] == "file" else "folder" for name, own in found.items()
            }
        return {}

    def read(self) -> bytes | None:
        with self._reached() as (system, path), suppress(FileNotFoundError):
            return bytes(system.cat_file(path))
        return None

    def write(self, content: bytes | memoryview) -> None:
        with self._reached() as (system, path):
            system.pipe_file(path, bytes(content))

    def copy_from(self, source: "Place", spare: "Place") -> None:
        self.parent.make()
        if isinstance(source, Url):
            with self._reached() as (system, path), suppress(NotImplementedError):
                system.cp_file(file_system(source)[1], path)
                return
        if (content := source.read()) is None:
            raise FileNotFoundError(f"{source} is gone")
        self.write(content)

    def make(self) -> None:
        with self._reached() as (system, path):
            # Object stores have no folders, and would make a bucket of a misspelt name.
            if not system.async_impl:
                system.makedirs(path, exist_ok=True)

    def delete(self) -> None:
        with self._reached() as (system, path), suppress(FileNotFoundError):
            system.rm_file(path)

    def delete_folder(self) -> None:
        with self._reached() as (system, path), suppress(FileNotFoundError):
            system.rm(path, recursive=True)

    def delete_if_empty(self) -> None:
        with suppress(OSError), self._reached() as (system, path):
            if not system.async_impl:
                system.rmdir(path)


Place = Local | Url


def output_path(out: str | os.PathLike[str]) -> Any:
    """A `Path` or, for a URL, its text, to which `/` adds a name too."""
    text = os.fspath(out)
    if re.match(r"\w\w+:/[^/]", text):
        raise InputError(f"{text!r} looks like a URL that has lost a slash. Give a URL as text, not as a Path.")
    if not re.match(r"[\w+:]{2,}://", text):
        return Path(text).expanduser()
    system, path = file_system(text)
    if isinstance(system, LocalFileSystem):
        return Path(path)
    if glob.has_magic(path):
        raise InputError(f"Cannot write in {text}, because fsspec takes *, ? and [ for a pattern. Choose another name.")
    return Url(text.rstrip("/"))


def place_of(out: str | os.PathLike[str]) -> Place:
    path = output_path(out)
    return path if isinstance(path, Url) else Local(Path(os.path.realpath(path)))
