"""The CUDA shell: places a kernel's scratch, sizes its grid and launches it through CuPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuxai.kernels.cuda_source import cuda_source, describe
from gpuxai.kernels.device import Array, Device, Scratch, rows_of
from gpuxai.kernels.lanes import WIDTH

BLOCK = 64
BLOCKS_PER_PROCESSOR = 16
SHARED_BYTES = 48 << 10  # what every GPU gives a block without being asked


class Cuda(Device):
    name = "cuda"
    least_batch_rows = 1 << 18
    threads = 3  # some decode on the host while another's kernels run

    def __init__(self, cupy: Any) -> None:
        self.xp = cupy
        gpu = cupy.cuda.Device()
        self._most_blocks = gpu.attributes["MultiProcessorCount"] * BLOCKS_PER_PROCESSOR
        # A power of two, so that a rerun with a little more or less free memory cuts the same batches, and resumes.
        self.batch_bytes = min(1 << max(gpu.mem_info[0].bit_length() - 5, 0), 2 << 30)
        self._compiled: dict[str, Any] = {}

    def launch(self, kernel: Callable[..., None], *arguments: Array | Scratch | int, width: int = WIDTH) -> None:
        source = cuda_source(kernel, tuple(map(describe, arguments)))
        if source not in self._compiled:
            self._compiled[source] = self.xp.RawKernel(source, "shell", options=("--std=c++17",))
        rows = rows_of(arguments)
        offsets, shared_bytes, global_bytes = _place({i: a for i, a in enumerate(arguments) if isinstance(a, Scratch)})
        blocks = max(1, min(-(-rows // BLOCK), self._most_blocks, self.batch_bytes // max(global_bytes, 1)))
        values: list[Any] = [np.int64(rows)]
        for i, argument in enumerate(arguments):
            if isinstance(argument, Scratch):
                memory = self.empty((1 if i in offsets else blocks * BLOCK * argument.cells,), argument.dtype)
                values += [memory, np.int64(argument.cells), np.int64(offsets.get(i, -1))]
            else:
                values.append(argument if getattr(argument, "ndim", 0) else np.int32(argument))
        self._compiled[source]((blocks,), (BLOCK,), tuple(values), shared_mem=shared_bytes)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.xp.empty(shape, dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array)


def _place(scratches: dict[int, Scratch]) -> tuple[dict[int, int], int, int]:
    """Fill shared memory, smallest first. Gives offsets there, in doubles, and a block's shared and global bytes."""
    sizes = {i: scratch.cells * np.dtype(scratch.dtype).itemsize * BLOCK for i, scratch in scratches.items()}
    offsets, used = {}, 0
    for i in sorted(sizes, key=sizes.__getitem__):
        if used + sizes[i] <= SHARED_BYTES:
            offsets[i] = used // 8
            used += sizes[i]
    return offsets, used, sum(sizes.values()) - used
