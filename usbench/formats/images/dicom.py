"""Reading DICOM. No field's value may reach a message, since any might name the patient."""

import hashlib
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.filereader import read_partial
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder

from usbench.formats.arrays import DAMAGED, ArrayError
from usbench.formats.images.frames import Images, check_size, seconds

_PLACEHOLDER = re.compile(r"(anon(ym[a-z]*)?|unknown|removed|none|n/?a|[0x]+)(\Wpatient)?", re.I)
"""What an anonymiser writes for every patient alike."""
_PIXEL_DATA = 0x7FE00010
_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_COMPRESSED = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, uid.RLELossless)
_COMPRESSED += (*uid.JPEG2000TransferSyntaxes,)
_UNCOMPRESSED = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
_GREY = ("MONOCHROME1", "MONOCHROME2")
_COLOUR = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")
_YCBCR_MARKER = re.compile(rb"JFIF|Adobe.{6}\x01", re.DOTALL)
_YBR_TO_RGB = (1, 0, 1.402, -179.456, 1, -0.344136, -0.714136, 135.459, 1, 1.772, 0, -226.816)


@contextmanager
def discreetly() -> Iterator[None]:
    """Keep pydicom's warnings and errors, which quote the values of fields, from being shown."""
    logger = pydicom.config.logger
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ArrayError, MemoryError, PermissionError:
        raise
    except Exception:
        raise ArrayError(DAMAGED) from None
    finally:
        logger.disabled = was_disabled


def is_image(path: Path) -> bool:
    """False for a directory, a report and the like. A damaged file may have been an image."""
    try:
        with discreetly():
            kind = pydicom.filereader.read_file_meta_info(path).MediaStorageSOPClassUID.keyword
    except ArrayError, PermissionError:
        return True
    return not kind or "Image" in kind or "Volume" in kind


def read_dicom(path: Path) -> Images:
    with discreetly():
        header, start = _read_header(path)
        shape, count = (header.Rows, header.Columns), int(header.get("NumberOfFrames") or 1)
        check_size(shape, count)
        convert, channels, dtype = _conversion(header)
        described = {
            "durations": _durations(header, count),
            "profile": header.get("ICCProfile"),
            "patient": _patient(header),
        }

    def decode() -> Iterator[NDArray]:
        frames = map(convert, _stored_frames(path, header, start, count))
        for _ in range(count):
            with discreetly():
                frame = next(frames)
            yield frame

    return Images(shape, channels, dtype, count, decode, dicom=header, **described)


def mirrored(frame: NDArray, header: Dataset) -> NDArray:
    """MONOCHROME1, in which larger is darker, as MONOCHROME2; or the other way."""
    return ~frame if header.PixelRepresentation else frame ^ (2**header.BitsStored - 1)


def _read_header(path: Path) -> tuple[Dataset, int]:
    """Also gives the place in the file where the element of pixels starts."""
    with path.open("rb") as file:
        pydicom.filereader.read_preamble(file, force=True)
        meta = pydicom.filereader.read_dataset(
            file, False, True, stop_when=lambda t, *_: t >> 16 != 2
        )
        syntax = meta.get("TransferSyntaxUID")
        if syntax and syntax not in (*_COMPRESSED, *_UNCOMPRESSED):
            name = syntax.name if syntax.keyword else "a private one"
            raise ArrayError("its encoding cannot be read; export it uncompressed or as JPEG", name)
        file.seek(0)
        header = read_partial(file, lambda tag, *_: tag >= _PIXEL_DATA, force=True)
        if "Rows" not in header and not is_image(path):
            raise ArrayError("it is a DICOM file with no image, such as a report or a directory")
        implicit, little = header.original_encoding
        if not syntax:
            header.file_meta.TransferSyntaxUID = _UNCOMPRESSED[
                0 if implicit else 1 if little else 2
            ]
        return header, file.tell()


def _stored_frames(path: Path, header: Dataset, start: int, count: int) -> Iterator[NDArray]:
    syntax = header.file_meta.TransferSyntaxUID
    with path.open("rb") as file:
        file.seek(start + 4)
        # Some files say that they name each element's type, and then do not.
        named = file.read(4)
        file.seek(start + (12 if named in (b"OB\0\0", b"OW\0\0", b"UN\0\0") else 8))
        representation = "OB" if named == b"OB\0\0" else "OW"
        if syntax in _UNCOMPRESSED:
            options = as_pixel_options(header, transfer_syntax_uid=syntax, pixel_vr=representation)
            options |= {"raw": True, "pixel_keyword": "PixelData"}
            # Not iter_array, which fails at the second frame of YBR_FULL_422.
            for index in range(count):
                yield get_decoder(syntax).as_array(file, index=index, **options)[0]
        else:
            # pydicom's own decoder of lossless JPEG is under the GPL.
            for data in generate_frames(file, number_of_frames=count):
                yield _significant_bits(_decompress(data, header), header)


