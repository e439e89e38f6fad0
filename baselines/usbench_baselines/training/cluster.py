"""The processes that `torchrun` started, or this one alone."""

import gc
import importlib
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import torch
from torch import Tensor, distributed, nn

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.hardware import describe_hardware
from usbench_baselines.devices import pick_device


@dataclass(frozen=True)
class Cluster:
    device: torch.device
    rank: int = 0
    size: int = 1
    _wrappers: list[nn.Module] = field(default_factory=list)

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the run's folder, so machines need not share one."""
        return self.rank == 0

    @property
    def hardware(self) -> str:
        one = describe_hardware(str(self.device))
        return one if self.size == 1 else f"{self.size} processes on {one}"

    def wrap(self, module: nn.Module) -> nn.Module:
        """Usable until the cluster is left."""
        if self.size == 1:
            return module
        self._wrappers.append(nn.parallel.DistributedDataParallel(module))
        return cast(nn.Module, weakref.proxy(self._wrappers[-1]))

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size

    def from_leader[T](self, work: Callable[[], T]) -> T:
        """Every process gets what the leader's `work` returns, or the error that it raises."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        try:
            outcome[0] = work() if self.leads else None
        except UsbenchError as error:
            outcome[0] = error
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], UsbenchError):
            raise outcome[0]
        return outcome[0]


@contextmanager
def join_cluster(device_name: str | None) -> Iterator[Cluster]:
    device = pick_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Cluster(device)
        return
    if device.type == "mps":
        raise UsbenchError("Processes cannot share Apple's GPU. Run one, or pass --device cpu.")
    if device.type == "cuda":
        device = pick_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    # The group's threads end only when nothing refers to it, and one that is still at work while
    # Python exits aborts the process. This module, which optimisers import, would refer to it.
    importlib.import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    cluster = Cluster(device, distributed.get_rank(), distributed.get_world_size())
    try:
        yield cluster
    finally:
        cluster._wrappers.clear()
        gc.collect()
        distributed.destroy_process_group()
