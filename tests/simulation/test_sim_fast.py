"""The fast engine against its slow twin, the exact engine."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from usbench.plumbing.errors import UsbenchError
from usbench.randomness import stream
from usbench.simulation import (
    Scatterers,
    load_scan,
    resolution_phantom,
    simulate_exact,
    simulate_fast,
    sliding_tables,
    threads,
    uniform_phantom,
)
from usbench.simulation.fast import fast_engine
from usbench.simulation.scan import FastSettings, Lines
from usbench.simulation.sliding import sliding_engine
from usbench.simulation.table_cache import cache_path, cached_arrays

WIDE = load_scan("wide")
# One thin slab, for tests of what surrounds the tables.
THIN = replace(
    WIDE,
    fast=FastSettings(
        depths=(28e-3, 32e-3), half_thickness=2e-3, slabs=1, rank=12, elevation_nodes=10
    ),
)

quick = settings(max_examples=8, deadline=None, derandomize=True, database=None)
POSITIONS = st.tuples(st.floats(-12e-3, 12e-3), st.floats(-2e-3, 2e-3), st.floats(5e-3, 55e-3))


def error_db(actual, expected):
    return 10 * np.log10(np.sum((actual - expected) ** 2) / np.sum(expected**2) + 1e-30)


def band_errors(actual, expected):
    """By 5 mm band. Echoes that spill past 5 or 55 mm count with the first or last band."""
    edges = np.searchsorted(WIDE.sample_depths, np.arange(10, 55, 5) * 1e-3)
    return np.array(
        list(map(error_db, np.split(actual, edges), np.split(expected, edges), strict=True))
    )


def scattered(key, count, low, high):
    random = stream("fast engine test", key)
    return Scatterers(random.uniform(low, high, (count, 3)), random.rayleigh(size=count))


def unit_points(*positions):
    return Scatterers(np.array(positions), np.ones(len(positions)))


@pytest.mark.parametrize("preset", ["wide", "narrow"])
@pytest.mark.parametrize("line", [0, 61, 127])
def test_speckle_agrees_in_every_band_of_edge_and_middle_lines(preset, line):
    scan, lines = load_scan(preset), slice(line, line + 1)
    speckle = uniform_phantom(stream("fast engine test", line), 20_000).scatterers
    errors = band_errors(simulate_fast(scan, speckle, lines), simulate_exact(scan, speckle, lines))
    print(errors.round(1))
    assert errors.max() <= -35


@pytest.mark.parametrize(
    "points",
    [
        resolution_phantom(stream("fast engine test")).scatterers,
        scattered("off the plane", 80, (-15e-3, -2e-3, 5e-3), (15e-3, 2e-3, 55e-3)),
        unit_points(*[(x, 0, z * 1e-3) for x in (-14.8e-3, 14.6e-3) for z in range(5, 56, 2)]),
    ],
    ids=["resolution phantom", "off the plane", "on the edge lines"],
)
def test_points_agree_in_every_band(points):
    errors = band_errors(simulate_fast(WIDE, points), simulate_exact(WIDE, points))
    print(errors.round(1))
    assert errors.max() <= -35


@settings(quick, max_examples=40)
@given(POSITIONS)
def test_any_one_point_agrees(position):
    point = unit_points(position)
    assert error_db(simulate_fast(WIDE, point), simulate_exact(WIDE, point)) <= -35


@pytest.mark.parametrize("simulate", [simulate_fast, simulate_exact])
@quick
@given(first=POSITIONS, second=POSITIONS, exponent=st.integers(-60, 60))
def test_echoes_are_linear_at_any_scale(simulate, first, second, exponent):
    weights = np.array([1, -0.3]) * 10.0**exponent
    parts = [simulate(WIDE, unit_points(position)) for position in (first, second)]
    together = simulate(WIDE, Scatterers(np.array([first, second]), weights))
    assert error_db(together, weights[0] * parts[0] + weights[1] * parts[1]) < -100


@pytest.mark.parametrize("simulate", [simulate_fast, simulate_exact])
@quick
@given(position=POSITIONS, shift=st.integers(1, 10))
def test_moving_a_point_by_whole_pitches_moves_its_echo_by_as_many_lines(simulate, position, shift):
    x, y, z = position
    moved = simulate(WIDE, unit_points((x + shift * WIDE.probe.pitch, -y, z)))
    assert error_db(moved[:, shift:], simulate(WIDE, unit_points(position))[:, :-shift]) < -70


def test_scatterers_outside_the_tables_are_not_lost():
    outside = unit_points((0, 0, 3e-3), (1e-3, 3e-3, 20e-3), (0, 0, 56e-3))
    assert error_db(simulate_fast(WIDE, outside), simulate_exact(WIDE, outside)) < -100


def test_scatterers_at_the_limit_of_reach_do_not_wrap_round():
    left = scattered("left", 3000, (-30e-3, -2e-3, 5e-3), (-14e-3, 2e-3, 55e-3))
    power = np.sum(simulate_fast(WIDE, left) ** 2, axis=0)
    assert power[64:].max() < 1e-6 * power[0]


@pytest.mark.parametrize("simulate", [simulate_fast, simulate_exact])
def test_no_scatterers_give_silence(simulate):
    rf = simulate(WIDE, Scatterers(np.empty((0, 3)), np.empty(0)))
    assert rf.shape == (1536, 128)
    assert not rf.any()


@pytest.mark.parametrize(
    "scan",
    [
        replace(THIN, lines=Lines(count=9, first=0.08e-3, spacing=0.23e-3)),
        replace(THIN, lines=Lines(count=1, first=0.0, spacing=0.23e-3), samples=810),
    ],
    ids=["lines off the aperture's centre", "a frame that ends inside a slab"],
)
def test_other_sliding_scans(scan):
    speckle = scattered("other", 500, (-4e-3, -2e-3, 28e-3), (4e-3, 2e-3, 32e-3))
    assert error_db(sliding_engine(scan).simulate(speckle), simulate_exact(scan, speckle)) <= -35


def test_stated_sizes_that_are_too_coarse_give_no_wrong_frame():
    scan = replace(THIN, fast=replace(THIN.fast, rank=1), samples=900, lines=Lines(3, 0, 0.23e-3))
    speckle = scattered("coarse", 500, (-4e-3, -2e-3, 28e-3), (4e-3, 2e-3, 32e-3))
    exact = simulate_exact(scan, speckle)
    assert error_db(sliding_engine(scan).simulate(speckle), exact) > -20
    assert error_db(simulate_fast(scan, speckle), exact) <= -35


def test_focal_zones_are_pointed_to_the_exact_engine():
    with pytest.raises(UsbenchError, match=r"zones.*--engine exact"):
        fast_engine(load_scan("field-ii-cyst"))


def test_rounding_noise_in_the_responses_stays_noise_in_a_frame(monkeypatch):
    """Another machine's arithmetic must not tip the truncation to a different subspace."""
    speckle = uniform_phantom(stream("fast engine test"), 20_000).scatterers
    expected = simulate_fast(WIDE, speckle)
    responses = sliding_tables._responses

    def noisy(*arguments, **keywords):
        exact = responses(*arguments, **keywords)
        return exact + 1e-9 * np.abs(exact).max() * stream("noise").standard_normal(exact.shape)

    monkeypatch.setattr(sliding_tables, "_responses", noisy)
    monkeypatch.setattr("usbench.simulation.sliding.cached_arrays", lambda scan, kind, make: make())
    error = band_errors(sliding_engine(WIDE).simulate(speckle), expected).max()
    print(f"{error:.0f} dB")
    assert error < -110


