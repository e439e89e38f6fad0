"""RF and IQ as they are saved. What happens to a frame is tested with the widening."""

import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import usbench
from speckle import speckle
from support import cli
from usbench.enhancing.widener import Widener
from usbench.formats.arrays import ArrayError, read_array
from usbench.formats.rf.iq import Carrier
from usbench.formats.rf.recording import open_rf
from usbench.formats.variables import open_mat
from usbench.methods import get_method
from usbench.metrics.spectrum import speckle_length

FRAMES = np.stack([900 * speckle(512, 40, 0.15, 0.4, seed, 50) for seed in range(2)]).astype("i2")
WIDEN = Widener(get_method("swift-rf").load(None, "cpu"))
WIDE = np.float32([WIDEN(frame.astype(np.float32)) for frame in FRAMES])
RF = FRAMES[0].astype(float)


def close(actual, expected, error=0.05):
    return actual.shape == expected.shape and np.abs(actual - expected).max() < error


def opened(name, **options):
    return open_rf(Path(name), **options)


def refusal(*arguments):
    return cli("enhance", *arguments, "--out", "out", ok=False).stderr


def write_metaimage(name, data, **fields):
    fields = {"NDims": 3, "DimSize": "512 40 2", "ElementSpacing": "0.02 0.3 1"} | fields
    fields |= {
        "ElementType": "MET_SHORT",
        "ElementDataFile": fields.pop("ElementDataFile", "LOCAL"),
    }
    Path(name).write_bytes("".join(f"{k} = {v}\r\n" for k, v in fields.items()).encode() + data)


def write_ultrasonix(name, frames, tag=b""):
    header = struct.pack("<19i", 16, 2, 40, 512, 16, *[0] * 9, 10**7, 40 * 10**6, 19, 40, 0)
    Path(name).write_bytes(header + b"".join(tag + frame.T.tobytes() for frame in frames))


LINE_BY_LINE = FRAMES.transpose(0, 2, 1)


@pytest.mark.parametrize(
    ("name", "data", "fields"),
    [
        ("a.mha", LINE_BY_LINE.tobytes(), {}),
        ("a.mha", zlib.compress(LINE_BY_LINE.tobytes()), {"CompressedData": True}),
        ("a.mha", LINE_BY_LINE.astype(">i2").tobytes(), {"ElementByteOrderMSB": True}),
        ("a.mhd", b"", {"ElementDataFile": "a.raw"}),
    ],
    ids=["plain", "compressed", "big-endian", "two files"],
)
def test_metaimage(name, data, fields):
    Path("a.raw").write_bytes(LINE_BY_LINE.tobytes())
    write_metaimage(name, data, **fields)
    assert usbench.enhance(name, "out") == [Path("out/a.mha")]
    header, _, samples = Path("out/a.mha").read_bytes().partition(b"ElementDataFile = LOCAL\n")
    for line in (b"ElementSpacing = 0.02 0.3 1\n", b"MET_FLOAT\n", b"DimSize = 512 40 2\n"):
        assert line in header
    assert b"True" not in header
    assert close(np.frombuffer(samples, "<f4").reshape(2, 40, 512).transpose(0, 2, 1), WIDE)


def test_new_samples_beside_the_same_header_are_enhanced_again():
    write_metaimage("a.mhd", b"", ElementDataFile="a.raw")
    for order in (1, -1):
        Path("a.raw").write_bytes(LINE_BY_LINE[::order].tobytes())
        (out,) = usbench.enhance("a.mhd", "out")
        assert close(np.stack(list(opened(out).frames())), WIDE[::order])


@pytest.mark.parametrize("tag", [b"", b"\1\2\3\4"])
def test_ultrasonix(tag):
    write_ultrasonix("a.rf", FRAMES, tag)
    write_ultrasonix("expected.rf", WIDE.round().astype("<i2"), tag)
    usbench.enhance("a.rf", "b.rf")
    assert Path("b.rf").read_bytes() == Path("expected.rf").read_bytes()
    usbench.enhance("a.rf", "b.mat")
    saved = scipy.io.loadmat("b.mat")
    assert close(saved["rf"], WIDE.transpose(1, 2, 0))
    assert saved["fs"] == 40e6


def test_ultrasonix_at_full_scale_is_not_clipped():
    write_ultrasonix("a.rf", (FRAMES * (32_000 / np.abs(FRAMES).max())).astype("<i2"))
    assert "to fit in 16 bits" in cli("enhance", "a.rf", "--out", "b.rf", "--widen", 2).stderr
    usbench.enhance("a.rf", "b.npy", widen=2)
    floats, whole = np.load("b.npy"), opened("b.rf").arrays[0].values
    assert close(whole, floats * (np.abs(whole.astype(int)).max() / np.abs(floats).max()), 1.1)


