"""Reaches the file system behind a path or an fsspec URL."""

import sys
from typing import Any

import fsspec

from gpuxai.errors import InputError


def file_system(location: str) -> tuple[Any, str]:
    """With the path in it. Endpoints and credentials come from this process's environment."""
    try:
        return fsspec.core.url_to_fs(location)  # type: ignore[no-any-return]
    except (ImportError, ValueError) as error:
        if isinstance(error, ImportError) and location.startswith(("s3://", "s3a://")):
            raise InputError(
                f"{location!r} needs s3fs, on the client and on every worker: pip install 'gpuxai[s3]'."
            ) from None
        raise InputError(f"{location!r} cannot be opened: {error}") from None


def store_errors(*others: type[Exception]) -> tuple[type[Exception], ...]:
    """With `others`, what s3fs raises that is no OSError, as when it has no credentials or no server answers."""
    errors = sys.modules.get("botocore.exceptions")
    return (*others, errors.BotoCoreError, errors.ClientError) if errors else others
