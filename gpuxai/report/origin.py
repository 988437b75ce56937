"""Where an Explainer's model and rows came from, and how it was told to read them: what a rerun must repeat."""

import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuxai.data.csv import Csv
from gpuxai.report.hashes import sha256


@dataclass(frozen=True, kw_only=True)
class Origin:
    """A path is None for an object in memory."""

    model_type: str
    model_path: str | None
    model_sha256: str | None
    data_path: str | None
    data_path_is_whole: bool
    """False if a URL's user, password or query was taken out."""
    csv: dict[str, str | None]
    class_names: Sequence[Hashable] | None
    max_rows: int | None

    @classmethod
    def of(cls, model: Any, fitted: Any, X: Any, class_names: Any, max_rows: int | None) -> "Origin":
        file = Path(model).absolute() if isinstance(model, str | os.PathLike) else None
        files = X if isinstance(X, Csv) else Csv(X) if isinstance(X, str | os.PathLike) else None
        location = _location(files.path) if files else None
        kind = type(getattr(fitted, "__self__", fitted))
        return cls(
            model_type=f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins."),
            model_path=str(file) if file else None,
            model_sha256=sha256(file.read_bytes()) if file else None,
            data_path=location and without_secrets(location),
            data_path_is_whole=not location or without_secrets(location) == location,
            csv={"sep": files.sep, "encoding": files.encoding, "decimal": files.decimal} if files else {},
            class_names=None if class_names is None else list(class_names),
            max_rows=max_rows,
        )


def _location(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


def without_secrets(location: str) -> str:
    """A password may hold any character, so all up to a URL's last `@` goes, and then its query."""
    scheme, separator, rest = location.partition("://")
    if not separator:
        return location
    if re.search(r"[?#].*=.*@", rest, re.DOTALL):  # an `@` in the query, so that no part is known to be safe
        return f"{scheme}://"
    return f"{scheme}://{re.split(r'[?#]', rest.rpartition('@')[2])[0]}"
