"""Where a run begins: at its checkpoint, at earlier weights, or afresh. Nothing is lost here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs
from torch import Tensor

from usbench.methods import ModelInfo
from usbench.plumbing.errors import UsbenchError, some
from usbench.plumbing.files import remove_partial_files, sha256_of
from usbench.plumbing.progress import say
from usbench.tasks.task import Task
from usbench_baselines.tensor_files import check_replaceable
from usbench_baselines.trained import read_network
from usbench_baselines.training.checkpoint import (
    CHECKPOINT,
    CURVE,
    Identity,
    State,
    module_tensors,
    read_checkpoint,
)
from usbench_baselines.weights import WEIGHTS, weights_path

_ADVICE = "Choose another --out, or pass --overwrite to start again."


def start(
    folder: Path, task: Task, identity: Identity, overwrite: bool
) -> tuple[State, dict[str, Tensor]]:
    """Where the run in `folder` stands, and its tensors. A fresh network has none."""
    remove_partial_files(folder)
    earlier = _earlier_weights(identity)
    if earlier and earlier.resolve() == (folder / WEIGHTS).resolve():
        raise UsbenchError(
            f"This run starts from {earlier}, and would replace it. Choose another --out."
        )
    held = [folder / name for name in (WEIGHTS, CHECKPOINT) if (folder / name).exists()]
    for path in held:
        check_replaceable(path)
    if not held and (folder / CURVE).exists():
        raise UsbenchError(f"{folder / CURVE} belongs to no run here. Choose another --out.")
    if held and not overwrite:
        if folder / CHECKPOINT not in held:
            raise UsbenchError(f"{folder / WEIGHTS} is from another run. {_ADVICE}")
        return _resume(folder, task, identity)
    return _continue_from(earlier, identity) if earlier else (State(identity), {})


def _earlier_weights(identity: Identity) -> Path | None:
    named, method = identity.recipe.start_from, identity.method
    if named is None:
        return None
    return weights_path(method, None if named == method else Path(named).expanduser())


def _continue_from(path: Path, identity: Identity) -> tuple[State, dict[str, Tensor]]:
    method = identity.method
    if not path.exists():
        raise UsbenchError(
            f"There is no file {path} to start from. Give weights that {method} wrote, or the "
            f"name {method} for its shipped ones."
        )
    header, network = read_network(method, path)
    theirs, ours = map(_plain, (header.network, identity.recipe.network))
    if "gate_width" in theirs:
        # New gates pass everything, so swift-zoom can gain them and lose nothing that it learned.
        theirs["gate_width"] = theirs["gate_width"] or ours.get("gate_width")
    if changes := some(_changes(theirs, ours)):
        raise UsbenchError(
            f"{path} is not of this recipe's network ({changes}). "
            "Give the --recipe that it was trained with."
        )
    say(f"Starting from {path}, trained on {header.info.training_task}")
    earlier = structs.replace(header.info, weights_sha256=sha256_of(path))
    return State(identity, earlier=earlier), module_tensors(network)


def _resume(folder: Path, task: Task, identity: Identity) -> tuple[State, dict[str, Tensor]]:
    try:
        state, tensors = read_checkpoint(folder)
    except UsbenchError as error:
        raise UsbenchError(f"{error} {_ADVICE}") from error
    theirs, ours = (_deciding(each, task) for each in (state.identity, identity))
    earlier = _earlier_weights(identity)
    # The first weights are no longer needed. If they are at hand, their content says more
    # than their name.
    if state.earlier and state.earlier.weights_sha256 and earlier and earlier.is_file():
        theirs["recipe"]["start_from"] = f"weights {state.earlier.weights_sha256[:12]}"
        ours["recipe"]["start_from"] = f"weights {sha256_of(earlier)[:12]}"
    if changes := some(_changes(theirs, ours)):
        raise UsbenchError(f"{folder} holds another run ({changes}). {_ADVICE}")
    return structs.replace(state, identity=identity), tensors


def _deciding(identity: Identity, task: Task) -> dict[str, Any]:
    """What decides the weights, as plain values. Spelling out a default changes nothing."""
    plain = msgspec.to_builtins(identity)
    del plain["recipe"]["validation"]
    plain["recipe"]["pairs"] = msgspec.to_builtins(task.sampler_for({})) | identity.recipe.pairs
    return _plain(plain)


def _plain(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _changes(theirs: Any, ours: Any, name: str = "") -> Iterator[str]:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs | ours:
            yield from _changes(theirs.get(key), ours.get(key), key)
    elif theirs != ours:
        yield f"{name} is {theirs}, not {ours}"


def with_earlier(info: ModelInfo, earlier: ModelInfo | None) -> ModelInfo:
    """A run's `info`, with all the training that the weights it started from had had."""
    if earlier is None:
        return info
    scales = [scale for each in (earlier, info) for scale in each.training_scales or ()]
    tasks = _listed(earlier.training_task, info.training_task)
    official = earlier.training_data == info.training_data == "official"
    return structs.replace(
        info,
        training_data="official" if official and tasks == info.training_task else "extra",
        training_task=tasks,
        recipe=f"{earlier.recipe} + {info.recipe}",
        steps=(earlier.steps or 0) + (info.steps or 0),
        training_hours=round((earlier.training_hours or 0) + (info.training_hours or 0), 3),
        training_hardware=_listed(earlier.training_hardware, info.training_hardware),
        training_scales=(min(scales), max(scales)) if scales else None,
    )


def _listed(*lists: str | None) -> str:
    """`a + b` and `b + c` make `a + b + c`."""
    names = (name for each in lists for name in (each or "unknown").split(" + "))
    return " + ".join(dict.fromkeys(names))
