"""The one error that users are meant to catch."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A model, table or argument that cannot be explained. The message names the cause and the mend."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))
