"""CUDA C for a kernel: `cupyx.jit` translates its body, and a shell here gives each thread a row.

A warp takes the same steps as a CPU vector does, so tables are read once per warp and columns
in whole cache lines. This file alone uses the private parts of `cupyx.jit`.
"""

import types
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from cupyx.jit import _compile, _cuda_types, _interface, _internal_types

from gpuxai.kernels import lanes, totals
from gpuxai.kernels.device import Fixed, Notes, Scratch, Stages
from gpuxai.kernels.exponential import exp
from gpuxai.kernels.fetching import fetch, fetch_later_rows
from gpuxai.kernels.lanes import WIDTH
from gpuxai.kernels.parts import by_register

PRELUDE = """
template <class T> struct Column {
  T* first;
  long long pitch;
  __device__ T& operator[](int cell) const { return first[cell * pitch]; }
};
template <class T> struct Notes {
  struct Note {
    T& cell;
    __device__ operator T() const { return cell; }
    __device__ void operator=(T value) { __syncwarp(); cell = value; }
  };
  T* first;
  __device__ Note operator[](int cell) const { return {first[cell]}; }
};
__device__ void add_total(double* totals, int index, double amount) {
  for (int half = 16; half > 0; half /= 2) amount += __shfl_down_sync(0xffffffffu, amount, half);
  if (threadIdx.x % 32 == 0) atomicAdd(totals + index, amount);
}
__device__ void add_each(double* totals, int index, double amount) {
  if (amount != 0) atomicAdd(totals + index, amount);
}
__device__ void append_each(double* items, int lists, int* sizes, int index, int rows, double number) {
  if (rows >> threadIdx.x % 32 & 1) items[atomicAdd(sizes + index, 1) * lists + index] = number;
}
__device__ void add_records(float* table, int start, int* cells, int first, Column<float> sums, int offset) {
  for (int i = 0; i < 8; i++) sums[offset + cells[first + i]] += table[start + i];
}
extern __shared__ double shared[];
"""
# The loop's bounds are the same for a whole block, which tells the compiler that a warp's threads stay together.
SHELL = """
extern "C" __global__ void shell(long long rows, int warp_doubles, {parameters}) {{
  const int lane = threadIdx.x % 32;
  const long long warp = ((long long)blockIdx.x * blockDim.x + threadIdx.x) / 32;
  double* const own = shared + threadIdx.x / 32 * warp_doubles;
  for (long long first = (long long)blockIdx.x * blockDim.x; first < rows; first += (long long)gridDim.x * blockDim.x)
    for (int stage = 0; stage < {stages}; stage++) {body}({views});
}}
"""


class Parameter(NamedTuple):
    kind: str
    """"scalar", "stages", "table", "column", "scratch" or "notes"."""
    dtype: str
    fixed: int | None = None


class _Pointer(_cuda_types.ArrayBase):
    def __init__(self, template: str, dtype: str) -> None:
        super().__init__(_cuda_types.Scalar(dtype), 1)
        self._name = template.format(self.child_type)

    def __str__(self) -> str:
        return self._name

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other)

    def __hash__(self) -> int:
        return hash(self._name)


class _Primitive(_internal_types.BuiltinFunc):
    """A primitive of lane code as a C expression. Without a dtype, it has the common type of its last two operands."""

    def __init__(self, template: str, dtype: str | None) -> None:
        self._template, self._dtype = template, dtype

    def call(self, env: Any, *arguments: Any) -> Any:
        operands = [_internal_types.Data.init(argument, env) for argument in arguments]
        dtype = self._dtype or max((operand.ctype.dtype.char for operand in operands[-2:]), key="iIlfd".index)
        ctype = _cuda_types.void if dtype == "void" else _cuda_types.Scalar(dtype)
        return _internal_types.Data(self._template.format(*(operand.code for operand in operands)), ctype)


class _Unchanged(_internal_types.BuiltinFunc):
    def call(self, env: Any, argument: Any) -> Any:
        return argument


