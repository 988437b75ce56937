"""A stand-in for CuPy, so that the CUDA path runs without a GPU.

Kernels are compiled twice: by NVRTC, to prove that they are CUDA, and by g++, to get their values.
On the host a warp is 32 coroutines that meet at every warp intrinsic. Arrays keep CuPy's rules: they
do not mix with NumPy's, and have only the functions that CuPy has.
"""

import ctypes
import re
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import cupy
import numpy as np
from cupy_backends.cuda.libs import nvrtc

SHARED_BYTES = 48 << 10
PRELUDE = r"""
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <vector>
#define __device__
#define __global__
#define __shared__
using std::max; using std::min;
struct Dim { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler, lanes[32];
static double posted[2][32];
static long meetings[32];
static std::function<void()> thread_body;

static double* meet(double value) {
  int lane = threadIdx.x % 32;
  double* board = posted[meetings[lane]++ % 2];
  board[lane] = value;
  swapcontext(&lanes[lane], &scheduler);
  return board;
}
static unsigned __ballot_sync(unsigned, bool value) {
  double* board = meet(value);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; lane++) bits |= unsigned(board[lane]) << lane;
  return bits;
}
static double __shfl_down_sync(unsigned, double value, int by) {
  int from = threadIdx.x % 32 + by;
  double* board = meet(value);
  return from < 32 ? board[from] : value;
}
static void __syncwarp() { meet(0); }
static int __popc(unsigned word) { return __builtin_popcount(word); }
static int atomicAdd(int* total, int amount) { return (*total += amount) - amount; }
static void atomicAdd(double* total, double amount) { *total += amount; }
"""
LAUNCH = r"""
double shared[%(doubles)d];
static int running;
static void enter() { thread_body(); running--; }

extern "C" int launch(unsigned blocks, unsigned block, int shared_bytes, %(parameters)s) {
  gridDim.x = blocks; blockDim.x = block;
  thread_body = [=] { shell(%(names)s); };
  std::vector<char> stacks(32 << 16);
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    memset(shared, 0x7f, sizeof shared);
    for (unsigned first = 0; first < block; first += 32) {
      for (int lane = 0; lane < 32; lane++) {
        getcontext(&lanes[lane]);
        lanes[lane].uc_stack.ss_sp = &stacks[lane << 16];
        lanes[lane].uc_stack.ss_size = 1 << 16;
        lanes[lane].uc_link = &scheduler;
        makecontext(&lanes[lane], enter, 0);
        meetings[lane] = 0;
      }
      for (running = 32; running == 32;)
        for (int lane = 0; lane < 32; lane++) { threadIdx.x = first + lane; swapcontext(&scheduler, &lanes[lane]); }
      if (running) return 1;
    }
    for (size_t at = shared_bytes; at < sizeof shared; at++) if (((char*)shared)[at] != 0x7f) return 2;
  }
  return 0;
}
"""
FAULTS = {1: "the threads of a warp took different branches around an intrinsic", 2: "a write beyond shared memory"}
_one_launch = threading.Lock()


def compile_with_nvrtc(source, options=()):
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, "--gpu-architecture=sm_90"])
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError:
        raise AssertionError(nvrtc.getProgramLog(program)) from None
    finally:
        nvrtc.destroyProgram(program)


