"""Small DICOM and video files, made without usbench's own writers."""

import hashlib
from fractions import Fraction
from pathlib import Path

import av
import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

PATIENT = {"PatientName": "Zyxwv^Qqq", "PatientID": "ZYXWV-1", "PatientBirthDate": "19010203"}

_UNBIASED = 0x42002  # swscale's flags for exact rounding
_ENCODERS = {
    uid.JPEGBaseline8Bit: lambda frame, bits, kind: imagecodecs.jpeg8_encode(
        frame, 100, subsampling="444", outcolorspace="RGB" if kind == "RGB" else None
    ),
    uid.JPEGExtended12Bit: lambda frame, bits, kind: imagecodecs.jpeg8_encode(
        frame, 100, bitspersample=12
    ),
    uid.JPEGLosslessSV1: lambda frame, bits, kind: imagecodecs.jpeg8_encode(
        frame, lossless=True, predictor=1, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda frame, bits, kind: imagecodecs.jpegls_encode(frame),
    uid.JPEG2000Lossless: lambda frame, bits, kind: up_to_the_end_marker(
        imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True, mct=kind == "YBR_RCT")
    ),
}


def up_to_the_end_marker(stream):
    """An old imagecodecs returns its whole buffer."""
    return stream[: stream.index(b"\xff\xd9") + 2]


def nearest(input, *, shape, condition):
    return np.asarray(Image.fromarray(input).resize(shape[::-1], Image.Resampling.NEAREST))


def doubled(frames):
    """What `nearest` makes of frames × height × width at ×2."""
    return np.repeat(np.repeat(frames, 2, axis=1), 2, axis=2)


def dataset(**fields):
    made = Dataset()
    made.update(fields)
    return made


def write_dicom(
    path, frames, kind="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, bits=None, **fields
):
    """`frames` are as stored, except that a lossy JPEG's or a JPEG 2000's are RGB."""
    bits, many = bits or 8 * frames.itemsize, len(frames) > 1
    blank = ["PatientSex", "StudyDate", "StudyTime", "ReferringPhysicianName", "StudyID"]
    blank += ["AccessionNumber", "Manufacturer", "PatientOrientation", "Laterality"]
    header = dataset(
        **PATIENT,
        **dict.fromkeys(blank, ""),
        SOPClassUID=uid.UltrasoundMultiFrameImageStorage if many else uid.UltrasoundImageStorage,
        SOPInstanceUID=f"1.2.3.4.{int(hashlib.sha256(str(path).encode()).hexdigest()[:8], 16)}",
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.3.4",
        SeriesNumber=1,
        InstanceNumber=1,
        Modality="US",
        ImageType=["ORIGINAL", "PRIMARY", "ABDOMINAL", "0001"],
        Rows=frames.shape[1],
        Columns=frames.shape[2],
        SamplesPerPixel=3 if frames.ndim == 4 else 1,
        PhotometricInterpretation=kind,
        BitsAllocated=8 * frames.itemsize,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=int(frames.dtype.kind == "i"),
    )
    if many:
        header.update({"NumberOfFrames": len(frames), "FrameTime": 40})
        header.FrameIncrementPointer = "FrameTime"
    if frames.ndim == 4:
        header.PlanarConfiguration = 0
    header.update(fields)
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = syntax
    if syntax == uid.RLELossless:
        header.compress(syntax, frames if many else frames[0], generate_instance_uid=False)
    elif syntax in _ENCODERS:
        header.PixelData = encapsulate([bytes(_ENCODERS[syntax](f, bits, kind)) for f in frames])
        header["PixelData"].is_undefined_length = True
    elif "PixelData" not in header:
        header.PixelData = frames.tobytes()
    header["PixelData"].VR = "OB" if syntax.is_encapsulated or frames.itemsize == 1 else "OW"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return header


def write_video(path, frames, codec="h264", layout="yuv420p", rate=Fraction(30), **more):
    """`frames` are RGB. `more` may have each frame's start in `ticks`, `options` and `crf`."""
    with av.open(str(path), "w", options=more.get("options")) as container:
        quality = {"crf": more.get("crf", "4"), "preset": "veryfast"} if codec == "h264" else {}
        stream = container.add_stream(codec, rate, quality)
        context = stream.codec_context
        context.height, context.width = frames.shape[1:3]
        context.pix_fmt, context.bit_rate = layout, 0 if codec == "h264" else 10**7
        for tick, pixels in zip(more.get("ticks", range(len(frames))), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = tick, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def read_video(path):
    """Its RGB frames, the second at which each starts, and its mean rate."""
    with av.open(str(path)) as container:
        frames, rate = list(container.decode(video=0)), container.streams.video[0].average_rate
        pixels = np.stack(
            [frame.to_ndarray(format="rgb24", interpolation=_UNBIASED) for frame in frames]
        )
        return pixels, [frame.time - frames[0].time for frame in frames], float(rate)
