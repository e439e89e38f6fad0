from dataclasses import replace

import datasets
import numpy as np
import pytest
import scipy.signal
from PIL import Image

import usbench
from support import cli, planted
from usbench.data import build
from usbench.methods import get_method
from usbench.randomness import stream
from usbench.signals import Signal
from usbench.simulation import benchmark_frame, benchmark_grid, load_scan, uniform_phantom
from usbench.tasks import get_task, rf
from usbench_baselines.wiener import apply_filter, fit_filter

RF = "rf-tiny"
FC, FS = 5.208e6, 20.832e6
CONDITION = {condition.name: condition for condition in rf.CONDITIONS}


def decibels(signal, noise):
    return 10 * np.log10(np.mean(np.square(signal)) / np.mean(np.square(noise)))


@pytest.fixture(scope="module")
def uniform():
    """Uniform speckle under both excitations, and the depths at which the gain is flat."""
    phantom, depths = uniform_phantom(stream("conditions")), benchmark_grid().depths
    narrow = benchmark_frame(phantom, load_scan("narrow"))
    return benchmark_frame(phantom), narrow, (depths > 7e-3) & (depths < 53e-3)


def test_clean_is_what_the_narrow_excitation_gives(uniform):
    wide, narrow, _ = uniform
    assert decibels(narrow, CONDITION["clean"].pair(wide, stream(0))[0] - narrow) > 35


@pytest.mark.parametrize("level", [40, 30, 20])
def test_noise_is_at_its_level_whatever_the_frame_shows(level, uniform):
    wide, narrow, flat = uniform
    for frame in (wide, 0 * wide):
        noisy, clean = (CONDITION[c].pair(frame, stream(1))[0] for c in (f"snr{level}", "clean"))
        assert decibels(narrow[flat], noisy - clean) == pytest.approx(level, abs=0.2)


def test_blind_draws_its_band_and_noise_from_the_stated_ranges():
    impulse = np.zeros((1536, 4))
    impulse[768, :2] = 1e9, 0
    frequencies = np.fft.rfftfreq(1536, 1 / FS) / FC
    drawn = []
    for seed in range(200):
        frame = CONDITION["blind"].pair(impulse, stream(seed))[0]
        excitation = np.abs(np.fft.rfft(frame[:, 0])) / 1e9 * 2 ** -(((frequencies - 1) / 0.6) ** 2)
        band = frequencies[excitation >= 0.5]
        drawn.append((np.ptp(band), band.mean(), decibels(0.77, frame[:, 1:])))
    assert np.min(drawn, axis=0) == pytest.approx((0.3, 0.9, 20), rel=0.04)
    assert np.max(drawn, axis=0) == pytest.approx((0.7, 1.1, 40), rel=0.02)


@pytest.mark.parametrize(
    ("task", "methods"),
    [
        ("rf-speckle", ["identity", "wiener", "wiener-2d"]),
        ("rf-resolution", ["identity", "wiener", "wiener-2d"]),
        ("zoom-sim", ["bicubic", "lanczos", "back-projection"]),
    ],
)
def test_lite_is_simulated_on_demand_and_its_results_reproduce(task, methods):
    assert cli("verify", *methods, "--task", task, "--split", "lite").stdout.count("Verified") == 3


@pytest.mark.parametrize("method", ["wiener", "wiener-2d"])
def test_an_inverse_filter_adds_no_rounding_of_its_own(method):
    model = get_method(method).load(None, "cpu")
    frame = np.random.default_rng(0).normal(size=(1536, 16)).astype(np.float32)
    single, double = (
        model(frame.astype(kind), shape=frame.shape, condition="clean") for kind in "fd"
    )
    assert np.array_equal(single, double.astype(np.float32))


def test_the_checks_pass_rounding_noise_and_nothing_more():
    task = get_task("rf-speckle")
    ((key, (degraded, target), details),) = build.made_rows(
        task, "train", task.targets.make, task.targets.listing("train")[1799]
    )
    noise = np.random.default_rng(0).normal(size=target.shape) * target.std()
    assert task.targets.fault(key, (degraded, target + 3e-6 * noise), details) is None
    for wrong in (target + 1e-3 * noise, target * 1.001, np.roll(target, 1, 1), target * np.nan):
        assert "the target of" in task.targets.fault(key, (degraded, wrong), details)


def test_a_different_simulation_is_not_stored(empty_home):
    task = get_task(RF)
    other = replace(task.targets, simulate=lambda split, n: task.targets.simulate("validation", n))
    with pytest.raises(usbench.UsbenchError, match="did not make the benchmark's data"):
        usbench.download(replace(task, targets=other))
    assert not (empty_home / RF).exists()


