"""A run's folder: its checkpoint, and the refusal to touch another run's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from usbench.methods import ModelInfo
from usbench.plumbing.errors import UsbenchError, some
from usbench.plumbing.files import remove_partial_files
from usbench_baselines.tensor_files import read_tensors, write_tensors
from usbench_baselines.training.curriculum import Curriculum
from usbench_baselines.training.optimiser import Optimiser
from usbench_baselines.training.recipe import Recipe
from usbench_baselines.weights import WEIGHTS

CHECKPOINT = "checkpoint.safetensors"
CURVE = "loss.png"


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
    """Of the weights that the run started from."""
    training: dict[str, list[tuple[int, float]]] = {}
    """Each figure of the loss, by step."""
    curriculum: Curriculum | None = None
    loss_weights: dict[str, list[tuple[int, float]]] = {}
    """The curriculum's, by step."""
    validation: dict[str, list[tuple[int, float]]] = {}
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
    module.load_state_dict(owned.pop("module"))
    optimiser.restore({int(index): values for index, values in owned.items()})


def open_run(folder: Path, identity: Identity, overwrite: bool) -> tuple[State, dict[str, Tensor]]:
    """Where the run stands, with no tensors for a new one."""
    remove_partial_files(folder)
    advice = "Choose another --out, or pass --overwrite to start again."
    if overwrite:
        for name in (WEIGHTS, CURVE, CHECKPOINT):
            (folder / name).unlink(missing_ok=True)
    if not (folder / CHECKPOINT).exists():
        if (folder / WEIGHTS).exists():
            raise UsbenchError(f"{folder / WEIGHTS} is from another run. {advice}")
        return State(identity), {}
    try:
        state, tensors = read_tensors(folder / CHECKPOINT, State, "a checkpoint")
    except UsbenchError as error:
        raise UsbenchError(f"{error} {advice}") from error
    theirs, ours = (msgspec.json.decode(msgspec.json.encode(x)) for x in (state.identity, identity))
    if theirs != ours:
        raise UsbenchError(f"{folder} holds another run ({some(_changes(theirs, ours))}). {advice}")
    return state, {name: torch.tensor(value) for name, value in tensors.items()}


def _changes(theirs: Any, ours: Any, name: str = "") -> Iterator[str]:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs | ours:
            yield from _changes(theirs.get(key), ours.get(key), key)
    elif theirs != ours:
        yield f"{name} is {theirs}, not {ours}"
