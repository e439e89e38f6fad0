"""Means and 95% intervals that treat groups, not samples, as independent."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

ALPHA = 0.05


class Interval(msgspec.Struct, frozen=True):
    """The bounds are None when there is only one group."""

    mean: float
    low: float | None
    high: float | None


@lru_cache(maxsize=64)
def _numbered(groups: tuple[str, ...]) -> NDArray:
    """A large board asks for the same groups thousands of times."""
    return np.unique(groups, return_inverse=True)[1]


def influences(values: ArrayLike, groups: Sequence[str]) -> NDArray:
    """What each group adds to the error of the mean, scaled so that their norm is the half-width.

    This is the cluster-robust standard error times Student's t. It is linear in `values`, so the
    half-width of a paired difference is the distance between two methods' influences.
    """
    samples = np.asarray(values, np.float64)
    sums = np.bincount(_numbered(tuple(groups)), samples - samples.mean())
    count = len(sums)
    if count < 2:
        return np.full(1, np.nan)
    return sums * stdtrit(count - 1, 1 - ALPHA / 2) * np.sqrt(count / (count - 1)) / len(samples)


def interval(values: ArrayLike, groups: Sequence[str]) -> Interval:
    mean = float(np.mean(np.asarray(values, np.float64)))
    half = float(np.linalg.norm(influences(values, groups)))
    return (
        Interval(mean, None, None) if np.isnan(half) else Interval(mean, mean - half, mean + half)
    )


def p_value(differences: NDArray, groups: Sequence[str]) -> float:
    """Two-sided, for a mean of zero over two or more groups: `ALPHA` at the interval's end."""
    mean, errors = abs(np.mean(differences)), influences(differences, groups)
    half, freedom = np.linalg.norm(errors), len(errors) - 1
    if not half:
        return float(mean == 0)
    return float(2 * stdtr(freedom, mean / half * stdtrit(freedom, ALPHA / 2)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised so that the chance of any false finding among them all is at most `ALPHA`."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return raised.clip(max=1)[np.argsort(order)].tolist()
