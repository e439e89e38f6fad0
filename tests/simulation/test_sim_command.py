"""`usbench simulate`, with scan and scatterer files as people make them."""

import io
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.io import savemat

from usbench.cli.simulate import simulate
from usbench.plumbing.errors import UsbenchError
from usbench.simulation import Scatterers, load_scan, read_scatterers, simulate_exact
from usbench.simulation.scan import PRESET_FOLDER

POSITIONS = np.array([[0, 0, 20e-3], [1e-3, 1e-3, 30e-3]])
AMPLITUDES = np.array([1.0, -2.0])
WIDE_TEXT = (PRESET_FOLDER / "wide.toml").read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    np.savez(folder / "points.npz", positions=POSITIONS, amplitudes=AMPLITUDES)

    def run(*options, out="rf.npz"):
        files = ["--scatterers", str(folder / "points.npz"), "--out", str(folder / out)]
        result = CliRunner().invoke(simulate, [*files, *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        with np.load(folder / out) as arrays:
            return dict(arrays)

    return run


@pytest.mark.parametrize("engine", ["fast", "exact"])
@pytest.mark.parametrize(
    ("text", "lines"), [(":", slice(None)), ("60:70", slice(60, 70)), ("-64::8", slice(64, 128, 8))]
)
def test_it_writes_the_chosen_lines_before_gain(run, engine, text, lines):
    written = run("--engine", engine, "--lines", text)
    expected = simulate_exact(load_scan("wide"), Scatterers(POSITIONS, AMPLITUDES))[:, lines]
    assert written["fs"] == 20.832e6
    np.testing.assert_allclose(written["rf"], expected, atol=0.01 * expected.max())


def test_it_replaces_a_file_only_when_told_to(run):
    run("--lines", "0:1")
    with pytest.raises(UsbenchError, match="--overwrite"):
        run()
    assert run("--lines", "0:2", "--overwrite")["rf"].shape == (1536, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lines", "7"], "not a slice"),
        (["--lines", "::0"], "not a slice"),
        (["--lines", "200:300"], "0:128"),
        (["--scan", "wid"], "Did you mean wide"),
        (["--scan", "missing.toml"], "missing.toml"),
        (["--scan", "field-ii-cyst"], "--engine exact"),
        (["--phantom", "points"], "either --scatterers"),
        (["--seed", "1"], "--seed chooses a phantom"),
        (["--picture", "rf.bmp"], r"\.png or"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, options, message, tmp_path):
    with pytest.raises(UsbenchError, match=message):
        run(*options)
    assert [path.name for path in tmp_path.glob("*/*")] == ["points.npz"]


@pytest.mark.parametrize("out", ["points.npz", "../mes données/points.npz", "link.npz"])
def test_it_never_replaces_its_input(run, out, tmp_path):
    source = tmp_path / "mes données" / "points.npz"
    source.with_name("link.npz").hardlink_to(source)
    with pytest.raises(UsbenchError, match="also an input"):
        run("--overwrite", out=out)
    assert np.array_equal(read_scatterers(source).positions, POSITIONS)


@pytest.mark.parametrize(
    ("engine", "position", "amplitude", "message"),
    [
        ("fast", (0, 0, 0.2), 1, "in view.*z from 200 to 200 mm.*z to 56.7 mm"),
        ("exact", (0, 0, 0.2), 1, "in view"),
        ("fast", (0.03, 0, 0.02), 1, "in view.*x from 30 to 30 mm"),
        ("exact", (0.3, 0, 0.02), 1, "in view"),
        ("fast", (0, 0, 0.02), 0, "amplitude other than 0"),
    ],
)
def test_a_frame_of_zeros_is_not_written(run, engine, position, amplitude, message, tmp_path):
    np.savez(tmp_path / "mes données" / "points.npz", positions=[position], amplitudes=[amplitude])
    with pytest.raises(UsbenchError, match=message):
        run("--engine", engine)
    assert [path.name for path in tmp_path.glob("*/*")] == ["points.npz"]


def test_the_output_must_be_named_npz(run):
    with pytest.raises(UsbenchError, match=r"must end in \.npz"):
        run(out="rf.mat")


def test_imports_stay_light():
    code = (
        "import sys, usbench.cli.simulate; assert 'numba' not in sys.modules\n"
        "import usbench.metrics.cysts, usbench.metrics.points\n"
        "assert 'usbench.simulation' not in sys.modules\n"
        "import usbench.simulation; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_scan_saved_by_notepad(tmp_path):
    path = tmp_path / "scan.toml"
    path.write_bytes(WIDE_TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_scan(path) == load_scan("wide")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("f_number", "fnumber", "fnumber"),
        ("pitch = 0.23e-3", "", "pitch"),
        ("pitch = 0.23e-3", "pitch = 0.23", "pitch.*metres"),
        ("pitch = 0.23e-3", "pitch = nan", "pitch"),
        ("pitch = 0.23e-3", "pitch = 0,23e-3", "line 10"),
        ("kerf = 0.02e-3", "kerf = 0.02", "kerf.*metres"),
        ("height = 5e-3", "height = 5", "height.*metres"),
        ("lens_focus = 25e-3", "lens_focus = 25", "lens_focus.*metres"),
        ("focus = 30e-3", "focus = 30", "focus.*metres.*transmit"),
        ("focus = 30e-3", "focus = []", "empty"),
        ("focus = 30e-3", "focus = [20e-3, 30e-3]", "zone_starts"),
        ("first = -14.72e-3", "first = -14.72", "first.*metres"),
        ("spacing = 0.23e-3", "spacing = 0.23", "spacing.*metres"),
        ("sampling_rate = 20.832e6", "sampling_rate = 20.832", "sampling_rate.*hertz"),
        ("sampling_rate = 20.832e6", "sampling_rate = 8e6", "twice the frequency"),
        ("bandwidth = 6.2496e6", "bandwidth = 1.2", "bandwidth.*hertz"),
        ("samples = 1536", "samples = 1536\nattenuation_db_cm_mhz = 50", "attenuation.*dB/cm/MHz"),
        ("sound_speed = 1540", "sound_speed = 1.54", "metres a second"),
        ('"dynamic"', '"dynamical"', "dynamical"),
        ("elements = 192", "elements = 32", "transmit.elements"),
        ("count = 128", "count = 256", "past the ends of the probe"),
        ("count = 128", "count = 1_000_000_000", "count.*4096"),
        ("samples = 1536", "samples = 1_000_000_000", "samples.*65536"),
    ],
)
def test_a_mistake_in_a_scan_is_named(right, wrong, message, tmp_path):
    path = tmp_path / "scan.toml"
    path.write_text(WIDE_TEXT.replace(right, wrong), encoding="utf-8")
    with pytest.raises(UsbenchError, match=f"scan.toml.*{message}"):
        load_scan(path)


def test_field_ii_mat_files_old_and_new(tmp_path):
    arrays = {"phantom_positions": POSITIONS, "phantom_amplitudes": AMPLITUDES[:, None]}
    savemat(tmp_path / "old.mat", arrays)
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file.update({name: array.T for name, array in arrays.items()})
    for name in ("old.mat", "new.mat"):
        scatterers = read_scatterers(tmp_path / name)
        assert np.array_equal(scatterers.positions, POSITIONS)
        assert np.array_equal(scatterers.amplitudes, AMPLITUDES)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"positions": POSITIONS * 1000}, "divide millimetres by 1000"),
        ({"positions": POSITIONS.T}, "N × 3"),
        ({"positions": POSITIONS[:, :2]}, "N × 3"),
        ({"positions": -POSITIONS}, "depth"),
        ({"positions": POSITIONS * np.nan}, "finite"),
        ({"amplitudes": np.ones(5)}, r"\(5,\)"),
        ({"amplitudes": AMPLITUDES * 1j}, "real numbers"),
        ({"amplitudes": np.array([{}, {}])}, "real numbers"),
        ({"amplitudes": None, "amps": AMPLITUDES}, "It holds: .*amps"),
    ],
)
@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_a_mistake_in_scatterers_is_named(arrays, message, suffix, tmp_path):
    path = tmp_path / f"points{suffix}"
    merged = {"positions": POSITIONS, "amplitudes": AMPLITUDES} | arrays
    present = {name: array for name, array in merged.items() if array is not None}
    np.savez(path, **present) if suffix == ".npz" else savemat(path, present)
    with pytest.raises(UsbenchError, match=f"points{suffix}.*{message}"):
        read_scatterers(path)


@pytest.mark.parametrize("name", ["points.npz", "points.mat", "points.csv"])
@pytest.mark.parametrize("content", [None, b"", b"x,y,z\n" * 100])
def test_a_file_that_is_missing_or_not_what_it_says(name, content, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UsbenchError, match=name):
        read_scatterers(tmp_path / name)


def test_too_many_scatterers_are_refused_from_the_header_alone(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**10, 3)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        for name in ("positions.npy", "amplitudes.npy"):
            archive.writestr(name, header.getvalue())
    with pytest.raises(UsbenchError, match="limit of 20,000,000 scatterers"):
        read_scatterers(tmp_path / "huge.npz")