@pytest.mark.parametrize("simulate", [simulate_fast, simulate_exact])
def test_the_number_of_threads_changes_no_bit(simulate, monkeypatch):
    speckle, frames = uniform_phantom(stream("threads"), 9000).scatterers, []
    for count in (1, 5):
        monkeypatch.setattr(threads, "THREADS", count)
        frames.append(simulate(WIDE, speckle, slice(64, 65)))
    assert np.array_equal(*frames)


def cached(make=lambda: {"table": np.arange(1000.0)}):
    return cached_arrays(THIN, "test", make)["table"].tolist()


def test_tables_are_made_once_for_each_scan():
    assert cached() == cached(make=pytest.fail)
    assert cache_path(THIN, "test") != cache_path(replace(THIN, sound_speed=1541), "test")


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-100], flip_a_bit],
    ids=["empty", "truncated", "one bit"],
)
def test_a_damaged_cache_file_heals(damage):
    good, path = cached(), cache_path(THIN, "test")
    path.write_bytes(damage(path.read_bytes()))
    assert cached() == good
    assert cached(make=pytest.fail) == good


def test_a_cache_that_cannot_be_written_only_costs_time(monkeypatch, tmp_path, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("USBENCH_HOME", str(tmp_path / "file"))
    assert cached() == list(range(1000))
    assert "Could not save" in capsys.readouterr().err