def test_simulation_resumes_shard_by_shard(empty_home, monkeypatch):
    task, made = get_task(RF), []

    def simulate(split, number):
        if number == 1 and made.count(1) == 0:
            made.append(number)
            raise KeyboardInterrupt
        made.append(number)
        return task.targets.simulate(split, number)

    monkeypatch.setattr(Signal.RF, "shard_samples", 1)
    counted = replace(task, targets=replace(task.targets, simulate=simulate))
    with pytest.raises(KeyboardInterrupt):
        usbench.download(counted, "test")
    usbench.download(counted, "test")
    assert sorted(made) == [0, 1, 1]
    assert len(usbench.load(RF)) == 6


def test_rows_load_as_frames_and_lite_repeats_test():
    folder = usbench.download(RF)
    lite = datasets.load_dataset(str(folder), split="lite").with_format("numpy")[0]
    streamed = next(iter(datasets.load_dataset(str(folder), split="test", streaming=True)))
    assert (lite["id"], streamed["id"]) == ("points-test-0000-lite_blind", "points-test-0000_blind")
    assert (lite["input"].shape, lite["input"].dtype) == ((1536, 128), np.float32)
    assert np.array_equal(lite["input"], streamed["input"])
    x, z = lite["points"][5]
    envelope, grid = np.abs(scipy.signal.hilbert(lite["target"], axis=0)), benchmark_grid()
    near = np.abs(grid.depths - z) < 1e-3
    peak = grid.depths[near][envelope[near, np.abs(grid.lines - x).argmin()].argmax()]
    assert peak == pytest.approx(z, abs=0.06e-3)


def test_the_large_train_split_is_opt_in_and_a_config_of_its_own(empty_home):
    targets = replace(
        get_task("rf-speckle").targets, counts=dict.fromkeys(get_task("rf-speckle").splits, 1)
    )
    with planted("rf-speckle", targets=targets):
        assert "--split train" in cli("download", "rf-speckle").stdout
        line = cli("download", "rf-speckle", "--split", "train").stdout.splitlines()[-1]
        assert eval(line, {"datasets": datasets})["id"] == ["speckle-train-0000_clean"]
        assert "train" not in datasets.load_dataset(str(empty_home / "rf-speckle"))
        assert len(usbench.load("rf-speckle", "train")) == 1


def test_training_pairs_simulate_only_what_they_use():
    pairs = usbench.training_pairs(
        "rf-speckle", targets=2, samples=700, lines=16, conditions=["clean"], seed=0
    )
    pair = pairs[0]
    assert pair["input"].shape == pair["target"].shape == (1, 700, 16)
    assert 5 < decibels(pair["target"], pair["input"] - pair["target"]) < 11
    assert not (usbench.download("rf-speckle", "lite") / "data/train").exists()


def test_rf_predictions_must_be_real_floats():
    folder = usbench.predict("identity", RF, "out", "lite")
    clean = usbench.score(folder)[0].samples
    first, second, _ = sorted(folder.glob("*.npy"))
    frame = np.load(first)
    np.save(first, frame.astype(">f8")[None])
    assert usbench.score(folder)[0].samples == clean
    np.save(first, scipy.signal.hilbert(frame, axis=0))
    second.unlink()
    Image.new("L", (128, 1536)).save(second.with_suffix(".png"))
    message = cli("score", folder, ok=False).stderr
    assert f"not real numbers [1]:\n    {first.name} (complex64)" in message
    assert f"save floats [1]:\n    {second.stem}.png" in message
    assert "--format npy" in cli("export", RF, "--out", "in", "--format", "png", ok=False).stderr
    assert "is for image tasks" in cli("evaluate", "bicubic", RF, ok=False).stderr


@pytest.mark.parametrize("lateral", [False, True])
def test_the_fitted_filter_is_wieners_closed_form(lateral):
    random = np.random.default_rng(0)
    response = np.linspace(1, 0.1, 33)[:, None]
    targets = random.normal(size=(3000, 64, 4))
    pairs = (
        (
            np.fft.irfft(np.fft.rfft(t, axis=0) * response, axis=0)
            + random.normal(0, 0.5, t.shape),
            t,
        )
        for t in targets
    )
    expected = response / (response**2 + 0.25)
    gains = fit_filter(pairs, lateral)
    assert gains.shape == (33, 4 if lateral else 1)
    assert np.abs(gains - expected).mean() < 0.03
    assert np.allclose(apply_filter(targets[0], np.ones_like(gains)), targets[0])


def test_a_wiener_filter_can_be_fitted_again():
    cli("train-baseline", "wiener", "--steps", 2)
    fitted = usbench.evaluate(
        "wiener", "rf-speckle", "lite", "snr30", weights="runs/wiener-rf-speckle"
    )
    assert fitted.conditions["snr30"]["ser"].mean > 17
    assert "--overwrite" in cli("train-baseline", "wiener", ok=False).stderr
