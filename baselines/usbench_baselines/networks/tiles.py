"""Cutting a large input into overlapping tiles, so that memory stays bounded."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from usbench.plumbing.progress import progress


class Span(NamedTuple):
    read: slice
    """What the network is shown, margins included."""
    keep: slice
    """What it answers for."""

    @property
    def inner(self) -> slice:
        """Where `keep` is within `read`."""
        return slice(self.keep.start - self.read.start, self.keep.stop - self.read.start)


class Tiling(NamedTuple):
    """Along one axis. Seams are exact if the network sees no further than `reach`."""

    size: int
    reach: int = 0
    stride: int = 1
    """Tiles start at multiples of it, so that pooling and windows fall as on the whole input."""

    def spans(self, length: int) -> Iterator[Span]:
        margin = -(-self.reach // self.stride) * self.stride
        step = max(margin, (self.size - 2 * margin) // self.stride * self.stride)
        step = length if length <= self.size else step
        for start in range(0, length, step):
            stop = min(length, start + step)
            yield Span(
                slice(max(0, start - margin), min(length, stop + margin)), slice(start, stop)
            )


def output_centres(length: int, out_length: int) -> Tensor:
    """Where an enlarged axis has its pixels, in input pixels from the first one's centre."""
    return (torch.arange(out_length, dtype=torch.float64) + 0.5) * length / out_length - 0.5


def each_tile[T](rows: Iterable[T], columns: Iterable[T]) -> Iterable[tuple[T, T]]:
    """With a bar if there are many, as in a photograph but never in a benchmark's row."""
    tiles = list(product(rows, columns))
    return progress(tiles, "Running the network", unit="tile") if len(tiles) > 16 else tiles


def in_tiles(
    function: Callable[[Tensor], Tensor], frame: Tensor, axial: Tiling, lateral: Tiling
) -> Tensor:
    """`function` keeps the shape of a 1 × 1 × samples × lines batch."""
    output = torch.empty_like(frame)
    for rows, columns in each_tile(axial.spans(frame.shape[0]), lateral.spans(frame.shape[1])):
        tile = function(frame[None, None, rows.read, columns.read])
        output[rows.keep, columns.keep] = tile[0, 0, rows.inner, columns.inner]
    return output