@pytest.mark.parametrize(
    ("variables", "name", "fs", "fc"),
    [
        ({"RF_Data": RF, "mask": RF, "Fs": 4e7, "f0": 6e6}, "RF_Data", 4e7, 6e6),
        ({"a": {"Signal": RF, "SamplingRate": 40, "CenterFrequency": 6}}, "a.Signal", 4e7, 6e6),
        ({"x": RF, "t": np.arange(512.0), "p": {"sampling_frequency": 4e7}}, "x", 4e7, None),
        ({"scan": {"rf": RF, "fs": 4e7}, "ecg": {"fs": 500e3}, "fs": 9e6}, "scan.rf", 4e7, None),
        ({"BfData": RF, "a": {"fs": 4e7}, "b": {"fs": 2e7}}, "BfData", None, None),
    ],
)
def test_the_frame_and_its_frequencies_are_found(variables, name, fs, fc):
    scipy.io.savemat("a.mat", variables, do_compression=True)
    recording = opened("a.mat")
    assert (recording.arrays[0].name, recording.fs, recording.fc) == (name, fs, fc)


def test_where_several_arrays_could_be_meant_one_is_named_and_the_others_are_kept():
    pickled = np.array([{}], object)
    np.savez_compressed("a.npz", before=FRAMES[0], after=FRAMES[1], note="x", settings=pickled)
    assert "--variable (before: 512 × 40, after: 512 × 40)" in refusal("a.npz")
    assert "no array called later" in refusal("a.npz", "--variable", "later")
    cli("enhance", "a.npz", "--variable", "after", "--out", "b.npz")
    saved = np.load("b.npz", allow_pickle=True)
    assert close(saved["after"], WIDE[1])
    assert np.array_equal(saved["before"], FRAMES[0])
    assert (saved["note"], saved["settings"][0]) == ("x", {})


@pytest.mark.parametrize("compress", [False, True])
def test_a_struct_array_keeps_its_other_fields(compress):
    scans = np.array(
        [(f"scan {i}", frame, 40.0) for i, frame in enumerate(FRAMES)],
        [("label", object), ("rf", object), ("Fs", object)],
    )
    scipy.io.savemat(
        "a.mat", {"study": {"scans": scans, "last": 7}, "z": [1, 2]}, do_compression=compress
    )
    usbench.enhance("a.mat", "b.mat", fs=50e6)
    saved = scipy.io.loadmat("b.mat", simplify_cells=True)
    assert close(np.stack([scan["rf"] for scan in saved["study"]["scans"]]), WIDE)
    assert [(s["label"], s["Fs"]) for s in saved["study"]["scans"]] == [
        ("scan 0", 50),
        ("scan 1", 50),
    ]
    assert (saved["study"]["last"], list(saved["z"])) == (7, [1, 2])
    said = cli("enhance", "a.mat", "--out", "c.npz", "--variable", "study.scans(2).rf").stderr
    assert "only its own format would keep study.scans(1).label" in said
    assert close(np.load("c.npz")["study_scans_2_rf"], WIDE[1])
    assert np.array_equal(np.load("c.npz")["study_scans_1_rf"], FRAMES[0])


@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_octave_reads_back_what_it_wrote():
    def octave(code):
        subprocess.run(["octave", "--norc", "--no-history", "--eval", code], check=True)

    scipy.io.savemat("wide.mat", {"rf": RF, "wide": WIDE[0]})
    octave(
        "load wide.mat; s.data = {int16(rf), rf}; s.on = true; s.none = []; s.m = sparse(3, 3);"
        "save -v7 a.mat s; save -v4 old.mat rf"
    )
    usbench.enhance("a.mat", "b.mat")
    usbench.enhance("old.mat", "c.mat")
    octave(
        "load wide.mat; load b.mat; load c.mat; assert(s.on && isempty(s.none) && issparse(s.m));"
        "assert(double([s.data{1}, s.data{2}, rf]), double([wide, wide, wide]), 0.05)"
    )


def element(kind, data):
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def matrix(kind, shape, name, *rest):
    sizes = [element(5, struct.pack("<2i", *shape))] if shape else []
    parts = [element(6, struct.pack("<II", kind, 0)), *sizes, element(1, name), *rest]
    return element(14, b"".join(parts))


