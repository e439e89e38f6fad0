"""Means and 95% intervals that treat groups, not samples, as independent."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit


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
    return sums * stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1)) / len(samples)


def interval(values: ArrayLike, groups: Sequence[str]) -> Interval:
    mean = float(np.mean(np.asarray(values, np.float64)))
    half = float(np.linalg.norm(influences(values, groups)))
    return (
        Interval(mean, None, None) if np.isnan(half) else Interval(mean, mean - half, mean + half)
    )
