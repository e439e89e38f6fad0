import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

import usbench
from support import TINY, cli, command, contents, killed_at_rename, serving
from usbench.methods import get_method
from usbench_baselines.training import losses
from usbench_baselines.training.batches import load_batches
from usbench_baselines.training.cluster import Cluster
from usbench_baselines.training.muon import Muon
from usbench_baselines.training.optimiser import Optimiser
from usbench_baselines.training.recipe import Schedule, read_recipe
from usbench_baselines.training.start import with_earlier
from usbench_baselines.weights import weights_path

RECIPE = """
task = "zoom-tiny"
[network]
kind = "liif"
channels = 8
decoder_width = 32
bicubic_skip = true
detail_gain = 8
[network.encoder]
kind = "rdstn"
width = 12
stages = 1
blocks = 2
heads = 2
drop_path = 0.3
[pairs]
patch = 14
queries = 100
[loss]
kind = "l1"
[schedule]
steps = 12
batch = 4
learning_rate = 3e-3
cooldown = 0.5
[validation]
every = 4
conditions = ["x2"]
"""
RUN = Path("runs/rdstn-zoom-tiny")
TRAIN = "train-baseline", "rdstn", "--recipe", "recipe.toml", "--device", "cpu"


@pytest.fixture(autouse=True)
def recipe(built, tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path / "recipe.toml"


def parameters(folder):
    """In full precision, with the optimiser's moments."""
    return load_file(Path(folder, "checkpoint.safetensors"))


def assert_same_as_a_whole_run():
    cli(*TRAIN, "--out", "whole")
    np.testing.assert_equal(parameters(RUN), parameters("whole"))
    np.testing.assert_equal(*(load_file(Path(f, "model.safetensors")) for f in (RUN, "whole")))


def test_download_train_score_and_load_as_a_user_types_them(source, empty_home, tmp_path):
    def typed(line):
        done = subprocess.run(command(*shlex.split(line)[1:]), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    shutil.make_archive("Tiny", "zip", source)
    with serving(tmp_path) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TINY_URLS", f"{url}/Tiny.zip")
        typed(f"usbench download {TINY} --split test")
        trained = typed("usbench train-baseline rdstn --recipe recipe.toml --steps 150")
    assert "validation gain over bicubic" in trained.stderr
    assert (RUN / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert "rdstn on zoom-tiny lite" in typed(trained.stdout.splitlines()[-1]).stdout
    typed(f"usbench predict rdstn --weights {RUN.as_posix()}/model.safetensors --out predictions/")
    (result,) = json.loads(typed("usbench score predictions/ --json").stdout)
    assert (result["model"]["steps"], result["model"]["recipe"]) == (150, "recipe.toml")
    bicubic = usbench.evaluate("bicubic", TINY).conditions["x2"]["psnr"].mean
    assert result["conditions"]["x2"]["psnr"]["mean"] > bicubic + 0.5
    assert len(datasets.load_dataset(f"{empty_home}/{TINY}", split="test")) == 16


@pytest.mark.parametrize("muon", ["false", "true"])
def test_a_killed_run_resumes_to_the_same_weights(muon, recipe):
    recipe.write_text(
        RECIPE.replace("[schedule]", f"[schedule]\nmuon = {muon}\nmuon_linear = {muon}")
    )
    usbench.training_pairs(TINY)
    killed_at_rename(3, *TRAIN)
    assert "resuming at step 4" in cli(*TRAIN).stderr
    assert_same_as_a_whole_run()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_muon_steps_along_the_gradient_made_orthogonal(layout):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(6, 8, 3).to(memory_format=layout)
    optimiser, before = Optimiser(layer, Schedule(1, 1, 1, muon=True)), layer.weight.clone()
    (layer(torch.randn(2, 6, 9, 9)) * torch.randn(2, 8, 7, 7)).sum().backward()
    optimiser.step(0.01)
    left, _, right = torch.linalg.svd(layer.weight.grad.flatten(1), full_matrices=False)
    step = (before - layer.weight).flatten(1) / (0.01 * 0.2 * 54**0.5)
    # The iteration leaves singular values between 0.68 and 1.2.
    assert (left.T @ step @ right.T - torch.eye(8)).abs().max() < 0.35


def test_muon_linear_takes_the_linear_layers_that_are_not_narrow():
    layers = [torch.nn.Linear(4, 8), torch.nn.Linear(8, 5), torch.nn.Linear(5, 1)]
    network = torch.nn.Sequential(*layers)
    optimiser = Optimiser(network, Schedule(1, 1, 1, muon_linear=True))
    network(torch.ones(4)).backward()
    optimiser.step(0.01)
    assert [n for n, state in optimiser.moments().items() if "momentum_buffer" in state] == [2]


@pytest.mark.parametrize("fast", [False, True])
def test_muon_takes_the_steps_that_torchs_own_does(fast, monkeypatch):
    monkeypatch.setattr("usbench_baselines.training.muon.has_fast_bfloat16", lambda device: fast)
    torch.manual_seed(0)
    first = [torch.randn(shape) for shape in [(8, 24), (24, 8), (8, 24), (16, 16)]]
    ours, theirs = ([matrix.clone() for matrix in first] for _ in range(2))
    muon = Muon(ours, weight_decay=0.5)
    muon.param_groups[0]["lr"] = 0.1
    reference = torch.optim.Muon(theirs, 0.1, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn(one.shape)
        muon.step()
        reference.step()
    for one, other, start in zip(ours, theirs, first, strict=True):
        assert (one - other).norm() < 0.02 * (other - start).norm()


def test_muon_drops_the_subnormal_momentum_of_a_dead_unit():
    torch.manual_seed(0)
    matrix = torch.zeros(8, 8)
    matrix.grad = torch.randn(8, 8) * torch.tensor([1e-36] + 7 * [1])[:, None]
    muon = Muon([matrix], weight_decay=0)
    muon.param_groups[0]["lr"] = 0.1
    muon.step()
    assert not matrix[0].any()
    assert matrix[1:].all()


def at_step(step, action, patch):
    calls, original = [], losses.L1.__call__

    def loss(*arguments):
        calls.append(None)
        figures = original(*arguments)
        return (action(figures) or figures) if len(calls) == step else figures

    patch.setattr(losses.L1, "__call__", loss)


def stopped(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        at_step(6, lambda figures: signal.raise_signal(signal.SIGINT), patch)
        assert "Run the same command" in cli(*TRAIN, *arguments, ok=False).stderr


def test_ctrl_c_loses_nothing():
    stopped()
    assert "resuming at step 6" in cli(*TRAIN).stderr
    assert_same_as_a_whole_run()


def test_a_nan_loss_stops_and_keeps_the_last_good_checkpoint():
    with pytest.MonkeyPatch.context() as patch:
        at_step(7, lambda figures: {"loss": figures["loss"] * np.nan}, patch)
        assert "NaN or infinite at step 7" in cli(*TRAIN, ok=False).stderr
    assert not (RUN / "model.safetensors").exists()
    assert "resuming at step 4" in cli(*TRAIN).stderr
    assert_same_as_a_whole_run()


def test_a_run_starts_from_an_earlier_ones_weights_and_counts_its_steps(recipe):
    cli(*TRAIN, "--out", "first")
    recipe.write_text(f'start_from = "first"{RECIPE}'.replace("3e-3", "1e-9"))
    assert "would replace it" in cli(*TRAIN, "--out", "first", "--overwrite", ok=False).stderr
    killed_at_rename(3, *TRAIN)
    assert "resuming at step 4" in cli(*TRAIN).stderr
    np.testing.assert_equal(*(load_file(Path(f, "model.safetensors")) for f in (RUN, "first")))
    info = get_method("rdstn").load(RUN, "cpu").info
    assert (info.steps, info.recipe) == (24, "recipe.toml + recipe.toml")
    recipe.write_text(f'start_from = "first"{RECIPE}'.replace("channels = 8", "channels = 4"))
    assert "not of this recipe's network" in cli(*TRAIN, "--out", "other", ok=False).stderr


def test_shipped_weights_are_trained_further_and_every_task_is_recorded():
    shipped = get_method("edsr-liif").load(None, "cpu").info
    assert (shipped.training_data, shipped.training_task) == ("official", "zoom-busi")
    Path("tune.toml").write_text(
        'extends = "cpu"\n[pairs]\npatch = 12\nqueries = 50\n[validation]\nconditions = ["x2"]\n'
        "[schedule]\nsteps = 1\nbatch = 1\nlearning_rate = 1e-12"
    )
    tune = "train-baseline", "edsr-liif", "--recipe", "tune.toml", "--task", TINY, "--start-from"
    cli(*tune, "edsr-liif", "--out", "first")
    cli(*tune, "first/model.safetensors", "--out", "second")
    np.testing.assert_equal(
        load_file("second/model.safetensors"), load_file(weights_path("edsr-liif", None))
    )
    result = usbench.evaluate("edsr-liif", TINY, "validation", ["x6"], weights="second")
    assert result.model.training_data == "extra"
    assert result.model.training_task == "zoom-busi + zoom-tiny"
    assert result.model.steps == shipped.steps + 2
    with pytest.raises(usbench.UsbenchError, match="its method recorded 'extra'"):
        usbench.submit(result, "Tuned", "official")
    assert "the name edsr-liif for its shipped" in cli(*tune, "rdstn", ok=False).stderr


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        (("official", "a"), ("official", "a"), ("official", "a")),
        (("official", "a"), ("official", "b"), ("extra", "a + b")),
        (("extra", "a + b"), ("official", "a"), ("extra", "a + b")),
        (("extra", "mine"), ("extra", "mine"), ("extra", "mine")),
    ],
)
def test_weights_stay_official_only_on_one_official_task(earlier, later, expected):
    runs = (usbench.ModelInfo(training_data=d, training_task=t) for d, t in (later, earlier))
    info = with_earlier(*runs)
    assert (info.training_data, info.training_task) == expected


def test_a_run_resumes_without_its_first_weights_but_not_with_others(recipe):
    cli(*TRAIN, "--steps", 1, "--out", "first")
    recipe.write_text(f'start_from = "first"{RECIPE}')
    stopped()
    Path("first").rename("moved")
    shutil.copytree(RUN, "copy")
    assert "resuming at step 6" in cli(*TRAIN).stderr
    assert get_method("rdstn").load(RUN, "cpu").info.steps == 13

    shutil.copytree(RUN, "first")
    assert "start_from is weights" in cli(*TRAIN, "--out", "copy", ok=False).stderr
    recipe.write_text(f'start_from = "moved"{RECIPE}')
    assert "resuming at step 6" in cli(*TRAIN, "--out", "copy").stderr
    assert_same_as_a_whole_run()


def test_what_decides_nothing_may_change_on_resuming(recipe):
    stopped()
    changed = RECIPE.replace("every = 4", "every = 7").replace('["x2"]', '["x1.6"]')
    recipe.write_text(changed.replace("[pairs]", "[pairs]\naugment = true\nscale = [1, 4]"))
    assert "Step 7: validation gain over bicubic: x1.6" in cli(*TRAIN).stderr
    recipe.write_text(RECIPE)
    assert_same_as_a_whole_run()


@pytest.mark.parametrize("processes", [2, 4])
def test_whole_patches_do_not_depend_on_the_number_of_processes(processes):
    pairs, cpu = usbench.training_pairs(TINY, patch=12, length=12, seed=0), torch.device("cpu")
    shares = [
        load_batches(pairs, 4, range(3), Cluster(cpu, n, processes)) for n in range(processes)
    ]
    for whole, *parts in zip(torch.utils.data.DataLoader(pairs, 4), *shares, strict=True):
        assert torch.equal(torch.cat([part["target"] for part in parts]), whole["target"])


@pytest.mark.parametrize("name", ["model.safetensors", "checkpoint.safetensors", "loss.png"])
def test_overwrite_spares_files_that_usbench_did_not_write(name):
    RUN.mkdir(parents=True)
    save_file({"theirs": np.ones(3)}, RUN / name)
    assert name in cli(*TRAIN, "--overwrite", ok=False).stderr
    assert list(load_file(RUN / name)) == ["theirs"]


def test_overwrite_keeps_the_old_run_until_the_new_one_has_a_checkpoint():
    cli(*TRAIN, "--steps", 1)
    before = contents(RUN)
    with pytest.MonkeyPatch.context() as patch:
        at_step(1, lambda figures: {"loss": figures["loss"] * np.nan}, patch)
        cli(*TRAIN, "--overwrite", ok=False)
    assert contents(RUN) == before
    stopped("--overwrite")
    assert not (RUN / "model.safetensors").exists()


def test_a_recipe_extends_a_shipped_one_or_a_file_beside_it(recipe):
    Path("mine").mkdir()
    Path("mine/a.toml").write_text('extends = "paper"\nloss = { kind = "log-mse", floor = 3 }')
    Path("mine/b.toml").write_text('extends = "a.toml"\nloss.floor = 5\nschedule.batch = 2')
    Path("mine/c.toml").write_text('extends = "b.toml"\nloss.kind = "l1"')
    b, c = (read_recipe(Path("mine", name), method="rdstn") for name in ("b.toml", "c.toml"))
    assert (b.loss, c.loss) == (losses.LogMse(5), losses.L1())
    assert (c.schedule.batch, c.schedule.steps, c.network.encoder.width) == (2, 695_000, 96)
    for name, cause in [("recipe.toml", "extends itself"), ("cpus", "Did you mean cpu?")]:
        recipe.write_text(f'extends = "{name}"')
        assert cause in cli(*TRAIN, ok=False).stderr


def test_a_different_run_is_never_overwritten():
    cli(*TRAIN)
    before = {path: path.read_bytes() for path in RUN.iterdir()}
    assert "steps is 12, not 5" in cli(*TRAIN, "--steps", 5, ok=False).stderr
    assert "seed is 0, not 1" in cli(*TRAIN, "--seed", 1, ok=False).stderr
    cli(*TRAIN)
    assert {path: path.read_bytes() for path in RUN.iterdir()} == before
    (RUN / "checkpoint.safetensors").unlink()
    assert "another run" in cli(*TRAIN, ok=False).stderr
    cli(*TRAIN, "--steps", 5, "--overwrite")


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:-1] + bytes([b[-1] ^ 1])])
def test_damaged_checkpoints_and_weights_are_named(damage):
    cli(*TRAIN, "--steps", 1)
    for path in RUN.glob("*.safetensors"):
        path.write_bytes(damage(path.read_bytes()))
    assert "checkpoint.safetensors is damaged" in cli(*TRAIN, "--steps", 1, ok=False).stderr
    evaluated = cli("evaluate", "rdstn", TINY, "--weights", RUN, ok=False)
    assert "model.safetensors is damaged" in evaluated.stderr


