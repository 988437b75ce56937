"""The command's options for a Dask cluster, and the client that they ask for."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpuxai.errors import InputError

CONNECT_SECONDS = 10


def add_cluster_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


@contextmanager
def connected(arguments: argparse.Namespace) -> Iterator[Any]:
    """A client, or None for this machine's threads."""
    if not arguments.scheduler:
        yield None
        return
    from distributed import Client

    try:
        client = Client(arguments.scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {arguments.scheduler!r}: {error}") from None
    with client:
        yield client
