"""Builds a Dask graph in time and room that grow as its tasks do."""

import uuid
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from dask.delayed import Delayed
from dask.task_spec import Task, TaskRef

from gpuxai.data.later import Later
from gpuxai.data.table import Part


class Graph:
    def __init__(self) -> None:
        self.tasks: dict[Hashable, Any] = {}
        self._token = uuid.uuid4().hex
        self._included: set[int] = set()

    def add(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = f"{name}-{self._token}", len(self.tasks)
        self.tasks[key] = Task(key, function, *map(self._argument, arguments))
        return TaskRef(key)

    def _argument(self, value: Any) -> Any:
        """With what is lazy in it made part of the task."""
        if isinstance(value, Part):
            bare = replace(value, piece=None, keep=None, beside=(), attached=dict.fromkeys(value.attached))
            lazy = value.piece, value.keep, tuple(value.beside), tuple(value.attached.values())
            return Task(None, _filled, bare, *map(self._argument, lazy))
        if isinstance(value, Later):
            return Task(None, value.function, *map(self._argument, value.arguments))
        if type(value) is tuple and value:
            return Task(None, _packed, *map(self._argument, value))
        if isinstance(value, Delayed):
            # The blocks of a collection share one graph.
            if id(value.dask) not in self._included:
                self._included.add(id(value.dask))
                self.tasks.update(value.dask)
            return TaskRef(value.key)
        return value


def _filled(bare: Part, piece: Any, keep: Any, beside: Any, attached: Any) -> Part:
    return replace(
        bare, piece=piece, keep=keep, beside=beside, attached=dict(zip(bare.attached, attached, strict=True))
    )


def _packed(*values: Any) -> tuple[Any, ...]:
    return values