PRIMITIVES = {
    **dict.fromkeys([fetch, fetch_later_rows], _Primitive("(void)0", "void")),
    by_register: _Unchanged(),
    lanes.where: _Primitive("({} ? {} : {})", None),
    lanes.larger: _Primitive("({1} > {0} ? {1} : {0})", None),
    lanes.smaller: _Primitive("({1} < {0} ? {1} : {0})", None),
    lanes.as_bits: _Primitive("(int)__ballot_sync(0xffffffffu, {})", "int32"),
    lanes.as_mask: _Primitive("(({} >> threadIdx.x % 32 & 1) != 0)", "bool"),
    lanes.has_bit: _Primitive("(({} >> {} & 1) != 0)", "bool"),
    lanes.count_bits: _Primitive("__popc({})", "int32"),
    lanes.as_int32: _Primitive("(int)({})", "int32"),
    lanes.as_uint32: _Primitive("(unsigned)({})", "uint32"),
    lanes.as_float32: _Primitive("(float)({})", "float32"),
    lanes.as_float64: _Primitive("(double)({})", "float64"),
    lanes.wrapped_sum: _Primitive("(int)((unsigned)({}) + (unsigned)({}))", "int32"),
    totals.add_count: _Primitive("add_total({}, {}, (double)({}) * {})", "void"),
    totals.append_each: _Primitive("append_each({}, {}, {}, {}, {}, {})", "void"),
    totals.add_total: _Primitive("add_total({}, {}, {})", "void"),
    totals.add_each: _Primitive("add_each({}, {}, {})", "void"),
    totals.add_records: _Primitive("add_records({}, {}, {}, {}, {}, {})", "void"),
    exp: _Primitive("expf(fminf(fmaxf({}, -87.0f), 88.0f))", "float32"),
}


def _for_cuda(value: Any) -> Any:
    if callable(value) and value in PRIMITIVES:
        return PRIMITIVES[value]
    value = getattr(value, "whole", value)  # a thread has one row, and no parts
    return _device_function(value) if getattr(value, "is_lane_code", False) else value


@cache
def _device_function(function: Callable[..., Any]) -> Any:
    """The same code, with the lane functions that it calls replaced by their CUDA forms."""
    scope = function.__globals__
    names = {name: _for_cuda(scope[name]) for name in function.__code__.co_names if name in scope}
    return _interface._JitRawKernel(types.FunctionType(function.__code__, names), "cuda", device=True)


def _binding(name: str, parameter: Parameter) -> tuple[Any, str, str]:
    """A parameter's type in the body, its declaration in the shell, and what the shell passes on."""
    scalar = _cuda_types.Scalar(parameter.dtype)
    if parameter.kind == "scalar":
        return scalar, f"{scalar} {name}", name if parameter.fixed is None else str(parameter.fixed)
    if parameter.kind == "stages":
        return scalar, f"{scalar} {name}", "stage"
    pointer = f"{scalar}* __restrict__ {name}"
    if parameter.kind == "table":
        return _Pointer("{}*", parameter.dtype), pointer, name
    kind = _Pointer("Notes<{}>" if parameter.kind == "notes" else "Column<{}>", parameter.dtype)
    if parameter.kind == "column":
        return kind, pointer, f"{kind}{{{name} + first + threadIdx.x, rows}}"
    # A warp's scratch lies `name_at` doubles into its shared memory, or in global memory where that is negative.
    start = f"({name}_at < 0 ? {name} + warp * {name}_size : ({scalar}*)(own + {name}_at))"
    view = start if parameter.kind == "notes" else f"{start} + lane, {WIDTH}"
    return kind, f"{pointer}, int {name}_size, int {name}_at", f"{kind}{{{view}}}"


@cache
def cuda_source(kernel: Callable[..., None], parameters: tuple[Parameter, ...]) -> str:
    """A translation unit whose entry point is `shell`. It needs no header."""
    kinds, declarations, views = zip(*(_binding(f"a{i}", p) for i, p in enumerate(parameters)), strict=True)
    body = _compile.transpile(_device_function(kernel)._func, ["__device__"], "cuda", kinds, _cuda_types.void)
    code = "\n".join(line for line in body.code.splitlines() if not line.startswith("#include"))
    stages = next((f"a{i}" for i, p in enumerate(parameters) if p.kind == "stages"), 1)
    shell = SHELL.format(stages=stages, parameters=", ".join(declarations), body=body.func_name, views=", ".join(views))
    return PRELUDE + code + shell


def describe(argument: Any) -> Parameter:
    if isinstance(argument, Scratch):
        return Parameter("notes" if isinstance(argument, Notes) else "scratch", np.dtype(argument.dtype).name)
    if isinstance(argument, Stages):
        return Parameter("stages", "int32")
    if getattr(argument, "ndim", 0) == 0:
        return Parameter("scalar", "int32", int(argument) if isinstance(argument, Fixed) else None)
    return Parameter("table" if argument.ndim == 1 else "column", argument.dtype.name)
