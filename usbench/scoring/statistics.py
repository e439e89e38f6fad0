"""Means and 95% intervals that treat groups, not samples, as independent."""

import math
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
def _runs(groups: tuple[str, ...]) -> tuple[NDArray, NDArray]:
    """The order that brings each group together, and where each then starts."""
    order = np.argsort(groups, kind="stable")
    return order, np.unique(np.take(groups, order), return_index=True)[1]


def reach(groups: int) -> float:
    """How many standard errors an interval spans on each side: Student's t. NaN for one group."""
    return float(stdtrit(groups - 1, 1 - ALPHA / 2))


def influences(values: ArrayLike, groups: Sequence[str]) -> NDArray:
    """What each group adds to the error of the mean, scaled so that their norm is the half-width.

    This is the cluster-robust standard error times Student's t. It is linear in `values`, so the
    half-width of a paired difference is the distance between two methods' influences. Targets lie
    along the last axis of `values`.
    """
    samples, (order, starts) = np.asarray(values, np.float64), _runs(tuple(groups))
    sums = np.add.reduceat((samples - samples.mean(-1, keepdims=True))[..., order], starts, -1)
    count = len(starts)
    if count < 2:
        return np.full_like(sums, np.nan)
    return sums * reach(count) * np.sqrt(count / (count - 1)) / len(groups)


def intervals(values: NDArray, groups: Sequence[str]) -> list[Interval]:
    """For each row of `values`."""
    means = values.mean(axis=1).tolist()
    halves = np.linalg.norm(influences(values, groups), axis=1).tolist()
    return [
        Interval(mean, None, None) if math.isnan(half) else Interval(mean, mean - half, mean + half)
        for mean, half in zip(means, halves, strict=True)
    ]


def interval(values: ArrayLike, groups: Sequence[str]) -> Interval:
    return intervals(np.asarray(values, np.float64)[None], groups)[0]


def p_value(differences: NDArray, groups: Sequence[str]) -> float:
    """Two-sided, for a mean of zero over two or more groups: `ALPHA` at the interval's end."""
    mean, errors = abs(np.mean(differences)), influences(differences, groups)
    half, count = np.linalg.norm(errors), len(errors)
    if not half:
        return float(mean == 0)
    return float(2 * stdtr(count - 1, -mean / half * reach(count)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised so that the chance of any false finding among them all is at most `ALPHA`."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return raised.clip(max=1)[np.argsort(order)].tolist()
