"""A process's share of each step's batch."""

from dataclasses import dataclass
from typing import Any

from torch.utils.data import DataLoader, Dataset, default_collate

from usbench.data.pairs import TrainingPairs
from usbench_baselines.training.cluster import Cluster

_GPU_LOADERS = 4


@dataclass(frozen=True)
class _Shares(Dataset):
    """Indexed by step."""

    pairs: TrainingPairs
    size: int
    part: slice

    def __getitem__(self, step: int) -> dict[str, Any]:
        indices = range(step * self.size, (step + 1) * self.size)
        return default_collate(self.pairs.part_of_batch(indices, self.part))


def load_batches(pairs: TrainingPairs, size: int, steps: range, cluster: Cluster) -> DataLoader:
    """Together, the processes get the same `size` pairs a step however many they are."""
    share = size // cluster.size
    on_gpu = cluster.device.type == "cuda"
    return DataLoader(
        _Shares(pairs, size, slice(cluster.rank * share, (cluster.rank + 1) * share)),
        batch_size=None,
        sampler=steps,
        num_workers=_GPU_LOADERS if on_gpu else 0,
        pin_memory=on_gpu,
    )
