"""Every shipped recipe trains, with its own network, loss and optimiser, on a small batch."""

import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec import structs

import usbench
from stand_in_gpu import needs_cuda, stand_in_gpu
from support import TINY
from usbench.tasks import get_task
from usbench_baselines.devices import full_precision
from usbench_baselines.networks.swin import SwinBlock
from usbench_baselines.training.batches import load_batches
from usbench_baselines.training.checkpoint import Identity, State
from usbench_baselines.training.cluster import Cluster
from usbench_baselines.training.loop import Loop
from usbench_baselines.training.recipe import RECIPES, read_recipe, recipe_path

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
pytestmark = pytest.mark.usefixtures("built")


def shipped(name):
    paths = sorted(RECIPES.glob(f"*/{name}.toml"))
    return [pytest.param(path, id=f"{path.parent.name} {path.stem}") for path in paths]


def losses(path, device, steps=2):
    """Of the recipe's first steps. Checkpoints are left out, as some take half a gigabyte."""
    recipe = read_recipe(path)
    if recipe.network.signal == "rf":
        task, smaller = (
            recipe.task,
            {"samples": 256, "lines": int(np.min(recipe.pairs["lines"]).clip(max=8))},
        )
    else:
        task, smaller = (
            TINY,
            {"patch": 14, "scale": 2, "queries": recipe.pairs.get("queries") and 50},
        )
    pairs = usbench.training_pairs(task, seed=0, **recipe.pairs | smaller | {"targets": 1})
    state, cluster = State(Identity(path.parent.name, recipe, "", 0)), Cluster(device)
    loop = Loop(get_task(task), state, {}, Path(), cluster)
    for batch in load_batches(pairs, 1, range(steps), cluster):
        loop._step(batch, threading.Event())
    # DistributedDataParallel fails on a parameter that gets no gradient.
    assert all(parameter.grad is not None for parameter in loop.network.parameters())
    return loop._recent["loss"]


@pytest.mark.parametrize("path", [*shipped("paper"), *shipped("s[1-4]")])
def test_a_recipe_takes_steps(path):
    first, second = losses(path, CPU)
    assert first != second


@pytest.mark.parametrize("path", [*shipped("cpu"), *shipped("one-probe")])
def test_a_gpu_takes_the_steps_that_the_cpu_does(path, monkeypatch):
    monkeypatch.setattr("usbench_baselines.training.loop.has_fast_bfloat16", lambda device: False)
    expected = losses(path, CPU)
    with stand_in_gpu() as gpu:
        assert losses(path, gpu) == pytest.approx(expected, rel=1e-3)


@needs_cuda
@pytest.mark.parametrize("path", shipped("*"))
def test_cuda_takes_the_steps_that_the_cpu_does(path, monkeypatch):
    monkeypatch.setattr("usbench_baselines.training.loop.has_fast_bfloat16", lambda device: False)
    # The two devices drop different paths.
    monkeypatch.setattr(SwinBlock, "_drop_samples", lambda self, branch: branch)
    with full_precision(CUDA):
        assert losses(path, CUDA, 4) == pytest.approx(losses(path, CPU, 4), rel=1e-2)


@needs_cuda
@pytest.mark.parametrize("path", [*shipped("paper"), *shipped("cpu")])
def test_a_recipe_takes_steps_on_cuda_in_its_own_precision(path):
    first, second = losses(path, CUDA)
    assert first != second


def test_the_ablations_differ_only_in_the_fusions_of_the_papers_table():
    whole = read_recipe(recipe_path("rdstn", "s4"))
    table = {"s1": (False, False), "s2": (False, True), "s3": (True, False), "s4": (True, True)}
    for name, (local, overall) in table.items():
        encoder = structs.replace(whole.network.encoder, local_fusion=local, global_fusion=overall)
        expected = structs.replace(whole, network=structs.replace(whole.network, encoder=encoder))
        assert read_recipe(recipe_path("rdstn", name)) == expected
