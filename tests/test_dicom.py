import logging
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.pixels import convert_color_space

import usbench
from scanner_files import PATIENT, dataset, doubled, nearest, read_video, write_dicom
from support import cli, contents, speckle
from usbench.formats.images import dicom_writing
from usbench.formats.opening import open_images

GREY = np.stack([speckle(seed, (25, 33)) for seed in range(3)])
DEEP = GREY.astype(np.uint16) * 16
SIGNED = GREY.astype(np.int16) - 99
COLOUR = np.stack([GREY, GREY // 2 + 20, 255 - GREY], axis=-1)
LOSSLESS = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.RLELossless]
LOSSLESS += [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless]
PALETTE = np.random.default_rng(0).integers(256, size=(256, 3), dtype=np.uint16)
PALETTE_FIELDS = {
    f"{colour}PaletteColorLookupTable{part}": value
    for colour, table in zip(("Red", "Green", "Blue"), PALETTE.T, strict=True)
    for part, value in {"Descriptor": [256, 0, 16], "Data": (table * 257).tobytes()}.items()
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def frames_of(path):
    return np.stack(list(open_images(Path(path)).frames())).squeeze()


def enhanced(path="in.dcm", scale=2):
    usbench.enhance(path, "out.dcm", scale=scale, method=nearest, overwrite=True)
    return pydicom.dcmread("out.dcm")


def region(**fields):
    units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    kind = {"RegionSpatialFormat": 1, "RegionDataType": 1, "RegionFlags": 2}
    bounds = {"RegionLocationMinX0": 3, "RegionLocationMaxX1": 32}
    bounds |= {"RegionLocationMinY0": 5, "RegionLocationMaxY1": 24}
    deltas = {"PhysicalDeltaX": 0.02, "PhysicalDeltaY": 0.03}
    return dataset(**units | kind | bounds | deltas | fields)


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize(
    ("stored", "kind", "bits"),
    [
        (GREY, "MONOCHROME2", 8),
        (GREY[:1], "MONOCHROME1", 8),
        (DEEP, "MONOCHROME1", 12),
        (COLOUR, "RGB", 8),
    ],
)
def test_every_stored_value_comes_through(syntax, stored, kind, bits):
    write_dicom("in.dcm", stored, kind, syntax, bits)
    shown = 2**bits - 1 - stored if kind == "MONOCHROME1" else stored
    assert np.array_equal(frames_of("in.dcm"), shown.squeeze())
    out = enhanced(scale=1 if kind == "RGB" else 2)
    assert out.PhotometricInterpretation == kind
    assert np.array_equal(out.pixel_array, stored if kind == "RGB" else doubled(stored).squeeze())


YBR = convert_color_space(COLOUR, "RGB", "YBR_FULL")
PLANES = {"PlanarConfiguration": 1, "PixelData": COLOUR.transpose(0, 3, 1, 2).tobytes()}


@pytest.mark.parametrize(
    ("stored", "kind", "syntax", "fields", "shown", "error"),
    [
        (YBR, "YBR_FULL", uid.ExplicitVRLittleEndian, {}, COLOUR, 1),
        (YBR, "YBR_FULL", uid.RLELossless, {}, COLOUR, 1),
        (YBR, "YBR_FULL", uid.JPEGLosslessSV1, {}, COLOUR, 1),
        (COLOUR, "YBR_FULL_422", uid.JPEGBaseline8Bit, {}, COLOUR, 4),
        (COLOUR, "RGB", uid.JPEGBaseline8Bit, {}, COLOUR, 2),
        (COLOUR, "YBR_RCT", uid.JPEG2000Lossless, {}, COLOUR, 0),
        (COLOUR, "RGB", uid.ExplicitVRLittleEndian, PLANES, COLOUR, 0),
        (GREY, "MONOCHROME2", uid.JPEGBaseline8Bit, {}, GREY, 2),
        (DEEP, "MONOCHROME2", uid.JPEGExtended12Bit, {"bits": 12}, DEEP, 2),
        (GREY, "PALETTE COLOR", uid.ImplicitVRLittleEndian, PALETTE_FIELDS, PALETTE[GREY], 0),
        (GREY, "PALETTE COLOR", uid.RLELossless, PALETTE_FIELDS, PALETTE[GREY], 0),
        (SIGNED, "MONOCHROME2", uid.RLELossless, {}, SIGNED, 0),
    ],
)
def test_colour_and_lossy_encodings(stored, kind, syntax, fields, shown, error):
    write_dicom("in.dcm", stored, kind, syntax, **fields)
    out = enhanced(scale=1)
    assert np.abs(out.pixel_array.astype(int) - shown).max() <= error
    assert out.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
    assert (out.get("LossyImageCompression") == "01") == (error > 1)


def test_uncompressed_ybr_with_half_its_colour_samples():
    pairs = np.random.default_rng(0).integers(100, 150, (2, 8, 5, 4), np.uint8)
    ybr = np.stack([pairs[..., [0, 2, 3]], pairs[..., [1, 2, 3]]], axis=3).reshape(2, 8, 10, 3)
    write_dicom("in.dcm", ybr, "YBR_FULL_422", PixelData=pairs.tobytes())
    expected = convert_color_space(ybr, "YBR_FULL", "RGB")
    assert np.abs(frames_of("in.dcm").astype(int) - expected).max() <= 1


@pytest.mark.parametrize("scale", [2, 2.5])
def test_a_distance_measures_the_same(scale):
    """Two soft spots 12 pixels across and 9 down from each other, found by their centroids."""
    y, x = np.mgrid[:25, :33]
    spots = sum(np.exp(-((y - b) ** 2 + (x - a) ** 2) / 4) for a, b in ((10, 8), (22, 17)))
    reference = {"ReferencePixelX0": 7, "ReferencePixelY0": 3}
    write_dicom(
        "in.dcm",
        (250 * spots).round().astype(np.uint8)[None],
        SequenceOfUltrasoundRegions=[region(**reference)],
        PixelSpacing=[0.3, 0.2],
    )
    usbench.enhance("in.dcm", "out.dcm", scale=scale, method="lanczos")
    out = pydicom.dcmread("out.dcm")
    (area,), pixels = out.SequenceOfUltrasoundRegions, out.pixel_array.astype(float)
    y, x = np.indices(pixels.shape)
    left = x < out.Columns / 2
    first, second = (
        np.array([np.average(axis, weights=pixels * half) for axis in (y, x)])
        for half in (left, ~left)
    )
    millimetres = 10 * np.array([area.PhysicalDeltaY, area.PhysicalDeltaX])
    assert np.hypot(*(second - first) * millimetres) == pytest.approx(np.hypot(2.7, 2.4), abs=0.005)
    assert list(out.PixelSpacing) == pytest.approx(millimetres)
    # The first spot is on the reference pixel, which is at 0 cm.
    origin = np.array([area.RegionLocationMinY0, area.RegionLocationMinX0])
    origin += area.ReferencePixelY0, area.ReferencePixelX0
    offset = 10 * np.array([area.ReferencePixelPhysicalValueY, area.ReferencePixelPhysicalValueX])
    assert offset + (first - origin) * millimetres == pytest.approx(0, abs=0.005)


@given(st.floats(1, 4), st.integers(0, 15), st.integers(16, 32))
def test_a_region_stays_on_its_pixels_and_within_the_image(scale, first, last):
    bounds = {"RegionLocationMinX0": first, "RegionLocationMaxX1": last}
    pixels = np.zeros((1, 25, 33), np.uint8)
    pixels[..., first : last + 1] = 255
    write_dicom("in.dcm", pixels, SequenceOfUltrasoundRegions=[region(**bounds)])
    out = enhanced(scale=scale)
    (area,), lit = out.SequenceOfUltrasoundRegions, np.flatnonzero(out.pixel_array[0])
    assert (area.RegionLocationMinX0, area.RegionLocationMaxX1) == pytest.approx(
        lit[[0, -1]], abs=1
    )
    assert area.RegionLocationMaxX1 < out.Columns
    assert area.RegionLocationMaxY1 == out.Rows - 1


def test_the_output_is_a_derived_image_without_what_is_no_longer_true():
    icon = dataset(Rows=1, Columns=1)
    timing = {"FrameTimeVector": [0, 30, 50], "FrameIncrementPointer": "FrameTimeVector"}
    source = write_dicom("in/a.dcm", GREY, IconImageSequence=[icon], **timing)
    source.add_new(0x60000010, "US", 25)
    source.add_new("LargestImagePixelValue", "US", 255)
    source.private_block(0x0019, "A maker", create=True).add_new(1, "FD", 0.02)
    source.save_as("in/a.dcm", enforce_file_format=True)
    write_dicom("in/b.dcm", GREY)
    a, b = map(pydicom.dcmread, usbench.enhance("in", "out", method=nearest))
    assert a.ImageType == ["DERIVED", "SECONDARY", "ABDOMINAL", "0001"]
    assert len({source.SOPInstanceUID, a.SOPInstanceUID, b.SOPInstanceUID}) == 3
    assert a.file_meta.MediaStorageSOPInstanceUID == a.SOPInstanceUID
    assert source.SeriesInstanceUID != a.SeriesInstanceUID == b.SeriesInstanceUID
    assert a.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert (a.FrameTimeVector, b.FrameTime, a.StudyInstanceUID) == ([0, 30, 50], 40, "1.2.3")
    assert {keyword: a.get(keyword) for keyword in PATIENT} == PATIENT
    gone = {element.name for element in source if element.tag not in a}
    assert gone == {"Icon Image Sequence", "Overlay Rows", "Largest Image Pixel Value"} | {
        "Private Creator",
        "Private tag data",
    }
    usbench.enhance("in/a.dcm", "a.mp4", method=nearest)
    assert read_video("a.mp4")[1] == pytest.approx([0, 0.03, 0.08])


@pytest.mark.parametrize(("stored", "kind"), [(COLOUR, "RGB"), (DEEP, "MONOCHROME2")])
def test_a_loop_too_large_to_store_plainly_is_run_length_coded(stored, kind, monkeypatch):
    monkeypatch.setattr(dicom_writing, "_LARGEST_UNCOMPRESSED", 1000)
    write_dicom("in.dcm", stored, kind)
    out = enhanced(scale=1)
    assert out.file_meta.TransferSyntaxUID == uid.RLELossless
    assert np.array_equal(out.pixel_array, stored)


def test_a_disc_is_read_whatever_its_files_are_called():
    for name in ("IM0001", "1.2.840.99", "b.DCM"):
        write_dicom(f"disc/{name}", GREY)
    bare = write_dicom("disc/old", GREY, syntax=uid.ImplicitVRLittleEndian)
    bare.preamble, bare.file_meta = None, pydicom.FileMetaDataset()
    bare.save_as("disc/old", implicit_vr=True)
    for name, kind in {
        "DICOMDIR": uid.MediaStorageDirectoryStorage,
        "SR1": uid.EnhancedSRStorage,
    }.items():
        other = dataset(SOPClassUID=kind, SOPInstanceUID="1.2")
        other.save_as(f"disc/{name}", implicit_vr=True, enforce_file_format=True)
    said = cli("enhance", "disc", "--method", "lanczos", "--out", "out").stderr
    assert "DICOM files with no image (2)" in said
    for name in ("IM0001", "1.2.840.99", "b.DCM", "old"):
        assert pydicom.dcmread(f"out/{name}").pixel_array.shape == (3, 50, 66)
    assert (
        "no image"
        in cli("enhance", "disc/SR1", "--out", "x", "--method", "lanczos", ok=False).stderr
    )


def test_patient_fields_reach_no_other_format_log_or_message(caplog, recwarn):
    write_dicom("in/a.dcm", GREY)
    whole = Path("in/a.dcm").read_bytes()
    # pydicom quotes values that are not valid, in warnings and in errors.
    Path("in/odd.dcm").write_bytes(whole.replace(b"UI\x06\x001.2.3\0", b"UI\x06\x00Zyxwv\0"))
    Path("in/bad.dcm").write_bytes(whole.replace(b"IS\x02\x003 ", b"IS\x06\x00Zyxwv "))
    with caplog.at_level(logging.DEBUG):
        said = cli("enhance", "in", "--method", "lanczos", "--out", "out", "--picture", ok=False)
        for suffix in (".png", ".tif", ".gif", ".mp4", ".avi"):
            usbench.enhance("in/a.dcm", f"out/a{suffix}", method=nearest)
    assert "1 of 3 files" in said.stderr
    others = [content for path, content in contents(Path("out")).items() if path.suffix != ".dcm"]
    texts = [said.output, caplog.text, repr(open_images(Path("in/a.dcm")))]
    texts += [str(warning.message) for warning in recwarn]
    assert not re.search(b"(?i)zyxwv|19010203", b"".join([*others, *map(str.encode, texts)]))


@pytest.mark.parametrize("syntax", [*LOSSLESS, uid.JPEGBaseline8Bit], ids=lambda s: s.keyword)
@pytest.mark.parametrize("share", [0.05, 0.5, 0.97])
def test_a_cut_file_is_named_and_leaves_nothing(syntax, share):
    write_dicom("in.dcm", GREY, syntax=syntax)
    whole = Path("in.dcm").read_bytes()
    Path("in.dcm").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(usbench.UsbenchError, match=r"in\.dcm: truncated"):
        enhanced()
    assert [path.name for path in Path().iterdir()] == ["in.dcm"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"Rows": 60_000, "Columns": 60_000}, "64,000,000 pixels"),
        ({"NumberOfFrames": 10**9}, "100,000 frames"),
    ],
)
def test_an_oversized_file_is_refused_from_its_header(fields, cause):
    write_dicom("in.dcm", GREY, **fields)
    with pytest.raises(usbench.UsbenchError, match=cause):
        enhanced()


