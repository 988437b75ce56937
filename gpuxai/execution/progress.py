"""The progress bar of a pass."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gpuxai.execution.executor import Done

LONG_SECONDS = 2


@contextmanager
def progress_bar(rows: int, wanted: bool | None) -> Iterator[Done]:
    """By default it shows for long work, in a terminal or a notebook."""
    if not (_is_watched() if wanted is None else wanted):
        yield None
        return
    with tqdm(total=rows, unit=" rows", unit_scale=True, leave=False, delay=0 if wanted else LONG_SECONDS) as bar:
        yield bar.update


def _is_watched() -> bool:
    in_notebook = "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
    return in_notebook or bool(sys.stderr and sys.stderr.isatty())
