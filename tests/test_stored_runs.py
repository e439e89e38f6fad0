"""Runs that hold more than AdamW's moments, and runs that usbench 0.1.0 left.

`released/training` has, for each of three recipes, 0.1.0's checkpoint at step 10 and its weights at
the last step, trained in float32.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from support import ROOT, cli, killed_at_rename
from usbench.methods import get_method
from usbench_baselines.tensor_files import read_tensors
from usbench_baselines.training import loop
from usbench_baselines.training.checkpoint import State

RECIPE = """
task = "rf-speckle"
network = { kind = "tiny-vit", width = 16, heads = 2, encoder_layers = 1, corrections = true }
pairs = { targets = 2, lines = 1, conditions = ["clean"] }
loss = { kind = "polar", wrap_phase = true, curriculum = { epoch_steps = 3 } }
schedule = { steps = 20, batch = 2, learning_rate = 1e-2 }
validation = { every = 10, conditions = ["clean"], targets = 1 }
"""


def test_a_killed_run_resumes_its_curriculum_in_mid_epoch():
    Path("recipe.toml").write_text(RECIPE)
    train = "train-baseline", "tiny-vit", "--recipe", "recipe.toml", "--device", "cpu", "--out"
    cli(*train, "whole")
    killed_at_rename(3, *train, "cut")
    assert "resuming at step 10" in cli(*train, "cut").stderr
    paths = [Path(folder, "checkpoint.safetensors") for folder in ("whole", "cut")]
    np.testing.assert_equal(*map(load_file, paths))
    whole, cut = (read_tensors(path, State, "a checkpoint")[0] for path in paths)
    assert cut.loss == whole.loss
    assert cut.loss_weights["complex"][-1][1] > 0
    assert cut.validation["clean"][-1][1] > 0.5


@pytest.mark.parametrize(
    ("method", "typed", "cause"),
    [
        (
            "tiny-vit",
            ('"polar", wrap_phase = true, curriculum = { epoch_steps = 3 }', '"l1"'),
            "polar",
        ),
        ("tiny-vit", ("targets = 2", 'targets = "all"'), "targets"),
        ("rdstn", ("rf-speckle", "zoom-sim"), "its network is for rf tasks"),
    ],
)
def test_a_recipe_whose_parts_do_not_fit_is_explained(method, typed, cause):
    Path("recipe.toml").write_text(RECIPE.replace(*typed))
    message = cli("train-baseline", method, "--recipe", "recipe.toml", ok=False).stderr
    assert "recipe.toml" in message
    assert cause in message


@pytest.mark.parametrize(
    ("sample", "method"),
    [
        ("curriculum", "tiny-vit"),
        ("one-probe", "swift-rf"),
        ("muon", "swift-zoom"),
    ],
)
def test_a_released_checkpoint_resumes_to_the_released_weights(sample, method, built, monkeypatch):
    monkeypatch.setattr(loop, "has_fast_bfloat16", lambda device: False)
    released = ROOT / "tests/released/training" / sample
    shutil.copytree(released, "run", ignore=shutil.ignore_patterns("model.*"))
    train = "train-baseline", method, "--recipe", "run/recipe.toml", "--device", "cpu"
    assert "resuming at step 10" in cli(*train, "--out", "run").stderr

    final = load_file(released / "model.safetensors")

    def distance(tensors, prefix=""):
        errors = [np.float32(tensors[prefix + name]) - value for name, value in final.items()]
        # Attention ignores its keys' bias, so Adam moves that by rounding errors alone.
        return np.median(np.abs(np.concatenate([error.ravel() for error in errors])))

    moved = distance(load_file(released / "checkpoint.safetensors"), "module/")
    assert distance(load_file("run/model.safetensors")) < 0.01 * moved
    assert get_method(method).load(released, "cpu").info.steps == 16


def test_released_swift_rf_weights_give_what_they_gave():
    released = ROOT / "tests/released/training/one-probe"
    stored, model = np.load(released / "outputs.npz"), get_method("swift-rf").load(released, "cpu")
    output = model(stored["input"], shape=stored["input"].shape, condition="snr30")
    assert np.abs(output - stored["output"]).max() < 1e-4 * stored["output"].std()