@pytest.mark.parametrize("kind", [b"string", b"table"])
def test_a_matlab_string_or_table_beside_the_rf_is_kept(kind):
    """MATLAB saves a reference to each, and their contents in a last variable with no name."""
    reference = matrix(13, (6, 1), b"", element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1)))
    variable = matrix(17, None, b"note", element(1, b"MCOS"), element(1, kind), reference)
    contents = matrix(9, (1, 8), b"", element(2, b"contents"))
    scipy.io.savemat("a.mat", {"rf": FRAMES[0]}, do_compression=True)
    data = bytearray(Path("a.mat").read_bytes() + variable)
    data[116:124] = struct.pack("<Q", len(data))
    Path("a.mat").write_bytes(data + contents)
    usbench.enhance("a.mat", "b.mat")
    saved = Path("b.mat").read_bytes()
    assert close(scipy.io.loadmat("b.mat", variable_names=["rf"])["rf"], WIDE[0])
    assert variable in saved
    assert saved[struct.unpack("<Q", saved[116:124])[0] :] == contents
    with pytest.raises(ArrayError, match=f"note: {kind.decode()} object"):
        read_array(Path("a.mat"), print)


def test_a_struct_array_in_hdf5():
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        for index, frame in enumerate(FRAMES):
            file[f"#refs#/{index}"] = frame.T
        file["s/rf"] = np.array([[file[f"#refs#/{i}"].ref for i in (0, 1)]], h5py.ref_dtype)
        file["p/fs"], file["note"] = [[4e7]], np.zeros((1, 6), np.uint32)
        file["note"].attrs.update({"MATLAB_class": np.bytes_("string"), "MATLAB_object_decode": 3})
    with Path("a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    usbench.enhance("a.mat", "b.mat")
    assert Path("b.mat").read_bytes().startswith(b"MATLAB 7.3")
    with h5py.File("b.mat") as file:
        assert close(np.stack([file[reference][()].T for reference in file["s/rf"][0]]), WIDE)
        assert (file["fs"][0, 0], file["note"].attrs["MATLAB_class"]) == (4e7, b"string")


def test_files_that_matlab_wrote_read_as_scipy_reads_them():
    """SciPy's own test data, from several versions and both byte orders."""
    folder = Path(scipy.io.matlab.__file__).with_name("tests") / "data"
    paths = [
        p for kind in ("3dmatrix", "complex", "struct") for p in folder.glob(f"test{kind}_[67]*")
    ]
    if not paths:
        pytest.skip("this SciPy came without its test data")
    for path in paths:
        file, expected = open_mat(path), scipy.io.loadmat(path)
        names = [name for name, h in file.headers.items() if h.is_numeric or h.is_complex]
        assert names
        for name in names:
            variable, _, field = name.partition(".")
            assert np.array_equal(
                file.load(name), expected[variable][field].item() if field else expected[name]
            )


@pytest.mark.parametrize(
    "axes",
    [
        "frames,samples,lines",
        "lines,samples,frames",
        "samples,lines,frames",
        "frames,lines,samples",
    ],
)
def test_a_stack_in_any_usual_order(axes):
    order = [("frames", "samples", "lines").index(name) for name in axes.split(",")]
    np.save("a.npy", FRAMES.transpose(order))
    assert close(np.load(*usbench.enhance("a.npy", "b.npy")), WIDE.transpose(order))


def test_lines_and_frames_that_cannot_be_told_apart_are_asked_for():
    moving = np.stack([speckle(256, 40, 0.15, 0.4, seed) for seed in range(36)])
    np.save("a.npy", moving.T)
    assert "--axes samples,lines,frames" in refusal("a.npy")
    assert "--axes names 2 axes" in refusal("a.npy", "--axes", "lines,samples")
    assert "--axes takes" in refusal("a.npy", "--axes", "x,z,t")
    assert np.array_equal(list(opened("a.npy", axes="lines,samples,frames").frames()), moving)
    still = moving[0] + 0.3 * moving
    for stack in (still, still.T):
        np.save("a.npy", stack)
        assert np.array_equal(list(opened("a.npy").frames()), still)


@given(st.floats(0.01, 0.35), st.floats(0.3, 0.9), st.booleans(), st.sampled_from([0, 30]))
def test_depth_is_found_at_any_rate_and_under_any_offsets(centre, share, transposed, offset):
    frame = speckle(3000, 70, centre, share, snr=25)
    frame += offset * np.random.default_rng(0).normal(size=70)
    np.save("a.npy", frame.T if transposed else frame)
    assert np.array_equal(next(opened("a.npy").frames()), frame)


def demodulated(rf, centre, step):
    return (
        signal.hilbert(rf, axis=0) * np.exp(-2j * np.pi * centre * np.arange(len(rf)))[:, None]
    )[::step]


@pytest.mark.parametrize(
    ("centre", "step", "turned"), [(0.125, 4, 0), (0.125, 4, 1), (0.25, 4, 0), (0.375, 8, 0)]
)
def test_iq_becomes_the_rf_that_it_was_made_from(centre, step, turned):
    rf = speckle(1024, 40, centre, 0.03 / centre)
    iq = demodulated(rf, 0 if turned else centre, step)
    carrier = Carrier.of(iq, centre * step)
    expected = signal.resample(rf, len(iq) * carrier.factor)
    assert carrier.factor == (7 if step == 8 else 4)
    assert close(carrier.to_rf(iq), expected, 1e-3)
    assert close(carrier.to_iq(expected), iq, 1e-3)


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_iq_in_gives_finer_iq_out(suffix):
    iq = demodulated(speckle(2048, 40, 0.125, 0.4, snr=50), 0.125, 4).astype(np.complex64)
    scipy.io.savemat("a.mat", {"iq": iq, "bmode": np.abs(iq), "params": {"fs": 1e7, "f0": 5e6}})
    (out,) = usbench.enhance("a.mat", f"b{suffix}")
    saved = (scipy.io.loadmat if suffix == ".mat" else np.load)(out)
    assert (saved["iq"].dtype, saved["iq"].shape, saved["fs"]) == (iq.dtype, iq.shape, 1e7)
    assert np.array_equal(saved["bmode"], np.abs(iq))
    before, after = (speckle_length(next(opened(p).frames()), 0.125) for p in ("a.mat", out))
    assert before / after == pytest.approx(1.5, abs=0.15)
    assert abs(np.angle(np.vdot(iq, saved["iq"]))) < 0.05


def test_iq_whose_depth_could_be_either_axis_is_asked_about():
    np.savez("a.npz", iq=demodulated(speckle(512, 100, 0.125, 0.4), 0.125, 4), fs=1e7, fc=5e6)
    assert "--axes" in refusal("a.npz")
    assert next(opened("a.npz", axes="samples,lines").frames()).shape == (512, 100)


def test_fc_without_fs_is_refused():
    np.savez("a.npz", rf=RF)
    assert "without --fs" in refusal("a.npz", "--fc", 5e6)


@pytest.mark.parametrize("name", ["a.mha", "z.mha", "a.rf", "a.mat", "z.mat", "a.npz", "a.npy"])
def test_a_cut_file_is_named(name):
    write_metaimage("a.mha", LINE_BY_LINE.tobytes())
    write_metaimage("z.mha", zlib.compress(LINE_BY_LINE.tobytes()), CompressedData=True)
    write_ultrasonix("a.rf", FRAMES)
    scipy.io.savemat("a.mat", {"s": {"rf": RF}})
    scipy.io.savemat("z.mat", {"s": {"rf": RF}}, do_compression=True)
    np.savez("a.npz", rf=RF)
    np.save("a.npy", RF)
    whole = Path(name).read_bytes()
    for length in (0, 30, len(whole) // 2, len(whole) - 30):
        Path(name).write_bytes(whole[:length])
        assert f"{name}: truncated" in refusal(name)


def test_sizes_are_checked_from_headers_and_other_folders_are_not_read():
    write_metaimage("a.mha", b"", DimSize="4096 512 9000")
    assert "500,000,000 samples a file" in refusal("a.mha")
    fields = element(5, struct.pack("<i", 8)), element(1, b"rf".ljust(8, b"\0"))
    scipy.io.savemat("a.mat", {})
    with Path("a.mat").open("ab") as file:
        file.write(matrix(2, (1, 1), b"s", *fields, matrix(6, (65_536, 4096), b"")))
    assert "32,000,000 samples a frame" in refusal("a.mat")
    Path("a.raw").write_bytes(LINE_BY_LINE.tobytes())
    Path("sub").mkdir()
    write_metaimage("sub/a.mhd", b"", ElementDataFile="../a.raw")
    assert "in the same folder" in refusal("sub/a.mhd")


def test_scanners_own_files(real_data):
    for name, shape, count, fs in [
        ("task/EyeRoundOverChuck_5.0MHz_20V.mha", (2048, 241), 1, None),
        ("task/248_layer0_idx248_BDATA_BF.mat", (2304, 384), 1, None),
        ("task/phantom.mat", (4 * 736, 160), 1, pytest.approx(4 * 4.4642857e6)),
        ("task/phant1.rf", (2864, 256), 2, 40e6),
        ("tuning/PostRF_Fantom.mat", (3200, 128), 1, None),
    ]:
        recording = opened(real_data / "measured-rf" / name)
        assert (next(recording.frames()).shape, recording.count, recording.fs) == (shape, count, fs)
    liver = opened(real_data / "measured-rf/tuning/MouseLiverRF.mha")
    assert np.array_equal(
        list(liver.frames()), np.load(real_data / "measured-rf/mouse-liver.npz")["rf"]
    )
