"""Writing a derived DICOM image, on which every distance measures as it did on its source."""

import copy
import io
import struct
from collections.abc import Iterable
from datetime import datetime
from typing import BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.dataelem import DataElement
from pydicom.encaps import itemize_fragment
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

from usbench.formats.images.dicom import discreetly, mirrored
from usbench.formats.images.frames import Images
from usbench.ultrasound.geometry import Shape

_LARGEST_UNCOMPRESSED = 2**32 - 2
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
_POINTS = {
    "X": ["DopplerSampleVolumeXPosition", "TMLinePositionX0", "TMLinePositionX1"],
    "Y": ["DopplerSampleVolumeYPosition", "TMLinePositionY0", "TMLinePositionY1"],
}
_NO_LONGER_TRUE: list[tuple[str | int, str | int]] = [
    ("InstanceCreatorUID", "InstanceCreatorUID"),
    ("DerivationCodeSequence", "DerivationCodeSequence"),
    ("ShutterShape", "ShutterPresentationColorCIELabValue"),
    ("PixelComponentOrganization", "TableOfParameterValues"),
    ("ActiveImageAreaOverlayGroup", "ActiveImageAreaOverlayGroup"),
    ("SmallestImagePixelValue", "PixelPaddingRangeLimit"),
    ("RedPaletteColorLookupTableDescriptor", "SegmentedAlphaPaletteColorLookupTableData"),
    ("IconImageSequence", "IconImageSequence"),
    ("MACParametersSequence", "MACParametersSequence"),
    (0x50000000, 0x50FFFFFF),  # curves
    (0x60000000, 0x60FFFFFF),  # overlays
    ("ExtendedOffsetTable", "EncapsulatedPixelDataValueTotalLength"),
]
"""Ranges of tags."""
_DROPPED = [range(Tag(first), Tag(last) + 1) for first, last in _NO_LONGER_TRUE]


def derived_header(source: Dataset, shape: Shape, how: str) -> Dataset:
    """The header of `source` for frames of `shape`. `how` says how they were made."""
    with discreetly():
        header = Dataset()
        for element in source:
            header.add(copy.deepcopy(element))
        scales = shape[0] / source.Rows, shape[1] / source.Columns
        header.walk(_drop_if_untrue)
        _move_origin(header, scales)
        header.walk(lambda _, element: _scale_spacing(element, scales))
        for region in header.get("SequenceOfUltrasoundRegions") or ():
            _scale_region(region, "Y", scales[0])
            _scale_region(region, "X", scales[1])
        header.Rows, header.Columns = shape
        _describe_pixels(header, source)
        _mark_derived(header, source, how)
    return header


def _drop_if_untrue(dataset: Dataset, element: DataElement) -> None:
    """Private fields go too: they hold makers' own copies of the geometry, graphics and pixels."""
    tag = element.tag
    is_length = tag.element == 0
    if tag.is_private or is_length or any(int(tag) in tags for tags in _DROPPED):
        del dataset[tag]


def _scale_spacing(element: DataElement, scales: tuple[float, float]) -> None:
    if element.keyword in _SPACINGS and element.VM == 2:
        element.value = _decimals(np.divide(element.value, scales))


