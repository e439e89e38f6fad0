"""LIIF's MLP for inference on a CPU. It skips ReLUs that are off, as most trained ones are."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from usbench.plumbing.parallel import parallel_map

_ROWS_A_JOB = 8192
_kernel = numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})


def sparse_mlp(codes: Tensor, indices: Tensor, geometry: Tensor, layers: Sequence[Any]) -> Tensor:
    """A value for each row, of which there are a multiple of four.

    `layers` are linear. The first takes a row's `geometry`, and its indexed code is added.
    """
    first, *hidden, last = layers
    width = codes.shape[1]
    # Torch aligns its memory to cache lines, and NumPy does not.
    kernels, biases = (
        codes.new_empty(len(hidden), width, width),
        codes.new_empty(len(hidden), width),
    )
    for number, layer in enumerate(hidden):
        kernels[number], biases[number] = layer.weight.T, layer.bias
    values = codes.new_empty(len(indices))
    tensors = values, geometry, indices, codes, first.weight.T, kernels, biases, last.weight[0]
    arrays = [tensor.contiguous().numpy(force=True) for tensor in tensors]

    def run(rows: NDArray) -> None:
        _run(rows, codes.new_empty(2, 4, width).numpy(), *arrays)

    # Rows that share a code switch on much the same units.
    order = np.argsort(indices.numpy(), kind="stable")
    jobs = np.split(order, range(_ROWS_A_JOB, len(order), _ROWS_A_JOB))
    list(parallel_map(run, jobs, torch.get_num_threads()))
    return values + last.bias


@_kernel
def _run(
    rows: NDArray,
    scratch: NDArray,
    values: NDArray,
    geometry: NDArray,
    indices: NDArray,
    codes: NDArray,
    first: NDArray,
    kernels: NDArray,
    biases: NDArray,
    last: NDArray,
) -> None:
    """Four rows by four units at a time, since fetching weights is slower than using them."""
    width = codes.shape[1]
    sums, state = scratch[0], scratch[1]
    active = np.zeros(width + 1, np.uint64)
    for start in range(0, len(rows), 4):
        for n in range(4):
            row = rows[start + n]
            code = indices[row]
            a, b, c, d = geometry[row, 0], geometry[row, 1], geometry[row, 2], geometry[row, 3]
            for u in range(width):
                offset = a * first[0, u] + b * first[1, u] + c * first[2, u] + d * first[3, u]
                state[n, u] = _relu(codes[code, u] + offset)
        for layer in range(len(kernels)):
            count = 0
            for u in range(width):
                sums[0, u] = state[0, u] + state[1, u] + state[2, u] + state[3, u]
            for u in range(width):
                active[count] = u
                count += sums[0, u] != 0
            for n in range(4):
                for u in range(width):
                    sums[n, u] = biases[layer, u]
            for place in range(0, count, 4):
                i, a = _unit(state, active, place, count)
                j, b = _unit(state, active, place + 1, count)
                k, c = _unit(state, active, place + 2, count)
                m, d = _unit(state, active, place + 3, count)
                for u in range(width):
                    w, x = kernels[layer, i, u], kernels[layer, j, u]
                    y, z = kernels[layer, k, u], kernels[layer, m, u]
                    for n in range(4):
                        sums[n, u] += a[n] * w + b[n] * x + c[n] * y + d[n] * z
            for n in range(4):
                for u in range(width):
                    state[n, u] = _relu(sums[n, u])
        for n in range(4):
            total = np.float32(0)
            for u in range(width):
                total += last[u] * state[n, u]
            values[rows[start + n]] = total


@_kernel
def _relu(value: np.float32) -> np.float32:
    """NaN stays NaN."""
    return np.float32(0) if value <= 0 else value


@_kernel
def _unit(state: NDArray, active: NDArray, place: int, count: int) -> tuple[int, tuple[float, ...]]:
    """An active unit and its four values, which are zero past the last such unit."""
    u, on = active[place if place < count else 0], np.float32(place < count)
    return u, (on * state[0, u], on * state[1, u], on * state[2, u], on * state[3, u])
