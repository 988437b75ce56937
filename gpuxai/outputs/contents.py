"""Which files in a folder are gpuxai's. Its manifest lists them, and only those are ever replaced."""

import json
import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

from gpuxai.errors import InputError
from gpuxai.outputs.places import Entries, Local, Place


@dataclass(frozen=True)
class Contents:
    name: str
    manifest: str
    """The manifest's file name."""
    patterns: Sequence[str]
    """Globs for the other files that it may write, in its folder or one level down."""

    @property
    def marker(self) -> str:
        """The file that stands in a folder while it is not whole."""
        return "INCOMPLETE" + posixpath.splitext(self.patterns[0])[1]

    def listing(self, facts: Mapping[str, Any], files: Iterable[str]) -> bytes:
        content = {"generator": "gpuxai", "kind": self.name, **facts, "files": sorted(files)}
        return (json.dumps(content, indent=2) + "\n").encode()

    def listed(self, folder: Place, listing: str) -> set[str]:
        """Anyone may have edited a listing, so it is believed only about files of the sorts that we write."""
        ours = set(map(_folder_and_ending, (self.manifest, *self.patterns)))
        text = (folder / listing).read() or b""
        with suppress(ValueError):
            match json.loads(text):
                case {"generator": "gpuxai", "kind": self.name, "files": list(files)}:
                    return {name for name in files if isinstance(name, str) and _folder_and_ending(name) in ours}
        return set()

    def present(self, out: Place) -> Entries:
        """All that is in the folders where we write. Refuses those that cannot be written in."""
        found: Entries = {}
        for folder in sorted({"", *map(posixpath.dirname, self.patterns)}):
            if found.get(folder, "folder") != "folder":
                raise in_the_way(out / folder)
            found |= {posixpath.join(folder, name): sort for name, sort in (out / folder).entries().items()}
            path = str(out / folder)
            if isinstance(out, Local) and os.path.exists(path) and not os.access(path, os.W_OK | os.X_OK):
                raise InputError(f"Cannot write in {path}: permission denied. Choose another folder.")
        return found

    def earlier(self, out: Place) -> set[str]:
        """The files of an earlier output. Refuses a folder where anything else is in the way."""
        present = self.present(out)
        earlier = {name for name in self.listed(out, self.manifest) if present.get(name) == "file"}
        for name in sorted(present.keys() - earlier):
            if any(fnmatch(name, pattern) for pattern in (self.manifest, self.marker, *self.patterns)):
                raise in_the_way(out / name)
        return earlier


def in_the_way(place: Place) -> InputError:
    return InputError(f"{place} is in the way, and gpuxai did not write it. Move it, or choose another folder.")


def _folder_and_ending(name: str) -> tuple[str, str]:
    return posixpath.dirname(name), posixpath.splitext(name)[1]
