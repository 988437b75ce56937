"""The CUDA shell: places a kernel's scratch, sizes its grid and launches it through CuPy."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.cuda_source import cuda_source, describe
from gpuxai.kernels.device import Array, Device, Notes, Scratch, rows_of
from gpuxai.kernels.lanes import WIDTH

WARPS = 2
BLOCK = WARPS * WIDTH
BLOCKS_PER_PROCESSOR = 16
SHARED_BYTES = 48 << 10  # what every GPU gives a block without being asked
PIECE_BYTES = 4 << 20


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
        self._copiers = ThreadPoolExecutor(CPU.threads, thread_name_prefix="gpuxai-copy")

    def launch(self, kernel: Callable[..., None], *arguments: Array | Scratch | int, width: int = WIDTH) -> None:
        source = cuda_source(kernel, tuple(map(describe, arguments)))
        if source not in self._compiled:
            self._compiled[source] = self.xp.RawKernel(source, "shell", options=("--std=c++17",))
        rows = rows_of(arguments)
        scratches = {i: own for i, own in enumerate(arguments) if isinstance(own, Scratch)}
        offsets, shared_bytes, global_bytes = _place(scratches)
        blocks = max(1, min(rows // BLOCK, self._most_blocks, self.batch_bytes // max(global_bytes * WARPS, 1)))
        values: list[Any] = [np.int64(rows), np.int32(shared_bytes // 8)]
        for i, argument in enumerate(arguments):
            if isinstance(argument, Scratch):
                memory = self.empty((1 if i in offsets else blocks * WARPS * _size(argument),), argument.dtype)
                values += [memory, np.int32(_size(argument)), np.int32(offsets.get(i, -1))]
            else:
                values.append(argument if getattr(argument, "ndim", 0) else np.int32(argument))
        self._compiled[source]((blocks,), (BLOCK,), tuple(values), shared_mem=shared_bytes * WARPS)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.xp.empty(shape, dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array)

    def copy_to_host(self, arrays: Sequence[Array], places: Sequence[np.ndarray]) -> None:
        """On all cores, since the host is far slower to fill fresh memory than the GPU is to send. Kernels run on."""
        pieces = []
        for array, place in zip(arrays, places, strict=True):
            contiguous = array.astype(place.dtype, "C", copy=False)
            lines, targets = (own.reshape(-1, own.shape[-1]) for own in (contiguous, place))
            count = max(PIECE_BYTES // targets[0].nbytes, 1)
            pieces += [(lines[at : at + count], targets[at : at + count]) for at in range(0, len(lines), count)]
        ready = self.xp.cuda.get_current_stream().record()
        ready.synchronize()
        list(self._copiers.map(self._copy_piece, *zip(*pieces, strict=True)))

    def _copy_piece(self, piece: Array, place: np.ndarray) -> None:
        pinned = np.frombuffer(self.xp.cuda.alloc_pinned_memory(place.nbytes), place.dtype, place.size)
        place[...] = piece.get(self.xp.cuda.Stream(non_blocking=True), out=pinned.reshape(place.shape))


def _size(scratch: Scratch) -> int:
    """The numbers of one warp."""
    return scratch.cells * (1 if isinstance(scratch, Notes) else WIDTH)


def _place(scratches: dict[int, Scratch]) -> tuple[dict[int, int], int, int]:
    """Fill shared memory, smallest first. Gives offsets there, in doubles, and a warp's shared and global bytes."""
    sizes = {i: -(-_size(own) * np.dtype(own.dtype).itemsize // 8) * 8 for i, own in scratches.items()}
    offsets, used = {}, 0
    for i in sorted(sizes, key=sizes.__getitem__):
        if used + sizes[i] <= SHARED_BYTES // WARPS:
            offsets[i] = used // 8
            used += sizes[i]
    return offsets, used, sum(sizes.values()) - used