def test_another_methods_weights_are_refused():
    cli(*TRAIN, "--steps", 1)
    assert "not of edsr-liif" in cli("evaluate", "liif", TINY, "--weights", RUN, ok=False).stderr
    assert "takes no weights" in cli("evaluate", "bicubic", TINY, "--weights", RUN, ok=False).stderr


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (("learning_rate", "learningrate"), "unknown field `learningrate`"),
        (("patch", "patches"), "unknown field `patches`"),
        (("batch = 4", "batch = 0"), "schedule.batch"),
        (("heads = 2", "heads = 5"), "multiple of heads"),
        (('["x2"]', '["2x"]'), "no zoom-tiny validation condition '2x'"),
    ],
)
def test_a_mistyped_recipe_is_explained(typed, cause, recipe):
    recipe.write_text(RECIPE.replace(*typed))
    message = cli(*TRAIN, ok=False).stderr
    assert "recipe.toml" in message
    assert cause in message


def test_a_recipe_saved_on_windows_is_the_same_run(recipe):
    cli(*TRAIN, "--steps", 1)
    recipe.write_text(RECIPE, encoding="utf-8-sig", newline="\r\n")
    assert "resuming at step 1" in cli(*TRAIN, "--steps", 1).stderr


WATCHED = """
import glob, pathlib, runpy
try:
    runpy.run_module("usbench", run_name="__main__")
finally:
    # A thread of gloo's that outlives the run aborts it now and then, as Python exits.
    threads = [pathlib.Path(path).read_text() for path in glob.glob("/proc/self/task/*/comm")]
    assert not [name for name in threads if "gloo" in name], threads
"""


def test_two_gloo_processes_take_the_step_that_one_does(recipe):
    recipe.write_text(RECIPE.replace("drop_path = 0.3", "drop_path = 0"))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}", "watched.py"]
    Path("watched.py").write_text(WATCHED)
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run([*launcher, *TRAIN, "--steps", "3"], check=True, env=os.environ | loopback)
    cli(*TRAIN, "--steps", 3, "--out", "alone")
    cli(*TRAIN, "--steps", 3, "--out", "other data", "--seed", 1)

    def gradients(folder):
        moments = sorted(parameters(folder).items())
        return np.concatenate([value.ravel() for key, value in moments if key.endswith("/exp_avg")])

    alone = gradients("alone")
    assert np.linalg.norm(gradients(RUN) - alone) < 0.03 * np.linalg.norm(alone)
    assert np.linalg.norm(gradients("other data") - alone) > 0.3 * np.linalg.norm(alone)
