"""Numba compilation, with a disk cache that stays true."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


@cache
def _sources() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


def compiled(function: Callable[..., Any], *signature: Any, variant: str = "", **options: Any) -> Any:
    """Numba files cached code under a function's name and watches only its file, so the name covers all kernels."""
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(_sources() + variant.encode()).hexdigest()[:16]}"
    options |= {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(*signature, **options)(function)