def _decompress(data: bytes, header: Dataset) -> NDArray:
    syntax, samples = header.file_meta.TransferSyntaxUID, header.SamplesPerPixel
    dtype = np.dtype(f"<u{header.BitsAllocated // 8}")
    shape = (header.Rows, header.Columns, samples)
    if syntax == uid.RLELossless:
        planes = np.frombuffer(imagecodecs.dicomrle_decode(data, dtype), dtype)
        return planes.reshape(samples, -1)[:, : shape[0] * shape[1]].T.reshape(shape)
    # Each of these ends with the same marker, and the decoders fill in for a stream that is cut.
    if b"\xff\xd9" not in data[-16:]:
        raise EOFError
    if syntax in uid.JPEG2000TransferSyntaxes:
        return imagecodecs.jpeg2k_decode(data)
    if syntax in uid.JPEGLSTransferSyntaxes:
        return imagecodecs.jpegls_decode(data)
    if samples == 1:
        return imagecodecs.jpeg8_decode(data)
    if syntax not in _LOSSY_JPEG:
        return imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB")
    # A stream's own markers outrank the header. With none, libjpeg would assume YCbCr.
    stored = "RGB" if header.PhotometricInterpretation == "RGB" else None
    if _YCBCR_MARKER.search(data[:64]):
        stored = None
    return imagecodecs.jpeg8_decode(data, colorspace=stored, outcolorspace="RGB")


def _significant_bits(frame: NDArray, header: Dataset) -> NDArray:
    """With its sign, and without the spare bits, in which old files keep overlays."""
    frame = frame.astype(_stored_type(header), copy=False)
    spare = header.BitsAllocated - header.BitsStored
    return frame << spare >> spare if spare else frame


def _stored_type(header: Dataset) -> np.dtype:
    return np.dtype(f"{'i' if header.PixelRepresentation else 'u'}{header.BitsAllocated // 8}")


def _conversion(header: Dataset) -> tuple[Callable[[NDArray], NDArray], int, np.dtype]:
    """What makes a stored frame grey or RGB, and the result's channels and type."""
    kind, syntax = header.PhotometricInterpretation, header.file_meta.TransferSyntaxUID
    if header.BitsAllocated not in (8, 16, 32):
        raise ArrayError("a DICOM image must have 8, 16 or 32 bits")
    dtype = _stored_type(header)
    if kind == "PALETTE COLOR" and header.BitsAllocated <= 16:
        palette = apply_color_lut(np.arange(2**header.BitsAllocated, dtype=dtype), header)[:, :3]
        palette = (palette >> (8 if palette.max() > 255 else 0)).astype(np.uint8)
        return lambda frame: palette.take(frame.reshape(frame.shape[:2]), axis=0), 3, palette.dtype
    if kind == "MONOCHROME1":
        return lambda frame: mirrored(frame, header), 1, dtype
    if kind not in (*_GREY, *_COLOUR):
        raise ArrayError("a DICOM image must be grey, RGB, full-range YBR or palette colour")
    if kind.startswith("YBR_FULL") and syntax not in _LOSSY_JPEG:
        return _rgb_from_ybr, 3, dtype
    return lambda frame: frame, 1 if kind in _GREY else 3, dtype


def _rgb_from_ybr(frame: NDArray) -> NDArray:
    return np.asarray(Image.fromarray(frame).convert("RGB", _YBR_TO_RGB))


def _durations(header: Dataset, count: int) -> list[Fraction] | None:
    # The vector holds the time since the frame before, so its first is 0.
    steps = np.atleast_1d(header.get("FrameTimeVector") or [])[1:]
    if count > 1 and len(steps) == count - 1 and steps.min() > 0:
        return [seconds(step, 1000) for step in (*steps, steps[-1])]
    if (header.get("FrameTime") or 0) > 0:
        return [seconds(header.FrameTime, 1000)] * count
    rate = header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or 0
    return [Fraction(1, int(rate))] * count if rate >= 1 else None


def _patient(header: Dataset) -> str | None:
    """Anonymisers often blank the ID or the name, but keep a study's files together."""
    for keyword in ("PatientID", "PatientName", "StudyInstanceUID"):
        value = str(header.get(keyword) or "").strip("^ ")
        if value and not _PLACEHOLDER.fullmatch(value):
            return hashlib.sha256(f"{keyword} {value}".encode()).hexdigest()[:32]
    return None
