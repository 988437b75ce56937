"""Values that travel to workers as bytes, and that each worker opens once."""

import io
import pickle
import threading
import uuid
from collections import deque
from collections.abc import Sequence
from typing import Any

import cloudpickle

from gpuxai.errors import InputError
from gpuxai.execution.releases import check_release, own_release

_opening = threading.RLock()
_kept: deque[tuple[str, Any]] = deque(maxlen=2)
"""The shared values that were opened last. Between passes, Dask drops a worker's copy of their parcel."""


class Parcel:
    """Leaves out the `shared` values, which travel together in a parcel of their own."""

    def __init__(self, value: Any, shared: Sequence[Any] = ()) -> None:
        places, needs, stream = {id(own): at for at, own in enumerate(shared)}, set(), io.BytesIO()

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, item: Any) -> int | None:
                needs.add(place := places.get(id(item)))
                return place

        try:
            Pickler(stream).dump(value)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"The model or the scorer cannot be sent to the workers: {error}.") from None
        self.needs_shared = bool(needs - {None})
        self._bytes, self._release = stream.getvalue(), own_release()
        self._token = uuid.uuid4().hex

    def __getstate__(self) -> dict[str, Any]:
        return {"_bytes": self._bytes, "_release": self._release, "_token": self._token}

    def open(self, shared: Any = None) -> Any:
        with _opening:
            if not hasattr(self, "_value"):
                self._value = self._load(shared)
            return self._value

    def _open_and_keep(self) -> Any:
        if self._token not in dict(_kept):
            _kept.append((self._token, self.open()))
        return dict(_kept)[self._token]

    def _load(self, shared: Any) -> Any:
        from distributed import get_worker

        name = f"The worker {get_worker().address}"
        check_release(name, own_release(), self._release)  # it may have joined since the client looked

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return shared._open_and_keep()[place]

        try:
            return Unpickler(io.BytesIO(self._bytes)).load()
        except ImportError as error:
            raise InputError(f"{name} cannot load the model: {error}. Install there what the client has.") from None
