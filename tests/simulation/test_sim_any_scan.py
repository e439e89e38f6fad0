"""Scans other than the benchmark's: attenuation, the fast engine, phantoms and a task."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image
from scipy.signal import hilbert

import usbench
from support import cli
from usbench.plumbing.errors import UsbenchError
from usbench.randomness import stream
from usbench.simulation import (
    Scatterers,
    fast,
    load_scan,
    resolution_phantom,
    simulate_exact,
    simulate_fast,
    table_cache,
    uniform_phantom,
    with_depth_gain,
)
from usbench.simulation.field import field_of
from usbench.simulation.scan import Aperture, Lines

# linear-128's pitch, so it has grating lobes, but a tenth of its area.
SMALL_TEXT = """
sound_speed = 1540
sampling_rate = 30.4e6
samples = 512
attenuation_db_cm_mhz = 1.0

[probe]
elements = 48
pitch = 0.3e-3
kerf = 0.03e-3
height = 2e-3
lens_focus = 9e-3
rectangles = [1, 5]
impulse_response = { shape = "sine", frequency = 7.6e6, cycles = 1.9, hann = true }

[excitation]
shape = "gaussian"
frequency = 7.6e6
bandwidth = 9.12e6

[transmit]
elements = 12
focus = 9e-3

[receive]
elements = 16
focus = "dynamic"
f_number = 1.75

