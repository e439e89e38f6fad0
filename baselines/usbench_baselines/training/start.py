"""Starting a run from the weights of an earlier one."""

from pathlib import Path

from msgspec import structs
from torch import Tensor

from usbench.methods import ModelInfo
from usbench.plumbing.errors import UsbenchError
from usbench_baselines.trained import read_network
from usbench_baselines.training.checkpoint import Identity, State, module_tensors, open_run
from usbench_baselines.weights import WEIGHTS, weights_path


def start(folder: Path, identity: Identity, overwrite: bool) -> tuple[State, dict[str, Tensor]]:
    """As `open_run`, but a new run has the weights that its recipe names, if any."""
    recipe = identity.recipe
    if recipe.start_from is None:
        return open_run(folder, identity, overwrite)
    path = weights_path(identity.method, Path(recipe.start_from))
    if path.resolve() == (folder / WEIGHTS).resolve():
        raise UsbenchError(
            f"This run starts from {path}, and would replace it. Choose another --out."
        )
    header, network = read_network(identity.method, path)
    if (header.network, header.info.training_task) != (recipe.network, recipe.task):
        raise UsbenchError(f"{path} is not of this recipe's network, trained on {recipe.task}.")
    state, saved = open_run(folder, identity, overwrite)
    return (
        (state, saved) if saved else (State(identity, earlier=header.info), module_tensors(network))
    )


def with_earlier(info: ModelInfo, earlier: ModelInfo | None) -> ModelInfo:
    """So that a board shows all the training that the weights had."""
    if earlier is None:
        return info
    scales = [scale for each in (earlier, info) for scale in each.training_scales or ()]
    return structs.replace(
        info,
        recipe=f"{earlier.recipe} + {info.recipe}",
        steps=(earlier.steps or 0) + (info.steps or 0),
        training_hours=round((earlier.training_hours or 0) + (info.training_hours or 0), 3),
        training_hardware=" + ".join(
            dict.fromkeys(str(each.training_hardware) for each in (earlier, info))
        ),
        training_scales=(min(scales), max(scales)) if scales else None,
    )
