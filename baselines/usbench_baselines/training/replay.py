"""A step's work on an NVIDIA GPU, recorded once as a CUDA graph and then replayed.

The LIIF networks make thousands of small calls, which take Python longer than they take the GPU.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from usbench_baselines.networks.swin import SwinBlock
from usbench_baselines.training.losses import Batch, Figures

_WARM_UP_STEPS = 2


class Replay:
    """Stands for `work`, which must keep its shapes and never wait for a value from the GPU."""

    def __init__(self, work: Callable[[Batch], Figures], batch: Batch) -> None:
        self._batch = {name: value.clone() for name, value in batch.items()}
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_STEPS):
                work(self._batch)
        # The loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._figures = work(self._batch)

    def __call__(self, batch: Batch) -> Figures:
        for name, value in batch.items():
            self._batch[name].copy_(value)
        self._graph.replay()
        return self._figures


@contextmanager
def compiled_blocks(network: nn.Module) -> Iterator[None]:
    """Only while a step is recorded, since validation's shapes would each be compiled again."""
    blocks = [layer for layer in network.modules() if isinstance(layer, SwinBlock)]
    for block in blocks:
        vars(block)["forward"] = torch.compile(block.forward, dynamic=False)
    try:
        yield
    finally:
        for block in blocks:
            del vars(block)["forward"]
