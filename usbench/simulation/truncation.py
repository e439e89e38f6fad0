"""Deciding what to leave out of a table, by the energy that is lost."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg


def energy(values: NDArray, axis: int) -> NDArray[np.float64]:
    """Summed over every other axis."""
    others = tuple(each for each in range(values.ndim) if each != axis)
    return np.square(np.abs(values), dtype=np.float64).sum(axis=others)


def balance(energies: NDArray) -> NDArray[np.float32]:
    """The factors that make these energies 1, but leave silence alone."""
    return (np.where(energies > 0, energies, 1) ** -0.5).astype(np.float32)


def needed(energies: NDArray, share: float) -> int:
    """How many of the first terms leave out no more than `share` of the total."""
    return int(np.searchsorted(np.cumsum(energies), (1 - share) * energies.sum())) + 1


def needed_span(energies: NDArray, share: float) -> tuple[int, int]:
    """The start and stop of the terms that leave out `share` at each end."""
    return len(energies) - needed(energies[::-1], share), needed(energies, share)


def needed_band(values: NDArray, axis: int, share: float) -> float:
    """The frequency along `axis`, in cycles a step, that has only `share` above it."""
    length = fft.next_fast_len(values.shape[axis])
    cycles = np.minimum(np.arange(length), length - np.arange(length))
    return needed(np.bincount(cycles, energy(fft.fft(values, length, axis), axis)), share) / length


def smallest_kept(energies: NDArray, loss: float) -> float:
    """The terms below this have no more than the energy `loss` together."""
    ordered = np.sort(energies, axis=None)
    dropped = np.searchsorted(np.cumsum(ordered, dtype=np.float64), loss, side="right")
    return float(ordered[dropped]) if dropped < len(ordered) else math.inf


def leading(gram: NDArray, loss: float) -> NDArray:
    """The fewest eigenvectors, largest first, that lose no more than the energy `loss`."""
    energies, vectors = np.linalg.eigh(gram)
    return vectors[:, ::-1][:, : max(np.count_nonzero(np.cumsum(energies) > loss), 1)]


def skeleton(gram: NDArray, share: float) -> tuple[NDArray, NDArray, NDArray]:
    """From the Gram matrix of some responses: `chosen`, `from_chosen` and `weights`.

    All of the responses, less `share` of their energy, are `weights @ from_chosen @` the chosen.
    """
    gram = gram / (np.trace(gram) or 1)
    # Choosing more than the rank keeps their own errors from being magnified.
    weights, wider = leading(gram, share), leading(gram, share / 10)
    chosen = linalg.qr(wider.T, pivoting=True, mode="r")[1][: wider.shape[1]]
    return chosen, np.linalg.inv(wider[chosen])[: weights.shape[1]], weights
