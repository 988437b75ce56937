"""Chooses the executor for a table."""

import sys
from contextlib import suppress
from typing import Any

from gpuxai.data.sources import is_dask
from gpuxai.errors import InputError
from gpuxai.execution.executor import Executor
from gpuxai.execution.threads import Threads
from gpuxai.kernels.choice import choose_device


def choose_executor(X: Any, client: Any, device: str) -> Executor:
    distributed = sys.modules.get("distributed")
    if client is not None and not (distributed and isinstance(client, distributed.Client)):
        raise InputError(f"client must be a distributed.Client, not a {type(client).__name__}.")
    if client is None and distributed and is_dask(X):
        with suppress(ValueError):
            client = distributed.default_client()
    if client is not None:
        from gpuxai.execution.cluster import Cluster

        return Cluster(client)
    choose_device(device)
    if not is_dask(X):
        return Threads()
    from gpuxai.execution.dask import DaskThreads

    return DaskThreads()