def _move_origin(header: Dataset, scales: tuple[float, float]) -> None:
    """It is the centre of the first pixel, which comes nearer to the image's corner."""
    if all(map(header.get, ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"))):
        down_and_across = np.reshape(header.ImageOrientationPatient, (2, 3))[::-1]
        shift = (np.reciprocal(scales) - 1) / 2 * header.PixelSpacing @ down_and_across
        header.ImagePositionPatient = _decimals(shift + header.ImagePositionPatient)


def _decimals(values: NDArray) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]


def _scale_region(region: Dataset, axis: str, scale: float) -> None:
    first, last = f"RegionLocationMin{axis}0", f"RegionLocationMax{axis}1"
    reference, value = f"ReferencePixel{axis}0", f"ReferencePixelPhysicalValue{axis}"
    corner, delta = region.get(first) or 0, (region.get(f"PhysicalDelta{axis}") or 0) / scale
    setattr(region, f"PhysicalDelta{axis}", delta)
    if region.get(first) is not None and region.get(last) is not None:
        region[first].value = round(corner * scale)
        region[last].value = round((region[last].value + 1) * scale) - 1
    if region.get(reference) is not None:
        # It counts from the region's corner, and its centre may now fall between two pixels.
        exact = (corner + region[reference].value + 0.5) * scale - 0.5 - round(corner * scale)
        region[reference].value = round(exact)
        setattr(region, value, (region.get(value) or 0) + (round(exact) - exact) * delta)
    for keyword in _POINTS[axis]:  # these count from the reference pixel
        for name in (keyword, f"{keyword}Retired"):
            if region.get(name) is not None:
                region[name].value = round(region[name].value * scale)


def _describe_pixels(header: Dataset, source: Dataset) -> None:
    if source.PhotometricInterpretation == "PALETTE COLOR":
        header.BitsAllocated, header.BitsStored, header.HighBit = 8, 8, 7
    if not source.PhotometricInterpretation.startswith("MONOCHROME"):
        header.PhotometricInterpretation = "RGB"
        header.SamplesPerPixel, header.PlanarConfiguration = 3, 0
    if source.file_meta.TransferSyntaxUID in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        header.LossyImageCompression = "01"  # once lossy, always lossy


def _mark_derived(header: Dataset, source: Dataset, how: str) -> None:
    kinds = np.atleast_1d(source.get("ImageType") or []).tolist()
    header.ImageType = ["DERIVED", "SECONDARY", *kinds[2:]]
    header.DerivationDescription = f"{how}. For research, not for diagnosis."[:1024]
    header.SOPClassUID = source.get("SOPClassUID") or source.file_meta.MediaStorageSOPClassUID
    header.SOPInstanceUID = uid.generate_uid(None)
    # The files of a series that are enhanced alike make one new series.
    series = source.get("SeriesInstanceUID") or header.SOPInstanceUID
    header.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[series, how])
    now = datetime.now()
    header.InstanceCreationDate, header.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    if source.get("SOPInstanceUID"):
        reference = Dataset()
        reference.ReferencedSOPClassUID = header.SOPClassUID
        reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
        header.SourceImageSequence = [reference]


def write_dicom(file: BinaryIO, images: Images, frames: Iterable[NDArray]) -> None:
    """Uncompressed, which everything reads, or run-length coded past the 4 GB which that allows."""
    header = images.dicom
    size = images.count * header.Rows * header.Columns * images.channels * images.dtype.itemsize
    coded = size > _LARGEST_UNCOMPRESSED
    with discreetly():
        header.file_meta = FileMetaDataset()
        header.file_meta.TransferSyntaxUID = (
            uid.RLELossless if coded else uid.ExplicitVRLittleEndian
        )
        dcmwrite(encoded := io.BytesIO(), header, enforce_file_format=True)
    file.write(encoded.getvalue())
    kind = b"OB" if coded or images.dtype.itemsize == 1 else b"OW"
    file.write(struct.pack("<HH2sxxI", 0x7FE0, 0x10, kind, 2**32 - 1 if coded else size + size % 2))
    if coded:
        file.write(itemize_fragment(b""))  # a table of the frames' places is optional
    for frame in frames:
        if header.PhotometricInterpretation == "MONOCHROME1":
            frame = mirrored(frame, header)
        stored = np.ascontiguousarray(frame, frame.dtype.newbyteorder("<"))
        file.write(itemize_fragment(_run_length_coded(stored)) if coded else stored.data)
    file.write(struct.pack("<HHI", 0xFFFE, 0xE0DD, 0) if coded else bytes(size % 2))


def _run_length_coded(frame: NDArray) -> bytes:
    """A segment for each byte of each channel. pydicom's encoder, in Python, is far too slow."""
    planes = frame[..., None].view(np.uint8)[..., ::-1].reshape(*frame.shape[:2], -1)
    rows = (np.ascontiguousarray(plane) for plane in planes.transpose(2, 0, 1))
    segments = [bytes(imagecodecs.packbits_encode(plane, axis=-1)) for plane in rows]
    segments = [segment + bytes(len(segment) % 2) for segment in segments]
    starts = np.cumsum([64, *map(len, segments[:-1])]).tolist()
    table = struct.pack("<16I", len(segments), *starts, *[0] * (15 - len(segments)))
    return b"".join([table, *segments])