@cache
def _library(source, name, options):
    assert compile_with_nvrtc(source, options).startswith(b"\x7fELF")
    parameters = re.search(rf"void {name}\((.*?)\)", source)[1]
    names = ", ".join(parameter.split()[-1] for parameter in parameters.split(","))
    launch = LAUNCH % {"doubles": SHARED_BYTES // 8 + 1024, "parameters": parameters, "names": names}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.so")
        command = [
            "g++",
            "-std=c++17",
            "-O1",
            "-fwrapv",
            "-shared",
            "-fPIC",
            "-Wl,-Bsymbolic",
            "-xc++",
            "-",
            "-o",
            path,
        ]
        subprocess.run(command, input=PRELUDE + source + launch, text=True, check=True)
        return ctypes.CDLL(str(path)), parameters.split(",")


C_NAMES = {"int32": "int", "int64": "long long", "float32": "float", "float64": "double"}


class RawKernel:
    def __init__(self, source, name, options):
        self._key = source, name, options

    def __call__(self, grid, block, arguments, shared_mem):
        assert shared_mem <= SHARED_BYTES and block[0] % 32 == 0 and grid[0] > 0
        with _one_launch:
            library, parameters = _library(*self._key)
            values = []
            for argument, parameter in zip(arguments, parameters, strict=True):
                on_device = isinstance(argument, DeviceArray)
                assert on_device or isinstance(argument, np.generic), "a host array was passed to a kernel"
                assert (
                    parameter.replace("__restrict__", "").rsplit(maxsplit=1)[0].strip()
                    == C_NAMES[argument.dtype.name] + "*" * on_device
                )
                scalar = np.ctypeslib.as_ctypes_type(argument.dtype)
                values.append(ctypes.c_void_p(argument.host.ctypes.data) if on_device else scalar(argument))
            fault = library.launch(grid[0], block[0], shared_mem, *values)
        assert not fault, FAULTS[fault]


def _unwrap(value, host_allowed=False):
    if isinstance(value, list | tuple):
        return type(value)(_unwrap(item, host_allowed) for item in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("a NumPy array was mixed with device arrays")
    return value.host if isinstance(value, DeviceArray) else value


def _wrap(value):
    if isinstance(value, tuple) and any(isinstance(item, np.ndarray) for item in value):
        return tuple(map(_wrap, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _on_device(function):
    return lambda *args, **options: _wrap(function(*_unwrap(args), **{k: _unwrap(v) for k, v in options.items()}))


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host = host

    def __array__(self, *args, **options):
        raise TypeError("a device array was converted to NumPy implicitly")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        assert method == "__call__" and hasattr(cupy, ufunc.__name__)
        return _on_device(ufunc)(*args, **options)

    def __array_function__(self, function, types, args, options):
        return getattr(EMULATED_CUPY, function.__name__)(*args, **options)

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        value = getattr(self.host, name)
        if name in ("tolist", "item"):
            return value
        return _on_device(value) if callable(value) else _wrap(value)

    def __getitem__(self, index):
        return _wrap(self.host[_unwrap(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self.host[_unwrap(index, host_allowed=True)] = _unwrap(value)

    def __len__(self):
        return len(self.host)

    def __bool__(self):
        return bool(self.host)

    def __int__(self):
        return int(self.host)

    def __float__(self):
        return float(self.host)

    def get(self, stream=None, out=None):
        EMULATED_CUPY.bytes_to_host += self.host.nbytes
        if out is None:
            return self.host.copy()
        assert (out.shape, out.dtype) == (self.host.shape, self.host.dtype) and out.flags.c_contiguous
        out[...] = self.host
        return out


class Stream:
    """All work here is done at once, so there is nothing to wait for."""

    def __init__(self, non_blocking=False):
        pass

    def record(self):
        return SimpleNamespace(synchronize=lambda: None)


class EmulatedCupy:
    RawKernel = RawKernel
    cuda = SimpleNamespace(
        Device=lambda: SimpleNamespace(attributes={"MultiProcessorCount": 1}, mem_info=(1 << 28,)),
        Stream=Stream,
        get_current_stream=Stream,
        alloc_pinned_memory=bytearray,
    )
    bytes_to_host = 0

    def asarray(self, values, dtype=None):
        return DeviceArray(
            np.asarray(values.host, dtype) if isinstance(values, DeviceArray) else np.array(values, dtype)
        )

    def asnumpy(self, array):
        return array.get()

    def empty(self, shape, dtype=float):
        """Filled with what shows if it is read before it is written."""
        return DeviceArray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 0x7F7F7F7F, dtype))

    def __getattr__(self, name):
        assert hasattr(cupy, name), f"CuPy has no {name}"
        return _on_device(getattr(np, name))


EMULATED_CUPY = EmulatedCupy()