def errors_in(path):
    checked = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
    assert "USImage" in checked or "USMultiFrameImage" in checked
    return {re.sub(r"\d+", "N", line) for line in checked.splitlines() if line.startswith("Error")}


def assert_sound(source, out):
    """By dicom3tools' checks, and by DCMTK's rendering of the last frame."""
    assert errors_in(out) <= errors_in(source)
    last = str(pydicom.dcmread(out).get("NumberOfFrames", 1))
    subprocess.run(["dcm2pnm", "--frame", last, out, "seen.pnm"], check=True)
    *_, frame = open_images(Path(out)).frames()
    assert np.array_equal(np.atleast_3d(Image.open("seen.pnm")), frame)


@needs("dciodvfy")
@needs("dcm2pnm")
@pytest.mark.parametrize("largest", [1000, 2**32 - 2])
@pytest.mark.parametrize(
    ("stored", "kind", "syntax", "fields"),
    [
        (GREY[:1], "MONOCHROME2", uid.JPEGLosslessSV1, {}),
        (COLOUR, "YBR_FULL_422", uid.JPEGBaseline8Bit, {}),
        (GREY, "PALETTE COLOR", uid.RLELossless, PALETTE_FIELDS),
    ],
)
def test_other_toolkits_take_the_output(stored, kind, syntax, fields, largest, monkeypatch):
    monkeypatch.setattr(dicom_writing, "_LARGEST_UNCOMPRESSED", largest)
    write_dicom("in.dcm", stored, kind, syntax, SequenceOfUltrasoundRegions=[region()], **fields)
    enhanced(scale=2.5)
    assert_sound("in.dcm", "out.dcm")


@needs("dciodvfy")
@needs("dcm2pnm")
def test_scanners_own_files(real_data):
    sources = sorted((real_data / "scanner-files").glob("*.dcm"))
    assert len(sources) == 3
    for source in sources:
        enhanced(source, 2.5)
        assert_sound(source, "out.dcm")
