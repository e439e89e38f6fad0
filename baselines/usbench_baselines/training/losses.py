"""The `[loss]` table of a recipe. Of the figures that a loss gives, `loss` is trained on."""

from torch import Tensor, nn

from usbench.settings import Settings
from usbench_baselines.networks.settings import Positive

Batch = dict[str, Tensor]


class L1(Settings, frozen=True, tag="l1", tag_field="kind"):
    def __call__(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        return {"loss": (network(batch) - batch["target"]).abs().mean()}


class LogMse(Settings, frozen=True, tag="log-mse", tag_field="kind"):
    """Each patch's error in dB, as the metrics count it, so hard patches don't drown others."""

    floor: Positive
    """Added to the mean squared error, so that blank patches count for little."""

    def __call__(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        errors = (network(batch) - batch["target"]).square().flatten(1).mean(1)
        return {"loss": 10 * (errors + self.floor).log10().mean()}


Loss = L1 | LogMse
