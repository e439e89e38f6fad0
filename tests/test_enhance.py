import os
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import signal

import usbench
from scanner_files import nearest
from support import cli, contents, speckle
from usbench.enhancing.images import ImageEnhancer
from usbench.enhancing.widener import Widener
from usbench.formats.rf.layout import depth_axis
from usbench.methods import get_method

GREY = speckle(0, (30, 44))
COLOUR = np.dstack([GREY, speckle(1, GREY.shape) // 2, 255 - GREY])


def read(path):
    return imagecodecs.imread(path)


def test_a_grey_image_gets_what_the_method_gives():
    Image.fromarray(GREY).save("é a.png")
    cli(
        "enhance", "é a.png", "--method", "bicubic", "--scale", 2.5, "--out", "big.png", "--picture"
    )
    assert np.array_equal(read("big.png"), Image.fromarray(GREY).resize((110, 75), Image.BICUBIC))
    assert Image.open("big.png.compared.png").convert("L").entropy() > 3


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("top", [255, 4095, 65535])
def test_at_scale_one_every_channel_and_bit_comes_back(suffix, channels, top):
    dtype = np.uint8 if top == 255 else np.uint16
    pixels = np.random.default_rng(0).integers(top + 1, size=(20, 24, channels), dtype=dtype)
    imagecodecs.imwrite("in.png", pixels.squeeze())
    usbench.enhance("in.png", f"out{suffix}", scale=1, method=nearest)
    usbench.enhance(f"out{suffix}", "again.png", scale=1, method=nearest)
    assert read("again.png").dtype == dtype
    assert np.array_equal(read("again.png"), pixels.squeeze())


@pytest.mark.parametrize("top", [255, 1023, 65535])
def test_a_model_sees_0_to_255_at_any_depth(top):
    def model(input, *, shape, condition):
        assert (input.min(), input.max(), condition) == (0, pytest.approx(255), "x3-blind")
        return nearest(input, shape=shape, condition=condition)

    tifffile.imwrite("in.tif", np.array([[0, top]] * 5, np.uint16))
    assert read(*usbench.enhance("in.tif", "out", scale=3, method=model)).max() == top


def test_colour_stays_where_it_was():
    pixels = np.zeros((20, 40, 3), np.uint8)
    pixels[:, :20], pixels[:, 20:] = (200, 30, 40), (90, 90, 90)
    Image.fromarray(pixels).save("doppler.bmp")
    enlarged = np.asarray(Image.open(*usbench.enhance("doppler.bmp", "out")), int)
    assert np.abs(enlarged[:, :24] - (200, 30, 40)).max() <= 2
    assert (np.ptp(enlarged[:, 48:], axis=2) == 0).all()


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.integers(1, 4))
def test_the_brightness_of_any_image_is_the_models(height, width, channels, scale):
    pixels = np.random.default_rng(0).integers(100, 156, (height, width, channels), np.uint8)
    enlarged = ImageEnhancer(nearest, scale).enlarge(pixels, (height * scale, width * scale))

    def luma(image):
        return image[..., 0] if channels < 3 else image[..., :3] @ [0.299, 0.587, 0.114]

    assert np.abs(luma(enlarged) - np.kron(luma(pixels), np.ones((scale, scale)))).max() < 0.51


def test_a_tall_colour_image_has_no_seams():
    def bicubic(input, *, shape, condition):
        return np.asarray(Image.fromarray(input).resize(shape[::-1], Image.BICUBIC))

    pixels = np.random.default_rng(0).integers(80, 176, (300, 9, 4), np.uint8)
    planes = [
        bicubic(p, shape=(810, 24), condition="") for p in np.float32(pixels.transpose(2, 0, 1))
    ]
    enlarged = ImageEnhancer(bicubic, 2.7).enlarge(pixels, (810, 24))
    assert np.abs(enlarged - np.dstack(planes)).max() < 0.52


def turned_jpeg(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOUR)).save(path, quality=100, subsampling=0, exif=exif)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.JPG", turned_jpeg),
        ("a.jpeg", lambda p: Image.fromarray(COLOUR).convert("CMYK").save(p, quality=100)),
        ("a.bmp", lambda p: Image.fromarray(COLOUR).save(p)),
        ("a.tiff", lambda p: Image.fromarray(COLOUR).save(p, compression="tiff_lzw")),
        ("a.tif", lambda p: tifffile.imwrite(p, COLOUR.transpose(2, 0, 1), photometric="rgb")),
    ],
)
def test_images_as_people_save_them(name, save):
    save(name)
    usbench.enhance(name, "out.png", scale=1, method=nearest)
    assert np.abs(read("out.png").astype(int) - COLOUR).max() <= 4


@pytest.fixture
def folder():
    Path("scans/liver").mkdir(parents=True)
    for name in ("a.png", "a.jpg", "liver/b.tif"):
        Image.fromarray(GREY).save(f"scans/{name}")
    Path("scans/._a.png").write_bytes(b"\0")
    Path("scans/notes.txt").write_text("hello")
    return Path("scans")


LANCZOS = "enhance", "--method", "lanczos", "--out"


def test_a_folder_is_mirrored_and_a_rerun_does_only_what_is_new(folder):
    def times():
        return {p.as_posix(): p.stat().st_mtime_ns for p in folder.glob("big/**/[ab].*")}

    cli(*LANCZOS, "scans/big", folder)
    first = times()
    assert set(first) == {"scans/big/a.png", "scans/big/a.jpg", "scans/big/liver/b.tif"}
    Image.fromarray(GREY[:9]).save(folder / "a.png")
    os.utime(folder / "a.png", (0, 0))
    cli(*LANCZOS, "scans/big", folder)
    assert {name for name, time in times().items() if time != first[name]} == {"scans/big/a.png"}
    assert "exists" in cli(*LANCZOS, "scans/big", folder, "--scale", 3, ok=False).stderr
    cli(*LANCZOS, "scans/big", folder, "--scale", 3, "--overwrite")
    assert read("scans/big/a.png").shape == (27, 132)


