"""Numba compilation, with a disk cache that stays true."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


@cache
def _sources() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


def compiled(function: Callable[..., Any], *signature: Any, variant: str = "", **options: Any) -> Any:
    """Numba files cached code under a function's name and watches only its file, so the name covers all kernels."""
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(_sources() + variant.encode()).hexdigest()[:16]}"
    options |= {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(*signature, **options)(function)


class _Unoptimized(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass


class InlinedCompiler(Compiler):
    """For functions that only run inlined. LLVM would optimize them again at each level of the calls above them."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unoptimized(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
