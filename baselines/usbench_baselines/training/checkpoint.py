"""A run's checkpoint: all that it needs to carry on."""

from pathlib import Path

import msgspec
import torch
from torch import Tensor, nn

from usbench.methods import ModelInfo
from usbench_baselines.tensor_files import read_tensors, write_tensors
from usbench_baselines.training.losses import LossState
from usbench_baselines.training.optimiser import Optimiser
from usbench_baselines.training.recipe import Recipe

CHECKPOINT = "checkpoint.safetensors"
CURVE = "loss.png"

Curves = dict[str, list[tuple[int, float]]]


class Identity(msgspec.Struct, frozen=True):
    method: str
    recipe: Recipe
    fingerprint: str
    seed: int


class State(msgspec.Struct):
    """The seed and the step fix the learning rate and every random draw, so they are its state."""

    identity: Identity
    step: int = 0
    seconds: float = 0
    loading_seconds: float = 0
    earlier: ModelInfo | None = None
    """Describes the weights that the run started from."""
    training: Curves = {}
    """Each figure of the loss, by step."""
    loss: LossState = msgspec.field(default=None, name="curriculum")
    loss_weights: Curves = {}
    """The weight of each term of the loss, by step."""
    validation: Curves = {}
    """Each condition's gain over the reference, by step."""


def module_tensors(module: nn.Module) -> dict[str, Tensor]:
    return {f"module/{name}": value for name, value in module.state_dict().items()}


def save_checkpoint(folder: Path, state: State, module: nn.Module, optimiser: Optimiser) -> None:
    tensors = module_tensors(module)
    for index, moments in optimiser.moments().items():
        tensors |= {f"{index}/{name}": value for name, value in moments.items()}
    write_tensors(folder / CHECKPOINT, state, {k: v.numpy(force=True) for k, v in tensors.items()})


def restore(tensors: dict[str, Tensor], module: nn.Module, optimiser: Optimiser) -> None:
    owned: dict[str, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        owner, name = key.split("/")
        owned.setdefault(owner, {})[name] = value
    # The weights that a run starts from may lack layers that its network adds.
    module.load_state_dict(owned.pop("module"), strict=bool(owned))
    optimiser.restore({int(index): values for index, values in owned.items()})


def read_checkpoint(folder: Path) -> tuple[State, dict[str, Tensor]]:
    state, tensors = read_tensors(folder / CHECKPOINT, State, "a checkpoint")
    return state, {name: torch.tensor(value) for name, value in tensors.items()}