[lines]
count = 48
first = -7.05e-3
spacing = 0.3e-3
"""


@pytest.fixture(scope="module")
def small_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "my probe.toml"
    path.write_text(SMALL_TEXT, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def small(small_file):
    return load_scan(small_file)


def point(x, y, z):
    return Scatterers(np.array([[x, y, z]]), np.ones(1))


def error_db(actual, expected):
    return 10 * np.log10(np.sum((actual - expected) ** 2) / np.sum(expected**2))


def attenuation_misfit(simulate, scan, depth):
    """The largest departure from α · f · 2z, in dB, across the echo's −20 dB band."""
    line = slice(scan.lines.count // 2, scan.lines.count // 2 + 1)
    echo = point(scan.line_positions[line][0], 0, depth)
    lossy, lossless = (
        20 * np.log10(np.abs(np.fft.rfft(simulate(each, echo, line)[:, 0])))
        for each in (scan, replace(scan, attenuation_db_cm_mhz=0.0))
    )
    megahertz = np.fft.rfftfreq(scan.samples, 1e6 / scan.sampling_rate)
    expected = -scan.attenuation_db_cm_mhz * megahertz * 2 * depth * 100
    return np.abs(lossy - lossless - expected)[lossy >= lossy.max() - 20].max()


@pytest.mark.parametrize("depth", [10e-3, 25e-3, 40e-3])
@pytest.mark.parametrize("preset", ["wide", "linear-128"])
def test_exact_attenuation_follows_the_closed_form(preset, depth):
    scan = replace(load_scan(preset), attenuation_db_cm_mhz=0.7)
    assert attenuation_misfit(simulate_exact, scan, depth) <= 0.03


@pytest.mark.parametrize("depth", [4e-3, 8e-3, 11e-3])
def test_fast_attenuation_follows_the_closed_form(small, depth):
    misfit = attenuation_misfit(simulate_fast, small, depth)
    print(f"{misfit:.2f} dB")
    assert misfit <= 0.3


def test_attenuation_delays_nothing(small):
    echo, line = point(small.line_positions[24], 0, 9e-3), slice(24, 25)
    lossy, lossless = (
        np.fft.rfft(simulate_exact(scan, echo, line)[:, 0])
        for scan in (small, replace(small, attenuation_db_cm_mhz=0.0))
    )
    assert np.abs(np.angle(lossy / lossless))[np.abs(lossy) > np.abs(lossy).max() / 10].max() < 0.01


def test_an_infinite_focus_is_the_limit_of_a_far_one(small):
    far, flat = (replace(small, transmit=Aperture(12, focus)) for focus in (1.0, math.inf))
    echo = point(1e-3, 0, 8e-3)
    assert error_db(simulate_exact(flat, echo), simulate_exact(far, echo)) < -30
    assert error_db(simulate_exact(flat, echo), simulate_exact(small, echo)) > -10


@settings(max_examples=20)
@given(x=st.floats(-9e-3, 9e-3), y=st.floats(0, 1e-3), focus=st.floats(2e-3, 40e-3))
def test_nothing_is_heard_from_below_the_deepest_heard(small, x, y, focus):
    scan = replace(small, transmit=Aperture(32, focus, apodisation="uniform"))
    longer = replace(scan, samples=1024)
    rf = simulate_exact(longer, point(x, y, scan.deepest_heard), slice(0, None, 8))
    assert np.abs(rf[: scan.samples]).max() < 2e-3 * np.abs(rf).max()


CHANGES = {
    "cut off by both ends, attenuated": {},
    "unattenuated": {"attenuation_db_cm_mhz": 0.0},
    "two lines a pitch, unfocused, uniform, sampled finely": {
        "lines": Lines(95, -7.05e-3, 0.15e-3),
        "transmit": Aperture(12, math.inf),
        "receive": Aperture(12, "dynamic", f_number=2, apodisation="uniform"),
        "sampling_rate": 76e6,
        "samples": 1000,
        "oversampling": 4,
    },
}


@pytest.mark.parametrize("changes", CHANGES.values(), ids=CHANGES)
def test_the_engines_agree_in_every_band_of_first_middle_and_last_lines(small, changes):
    scan = replace(small, **changes)
    (top, bottom, half), random = field_of(scan), stream("any scan")
    positions = random.uniform((-12e-3, -half, top), (12e-3, half, bottom), (6000, 3))
    speckle = Scatterers(positions, random.rayleigh(size=len(positions)))
    for line in (0, scan.lines.count // 2, scan.lines.count - 1):
        lines, rows = slice(line, line + 1), scan.sample_depths >= top
        pair = (
            np.array_split(run(scan, speckle, lines)[rows], 5)
            for run in (simulate_fast, simulate_exact)
        )
        errors = np.array(list(map(error_db, *pair, strict=True)))
        print(errors.round(1))
        assert errors.max() <= -35


@given(x=st.floats(-4e-3, 4e-3), y=st.floats(-1e-3, 1e-3), z=st.floats(3e-3, 12e-3))
@settings(max_examples=10)
def test_any_one_point_agrees(small, x, y, z):
    assert (
        error_db(simulate_fast(small, point(x, y, z)), simulate_exact(small, point(x, y, z))) < -33
    )


def test_tables_that_miss_are_refined_or_refused(small, monkeypatch, capsys):
    shallow = replace(small, samples=256, lines=Lines(2, 0, 0.3e-3))
    monkeypatch.setattr(fast, "LOSSES_DB", (-15,))
    with pytest.raises(UsbenchError, match=r"error stays at -\d+ dB.*--engine exact"):
        fast.fast_engine(shallow)
    monkeypatch.setattr(fast, "LOSSES_DB", (-15, -50))
    assert fast.fast_engine(shallow).error_db() <= -35
    assert "Refining" in capsys.readouterr().err


def test_a_scan_that_would_take_too_long_to_tabulate_is_refused_at_once(small):
    with pytest.raises(UsbenchError, match=r"depth in wavelengths is 1,2\d\d.*--engine exact"):
        fast.fast_engine(replace(small, samples=10_000))


def test_tables_are_read_back_unchanged(small, monkeypatch):
    echo = point(3e-3, 0, 7e-3)
    first = simulate_fast(small, echo)
    fast.fast_engine.cache_clear()
    monkeypatch.setattr(fast, "_checked_tables", lambda scan: pytest.fail("tabulated again"))
    assert np.array_equal(simulate_fast(small, echo), first)


def test_the_cache_drops_the_tables_used_longest_ago(small, monkeypatch, tmp_path):
    monkeypatch.setenv("USBENCH_HOME", str(tmp_path))
    monkeypatch.setattr(table_cache, "MAX_CACHE_BYTES", 20_000)

    def use(kind):
        table_cache.cached_arrays(small, kind, lambda: {"table": np.zeros(1000)})
        return table_cache.cache_path(small, kind)

    first, second = use("first"), use("second")
    theirs = first.with_name("point-responses-mine.npz")
    theirs.write_bytes(bytes(30_000))
    for age, path in enumerate((theirs, first, second)):
        os.utime(path, (age, age))
    use("first")
    assert {use("third"), first, theirs} == set(first.parent.iterdir())


def test_speckle_is_developed_and_level_after_gain(small):
    phantoms = (uniform_phantom(stream("any speckle", n), scan=small) for n in range(6))
    frames = np.array(
        [with_depth_gain(small, simulate_fast(small, p.scatterers)) for p in phantoms]
    )
    rows = np.flatnonzero((small.sample_depths > 3e-3) & (small.sample_depths < 12.5e-3))
    for band in np.array_split(rows, 3):
        amplitude = np.abs(hilbert(frames, axis=1))[:, band, 6:-6]
        assert 1.78 <= amplitude.mean() / amplitude.std() <= 1.96
        assert frames[:, band, 6:-6].std() == pytest.approx(1, abs=0.07)


def test_points_fill_the_scans_own_field(small):
    x, _, z = resolution_phantom(stream("any points"), small).scatterers.positions.T
    assert 0.7 * 7.05e-3 < -x.min() < 7.05e-3
    assert 0.7 * 7.05e-3 < x.max() < 7.05e-3
    assert field_of(small).top < z.min() < 3e-3
    assert 12e-3 < z.max() < small.sample_depths[-1]


@pytest.mark.parametrize("phantom", ["speckle", "points"])
def test_a_seed_chooses_the_phantom_that_is_pictured(small_file, phantom):
    frames = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli(
            "simulate",
            "--scan",
            small_file,
            "--phantom",
            phantom,
            "--seed",
            seed,
            "--out",
            f"{name}.npz",
        )
        frames.append(np.load(f"{name}.npz")["rf"])
    assert np.array_equal(frames[0], frames[1])
    assert not np.array_equal(frames[0], frames[2])
    cli(
        "simulate",
        "--scan",
        small_file,
        "--phantom",
        phantom,
        "--picture",
        "a.svg",
        "--lines",
        "::-1",
    )
    assert "depth (mm)" in Path("a.svg").read_text(encoding="utf-8")
    cli("simulate", "--scan", small_file, "--phantom", phantom, "--picture", "a.png")
    with Image.open("a.png") as picture:
        assert np.mean(np.asarray(picture.convert("L")) < 200) > 0.4


def test_from_a_scan_file_to_a_task_training_and_a_score(small_file, tmp_path):
    copy = tmp_path / "probe.toml"
    copy.write_bytes(small_file.read_bytes())
    cli("add-task", "my-probe", "--scan", copy, "--frames", 1)
    copy.unlink()
    try:
        pair = next(iter(usbench.training_pairs("my-probe", seed=0)))
        assert pair["input"].shape == pair["target"].shape == (1, 512, 48)
        training = "--task", "my-probe", "--steps", 2, "--out", "run"
        cli("train-baseline", "swift-rf", *training)
        result = usbench.evaluate("swift-rf", "my-probe", "test", weights="run")
        untouched = usbench.evaluate("identity", "my-probe", "test").samples
        # Measured on the scan's own grid, cysts are dark and their backgrounds are speckle.
        assert untouched.values(["snr30"], "target_gcnr").min() > 0.5
        assert untouched.values(["snr30"], "target_speckle_snr").min() > 1.5
        assert np.isfinite(result.samples.values(["snr30"], "cnr")).all()
    finally:
        usbench.remove_task("my-probe")


def test_a_scan_too_small_for_a_cyst_makes_no_task(tmp_path):
    (tmp_path / "few.toml").write_text(SMALL_TEXT.replace("count = 48", "count = 4"))
    with pytest.raises(UsbenchError, match=r"few\.toml shows 4 lines"):
        usbench.add_task("few", scan=tmp_path / "few.toml")
