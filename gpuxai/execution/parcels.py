"""Values that travel to workers as bytes, and that each worker opens once."""

import io
import pickle
import threading
from collections.abc import Sequence
from typing import Any

import cloudpickle

from gpuxai.errors import InputError
from gpuxai.execution.releases import check_release, own_release

_opening = threading.RLock()


class Parcel:
    """Leaves out the `known` values, which travel in parcels of their own. `needs` has the places of those it holds."""

    def __init__(self, value: Any, known: Sequence[Any] = ()) -> None:
        places, needs, stream = {id(own): at for at, own in enumerate(known)}, [], io.BytesIO()

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, item: Any) -> int | None:
                if id(item) not in places:
                    return None
                if places[id(item)] not in needs:
                    needs.append(places[id(item)])
                return needs.index(places[id(item)])

        try:
            Pickler(stream).dump(value)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"The model or the scorer cannot be sent to the workers: {error}.") from None
        self.needs: list[int] = needs
        self._bytes, self._release = stream.getvalue(), own_release()

    def __getstate__(self) -> dict[str, Any]:
        return {"_bytes": self._bytes, "_release": self._release}

    def open(self, *needed: "Parcel") -> Any:
        with _opening:
            if not hasattr(self, "_value"):
                self._value = self._load(needed)
            return self._value

    def _load(self, needed: Sequence["Parcel"]) -> Any:
        from distributed import get_worker

        name = f"The worker {get_worker().address}"
        check_release(name, own_release(), self._release)  # it may have joined since the client looked

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return needed[place].open()

        try:
            return Unpickler(io.BytesIO(self._bytes)).load()
        except ImportError as error:
            raise InputError(f"{name} cannot load the model: {error}. Install there what the client has.") from None
