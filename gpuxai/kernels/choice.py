"""Turns `device="auto"`, `"cpu"` or `"cuda"` into a device, in the process that does the work."""

from functools import cache

from gpuxai.errors import InputError
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import Device


def choose_device(wanted: str) -> Device:
    if wanted == "cpu":
        return CPU
    gpu = find_gpu()
    if isinstance(gpu, Device):
        return gpu
    if wanted == "cuda":
        raise InputError(f'The device "cuda" was asked for, but {gpu}. Use "auto" or "cpu" to run without one.')
    return CPU


@cache
def find_gpu() -> Device | str:
    """This process's GPU, or why it has none."""
    try:
        import cupy
    except ImportError:
        return "CuPy is not installed (it comes with the extras cuda12 and cuda13), so no GPU can be used"
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        return f"CUDA finds no GPU ({error})"
    from gpuxai.kernels.cuda import Cuda

    return Cuda(cupy)
