"""`usbench train-baseline`: from a recipe to weights."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec import structs

import usbench
from usbench.data.build import default_splits
from usbench.data.pairs import TrainingPairs
from usbench.methods import Method, Training
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import locked
from usbench.plumbing.progress import say
from usbench.tasks import get_task
from usbench.tasks.task import Task
from usbench.tasks.zoom import ZoomPatches
from usbench_baselines.trained import WeightsHeader, save_weights
from usbench_baselines.training.checkpoint import Identity
from usbench_baselines.training.cluster import join_cluster
from usbench_baselines.training.loop import Loop
from usbench_baselines.training.recipe import RECIPES, Recipe, read_recipe, recipe_path
from usbench_baselines.training.start import start, with_earlier
from usbench_baselines.weights import WEIGHTS, announce, run_folder, trained_on


def train(method: Method, request: Training) -> None:
    path = recipe_path(method.name, request.recipe)
    recipe = read_recipe(path, request.task, request.steps, method.name)
    recipe = structs.replace(recipe, start_from=request.start_from or recipe.start_from)
    task = get_task(recipe.task)
    method.check_suits(task)
    if recipe.network.signal is not task.signal:
        raise UsbenchError(
            f"{path}: its network is for {recipe.network.signal} tasks, and {task.name} is not one."
        )
    folder = run_folder(method.name, task, request)
    identity = Identity(method.name, recipe, task.lineage, request.seed)

    with join_cluster(request.device) as cluster, ExitStack() as stack:
        if recipe.schedule.batch % cluster.size:
            raise UsbenchError(
                f"{path}: a batch of {recipe.schedule.batch} does not divide among "
                f"{cluster.size} processes."
            )
        pairs = _pairs(task, recipe, path, request.seed)
        if cluster.leads:
            stack.enter_context(locked(folder))
        state, saved = cluster.from_leader(lambda: start(folder, task, identity, request.overwrite))
        loop = Loop(task, state, saved, folder, cluster)
        parameters = sum(parameter.numel() for parameter in loop.network.parameters())
        if cluster.leads:
            whence = f"resuming at step {state.step}" if state.step else f"from {path}"
            say(f"{method.name}, {parameters:,} parameters, on {cluster.hardware}, {whence}")
        loop.run(pairs)
        if not cluster.leads:
            return
        info = structs.replace(
            trained_on(task),
            parameters=parameters,
            # A user's file may be named like a shipped recipe, and must not pass for it.
            recipe=path.stem if path.is_relative_to(RECIPES) else path.name,
            steps=state.step,
            training_hours=round(state.seconds / 3600, 3),
            training_hardware=cluster.hardware,
            training_scales=pairs.sampler.scales
            if isinstance(pairs.sampler, ZoomPatches)
            else None,
        )
        info = with_earlier(info, state.earlier)
        save_weights(
            folder / WEIGHTS, WeightsHeader(method.name, recipe.network, info), loop.network
        )
    say(f"Loading data took {state.loading_seconds / state.seconds:.1%} of the steps' time.")
    announce(method.name, task, folder / WEIGHTS)


def _pairs(task: Task, recipe: Recipe, path: Path, seed: int) -> TrainingPairs:
    """Checks the recipe against the task, and only then fetches what is missing."""
    task.conditions("train")
    try:
        if "validation" in task.splits:
            task.conditions("validation", recipe.validation.conditions)
        task.sampler_for(recipe.sampler_options)
    except UsbenchError as error:
        raise UsbenchError(f"{path}: {error}") from error
    usbench.download(task, [split for split in default_splits(task) if split != "test"])
    length = recipe.schedule.steps * recipe.schedule.batch
    # A trial of a few steps need not simulate more targets than it draws pairs.
    targets = recipe.pairs.get("targets")
    if targets:
        targets = min(targets, length, len(task.targets.listing("train")))
    options: dict[str, Any] = recipe.pairs | {"targets": targets}
    return usbench.training_pairs(task, length=length, seed=seed, **options)
