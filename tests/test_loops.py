"""Loops and stacks, and images as people save them."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, ImageSequence

import usbench
from scanner_files import doubled, nearest, read_video, write_dicom, write_video
from support import cli, killed_at_rename, speckle
from usbench.formats.arrays import ArrayError
from usbench.formats.opening import open_images

GREY = np.stack([speckle(seed, (24, 32)) for seed in range(5)])
RGB = np.stack([GREY] * 3, axis=-1)
RGB[:, :8] = (180, 60, 40)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def enhance(source, out, scale=2, method=nearest):
    usbench.enhance(source, out, scale=scale, method=method, overwrite=True)


def save_animation(path, frames, duration=40, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=duration, **options)


def read_animation(path, mode):
    shown = ImageSequence.all_frames(Image.open(path))
    return np.stack([f.convert(mode) for f in shown]), [f.info["duration"] for f in shown]


def save_pages(path, frames):
    with tifffile.TiffWriter(path) as file:
        for frame in frames:
            file.write(frame)


LOOPS = {
    "a.png": lambda path: save_animation(path, GREY),
    "a.gif": lambda path: save_animation(path, GREY),
    "a.dcm": lambda path: write_dicom(path, GREY),
    "a.tif": lambda path: tifffile.imwrite(
        path, GREY, imagej=True, metadata={"axes": "TYX", "fps": 25}
    ),
    "b.tif": lambda path: tifffile.imwrite(
        path, GREY, imagej=True, truncate=True, metadata={"axes": "TYX", "finterval": 0.04}
    ),
    "a.avi": lambda path: write_video(
        path, np.stack([GREY] * 3, -1), "rawvideo", "bgr24", Fraction(25)
    ),
    "a.mov": lambda path: write_video(
        path, np.stack([GREY] * 3, -1), "qtrle", "rgb24", Fraction(25)
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_any_loop_keeps_its_frames_and_rate_in_any_format(name):
    LOOPS[name](name)
    for out in ("out.png", "out.gif"):
        enhance(name, out)
        frames, durations = read_animation(out, "L")
        assert np.array_equal(frames, doubled(GREY))
        assert durations == [40] * 5
    enhance(name, "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert np.array_equal(file.asarray().reshape(5, 48, 64, -1)[..., 0], doubled(GREY))
        assert file.imagej_metadata["finterval"] == 0.04
    for out in ("out.mp4", "out.mov", "out.avi"):
        enhance(name, out)
        frames, starts, rate = read_video(out)
        error = frames - doubled(GREY)[..., None].astype(float)
        assert abs(error.mean()) < 1
        assert error.std() < 3
        assert (rate, starts) == (25, pytest.approx([0, 0.04, 0.08, 0.12, 0.16]))


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.mp4", "h264", "yuv420p"),
        ("a.mov", "h264", "yuv444p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("b.avi", "mpeg4", "yuv420p"),
        ("c.avi", "h264", "yuv420p"),
    ],
)
@pytest.mark.parametrize("scale", [2, 1.53])
def test_video_keeps_its_colour_and_an_ntsc_rate(name, codec, layout, scale):
    write_video(name, RGB, codec, layout, Fraction(30_000, 1001))
    enhance(name, f"out-{name}", scale)
    frames, _, rate = read_video(f"out-{name}")
    assert frames.shape == (5, round(24 * scale), round(32 * scale), 3)
    assert rate == pytest.approx(30_000 / 1001, rel=1e-6)
    assert frames[:, :6].mean((0, 1, 2)) == pytest.approx((180, 60, 40), abs=5)


def test_ten_bit_video_stays_ten_bit_and_as_true_as_eight():
    errors = []
    for layout in ("yuv420p", "yuv420p10le"):
        write_video("a.mp4", RGB, layout=layout)
        enhance("a.mp4", "b.mp4", 1)
        errors.append(np.abs(read_video("b.mp4")[0] - read_video("a.mp4")[0].astype(int)).mean())
    assert open_images(Path("b.mp4")).dtype == np.uint16
    assert errors[1] == pytest.approx(errors[0], rel=0.2)


def test_a_sixteen_bit_stack_goes_into_an_animated_png_and_back():
    save_pages("a.tif", GREY * np.uint16(15))
    enhance("a.tif", "b.png")
    enhance("b.png", "c.tif", 1)
    assert np.array_equal(tifffile.imread("c.tif"), doubled(GREY * np.uint16(15)))


def test_an_mp4_cut_between_two_frames_is_refused():
    write_video("a.mp4", RGB, options={"movflags": "faststart"})
    with av.open("a.mp4") as container:
        last = max(packet.pos or 0 for packet in container.demux())
    Path("a.mp4").write_bytes(Path("a.mp4").read_bytes()[:last])
    with pytest.raises(usbench.UsbenchError, match="truncated"):
        enhance("a.mp4", "b.mp4")


def test_a_gif_cut_between_two_frames_is_refused():
    save_animation("a.gif", GREY)
    whole = Path("a.gif").read_bytes()
    Path("a.gif").write_bytes(whole[: whole.rindex(b"!\xf9\x04")])
    with pytest.raises(usbench.UsbenchError, match="truncated"):
        enhance("a.gif", "b.gif")


def test_uneven_timing_is_kept_where_the_format_can():
    save_animation("a.png", GREY, [30, 50, 20, 100, 60])
    enhance("a.png", "a.mp4", 1)
    assert read_video("a.mp4")[1] == pytest.approx([0, 0.03, 0.08, 0.1, 0.2])
    enhance("a.mp4", "a.gif", 1)
    assert read_animation("a.gif", "L")[1] == [30, 50, 20, 100, 60]


def test_rounding_to_a_gifs_hundredths_does_not_add_up():
    write_video("a.mp4", np.concatenate([RGB] * 6))
    enhance("a.mp4", "a.gif", 1)
    frames, durations = read_animation("a.gif", "RGB")
    assert (len(frames), sum(durations)) == (30, 1000)
    assert np.abs(frames - read_video("a.mp4")[0].astype(int)).mean() < 2


def test_an_avi_that_dropped_frames_is_not_taken_for_a_cut_one():
    write_video("a.avi", RGB, "mjpeg", "yuvj420p", ticks=[0, 1, 4, 5, 6])
    enhance("a.avi", "a.mp4")
    assert read_video("a.mp4")[1] == pytest.approx(np.array([0, 1, 4, 5, 6]) / 30)


def test_a_phones_turned_video_is_made_upright():
    write_video("a.mp4", RGB)
    data = bytearray(Path("a.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)  # 90° clockwise
    Path("turned.mp4").write_bytes(data)
    enhance("turned.mp4", "out.tif", 1)
    assert np.array_equal(tifffile.imread("out.tif"), np.rot90(read_video("a.mp4")[0], -1, (1, 2)))


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.int32, np.float32, np.float64])
def test_one_brightness_scale_serves_a_whole_stack(dtype):
    def model(input, *, shape, condition):
        seen.append((input.min(), input.max()))
        return nearest(input, shape=shape, condition=condition)

    seen, black = [], 0 if dtype == np.uint16 else -400
    frames = (np.array([[[0, 200]], [[200, 1000]], [[400, 600]]]).repeat(6, 2) + black).astype(
        dtype
    )
    save_pages("a.tif", frames)
    enhance("a.tif", "out.tif", method=model)
    assert np.array(seen) == pytest.approx(np.array([(0, 51), (51, 255), (102, 153)]))
    assert tifffile.imread("out.tif").dtype == dtype
    assert tifffile.imread("out.tif") == pytest.approx(doubled(frames), abs=1e-3)


@given(st.integers(256, 65_534))
def test_one_more_level_of_white_hardly_changes_what_a_model_sees(white):
    def model(input, *, shape, condition):
        seen.append(input[0, 1])
        return input

    seen = []
    for top in (white, white + 1, 1023, 1024):
        imagecodecs.imwrite("a.png", np.array([[0, 200, top]] * 5, np.uint16))
        enhance("a.png", "out.png", 1, model)
    assert seen[1::2] == pytest.approx(seen[::2], rel=0.005)


@pytest.mark.parametrize(
    ("source", "out", "cause"),
    [
        ("loop.png", "x.jpg", "cannot hold its 5 frames"),
        ("loop.png", "x.bmp", "cannot hold its 5 frames"),
        ("loop.png", "x.dcm", "must be a folder, or end in"),
        ("float.tif", "x.png", "cannot hold its float32 values"),
        ("deep.tif", "x.mp4", "cannot hold its 16 bits"),
        ("clear.png", "x.mp4", "cannot hold its transparency"),
        ("sizes.tif", "x.tif", "pages differ in size"),
        ("hyperstack.tif", "x.tif", "several loops"),
    ],
)
def test_what_would_lose_something_is_refused(source, out, cause):
    save_animation("loop.png", GREY)
    save_pages("deep.tif", np.uint16(GREY))
    tifffile.imwrite("float.tif", np.float32(GREY[0]))
    Image.fromarray(np.dstack(GREY[:4])).save("clear.png")
    save_pages("sizes.tif", [GREY[0], GREY[1, :9]])
    tifffile.imwrite("hyperstack.tif", np.stack([GREY] * 2), imagej=True)
    assert cause in cli("enhance", source, "--method", "lanczos", "--out", out, ok=False).stderr
    assert not [*Path().glob("x.*"), *Path().glob(".*")]


CUT = LOOPS | {
    "c.tif": lambda path: save_pages(path, GREY),
    "b.avi": lambda path: write_video(path, RGB, "mjpeg", "yuvj420p"),
    "a.mp4": lambda path: write_video(path, RGB),
    "b.mp4": lambda path: write_video(path, RGB, options={"movflags": "faststart"}),
    "a.jpg": lambda path: Image.fromarray(RGB[0]).save(path),
    "a.bmp": lambda path: Image.fromarray(RGB[0]).save(path),
}


@pytest.mark.parametrize("name", CUT)
def test_a_file_cut_anywhere_is_refused_or_gives_every_frame(name, capfd):
    CUT[name](name)
    whole, expected = Path(name).read_bytes(), list(open_images(Path(name)).frames())
    for length in range(0, len(whole), len(whole) // 40):
        Path(name).write_bytes(whole[:length])
        try:
            frames = list(open_images(Path(name)).frames())
        except ArrayError:
            continue
        assert np.array_equal(frames, expected), length
    assert capfd.readouterr().err == ""


def test_a_kill_leaves_no_output_and_a_rerun_clears_what_is_hidden():
    write_video("a.mp4", RGB)
    arguments = "enhance", "a.mp4", "--method", "lanczos", "--out", "out/a.mp4"
    killed_at_rename(1, *arguments)
    assert [path.name[0] for path in Path("out").iterdir()] == ["."]
    cli(*arguments)
    assert [path.name for path in Path("out").iterdir()] == ["a.mp4"]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_orientation_tag_is_followed(name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(GREY[0]).save(name, exif=exif)
    enhance(name, "out.png", 1)
    with Path(name).open("rb") as file:
        assert np.array_equal(Image.open("out.png"), ImageOps.exif_transpose(Image.open(file)))
    assert not Image.open("out.png").getexif()


@pytest.mark.parametrize("source", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize("out", ["b.png", "b.tif", "b.jpg"])
def test_the_profile_is_kept_and_the_printed_size_too(source, out):
    Image.fromarray(RGB[0]).save(source, dpi=(100, 200), icc_profile=PROFILE)
    enhance(source, out, 2.5)
    info = Image.open(out).info
    assert info["icc_profile"] == PROFILE
    assert tuple(map(float, info["dpi"])) == pytest.approx((250, 500), abs=0.1)


def test_imagejs_calibration_is_scaled():
    notes = {"axes": "TYX", "unit": "mm"}
    tifffile.imwrite("a.tif", GREY, imagej=True, resolution=(10, 10), metadata=notes)
    enhance("a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as file:
        assert file.imagej_metadata["unit"] == "inch"
        assert file.pages.first.resolution == pytest.approx((20 * 25.4,) * 2)


def opaque_bmp(path):
    """With the later header, in which the fourth byte is alpha."""
    pixels = np.dstack([RGB[0, ::-1, :, ::-1], np.full(GREY[0].shape, 255, np.uint8)]).tobytes()
    masks = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000).ljust(68, b"\0")
    info = struct.pack("<IiiHHII16x", 108, 32, 24, 1, 32, 3, len(pixels)) + masks
    Path(path).write_bytes(struct.pack("<2sI4xI", b"BM", 122 + len(pixels), 122) + info + pixels)
    assert Image.open(path).mode == "RGBA"


@pytest.mark.parametrize(
    ("name", "save", "expected"),
    [
        ("a.bmp", opaque_bmp, RGB[0]),
        ("a.tif", lambda p: Image.fromarray(RGB[0]).convert("CMYK").save(p), RGB[0]),
        ("a.tif", lambda p: tifffile.imwrite(p, ~GREY[0], photometric="miniswhite"), GREY[0]),
        (
            "a.tif",
            lambda p: tifffile.imwrite(p, np.uint16(GREY[0]) * 9, byteorder=">"),
            np.uint16(GREY[0]) * 9,
        ),
        ("a.tif", lambda p: Image.fromarray(GREY[0] > 80).save(p), (GREY[0] > 80) * 255),
        ("a.tif", lambda p: Image.fromarray(RGB[0]).quantize(method=0).save(p), RGB[0]),
        ("a.png", lambda p: Image.fromarray(RGB[0]).quantize(method=0).save(p), RGB[0]),
        ("a.png", lambda p: Image.fromarray(GREY[0] > 80).save(p), (GREY[0] > 80) * 255),
        ("a.gif", lambda p: Image.fromarray(RGB[0]).quantize(method=0).save(p), RGB[0]),
    ],
)
def test_images_come_back_in_their_own_format(name, save, expected):
    save(name)
    enhance(name, "out", 1)
    out = Image.open(Path("out", name))
    assert np.array_equal(out.convert("RGB") if out.mode == "P" else out, expected)


def test_a_real_clip(real_data):
    source = real_data / "scanner-files/Reg_Image_181739_trimmed_crop.mp4"
    enhance(source, "out.mp4", 1)
    (before, *timing), (after, *new_timing) = read_video(source), read_video("out.mp4")
    assert new_timing == [pytest.approx(part, rel=1e-5) for part in timing]
    assert np.abs(after.astype(np.int16) - before).mean() < 1.5