def test_an_input_is_never_overwritten(folder):
    before = contents(folder)
    os.link(folder / "a.png", "linked.png")
    for source, out in [
        (folder, folder),
        (folder / "a.png", folder),
        (folder / "a.png", "scans/liver/../a.png"),
        (folder / "a.png", "linked.png"),
    ]:
        assert "never overwritten" in cli(*LANCZOS, out, source, "--overwrite", ok=False).stderr
    assert contents(folder) == before


def test_a_file_that_somebody_put_among_the_outputs_is_not_replaced(folder):
    cli(*LANCZOS, "big", folder)
    Path("big/c.png").write_text("mine")
    Image.fromarray(GREY).save(folder / "c.png")
    assert "c.png exists" in cli(*LANCZOS, "big", folder, ok=False).stderr
    assert Path("big/c.png").read_text() == "mine"


def test_bad_files_are_named_and_the_rest_are_done(folder):
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:200])
    tifffile.imwrite(folder / "float.tif", GREY * np.nan)
    tifffile.imwrite(folder / "iq.tif", GREY * 1j)
    message = cli(*LANCZOS, "big", folder, ok=False).stderr
    for part in ("3 of 6", "cut.png: truncated", "float.tif: NaN", "iq.tif: an image must"):
        assert part in message
    assert Path("big/liver/b.tif").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("deep.png", "--out", "x.jpg"), "cannot hold its 16 bits"),
        (("deep.png", "--out", "x.webp"), "must be a folder, or end in"),
        (("deep.png", "--out", "x", "--scale", 11), "from 1 to 10"),
        (("deep.png", "--out", "x", "--scale", "nan"), "from 1 to 10"),
        (("deep.png", "--out", "x", "--fs", 4e7), "--fs is for RF"),
        (("deep.png", "--out", "x", "--method", "wiener"), "wiener is for rf"),
        (("none.png", "--out", "x"), "no such file"),
    ],
)
def test_mistakes_are_explained(arguments, cause):
    Image.fromarray(GREY * np.uint16(257)).save("deep.png")
    assert cause in cli("enhance", *arguments, ok=False).stderr


@pytest.fixture(scope="module")
def row():
    return usbench.load("rf-speckle", "validation")[1]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (0, 2, 1)])
@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat"])
def test_frames_in_any_usual_order_and_format(order, suffix, row):
    frames = np.stack([row["input"][300:800, :80], row["target"][300:800, :80]]) * 1000
    frames = frames.round().astype(np.int16)
    variables = {"Data": frames.transpose(order), "Fs": 20e6, "fc": 5e6, "depth": np.arange(500.0)}
    if suffix == ".npy":
        np.save("in.npy", variables["Data"])
    elif suffix == ".npz":
        np.savez("in.npz", **variables)
    else:
        scipy.io.savemat("in.mat", variables, do_compression=True)
    given = {"fs": 20e6, "fc": 5e6} if suffix == ".npy" else {}
    usbench.enhance(f"in{suffix}", "out.mat", picture=True, **given)
    saved = scipy.io.loadmat("out.mat")
    expected = list(map(Widener(get_method("swift-rf").load(None, "cpu")), frames))
    error = saved["rf" if given else "Data"].transpose(np.argsort(order)) - expected
    assert np.abs(error).max() < 0.05
    assert (saved["fs"], saved["fc"]) == (20e6, 5e6)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda rf: {"rf": np.abs(signal.hilbert(rf, axis=0))}, (), "does not oscillate"),
        (lambda rf: {"iq": signal.hilbert(rf, axis=0)}, (), "give --fs and --fc"),
        (lambda rf: {"a": rf, "b": rf}, (), "--variable (a: 1536 × 128, b:"),
        (lambda rf: {"rf": rf * np.nan}, (), "NaN"),
        (lambda rf: {"rf": rf[:9, :9]}, (), "64 samples or more"),
        (lambda rf: {"rf": rf}, ("--scale", 2), "--scale is for images"),
    ],
)
def test_what_is_not_rf_is_explained(change, options, cause, row):
    np.savez("in.npz", **change(row["input"]))
    message = cli("enhance", "in.npz", "--method", "identity", "--out", "x.npz", *options, ok=False)
    assert "in.npz" in message.stderr
    assert cause in message.stderr


def test_a_dotted_name_is_a_folder_only_if_it_is_one():
    Image.fromarray(GREY).save("a.png")
    Path("x2.5").mkdir()
    assert usbench.enhance("a.png", "x2.5", method="lanczos") == [Path("x2.5/a.png")]


@pytest.mark.parametrize("task", ["rf-speckle", "rf-resolution"])
def test_depth_is_found_in_every_kind_of_frame(task):
    for row in usbench.load(task, "validation").select(range(15)):
        for frame in (row["input"], row["target"]):
            assert (depth_axis(frame), depth_axis(frame.T)) == (0, 1), row["id"]


@pytest.mark.parametrize("shape", [(3000,), (3000, 1), (1, 3000)])
def test_one_oversampled_line(shape):
    pulse = signal.gausspulse(np.arange(-100, 101) / 100e6, 3.5e6)
    line = np.convolve(np.random.default_rng(0).normal(size=3000), pulse, "same")
    np.save("line.npy", line.reshape(shape))
    wide = np.load(*usbench.enhance("line.npy", "wide.npy", fs=100e6, fc=3.5e6))
    assert wide.shape == shape
    assert np.corrcoef(wide.ravel(), line)[0, 1] > 0.7
