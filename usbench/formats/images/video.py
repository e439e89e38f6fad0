"""MP4, MOV and AVI."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.formats.images.appearance import upright
from usbench.formats.images.frames import Images, check_size, ticks

_ORIENTATIONS = {90: 8, 180: 3, 270: 6}
"""From FFmpeg's degrees anticlockwise to EXIF's codes."""
_LAYOUTS = [["rgb24", "rgb48le"], ["gray", "gray16le"]]
_VIDEO_RANGE, _FULL_RANGE, _BT601 = 1, 2, 6
_BILINEAR = 0x2
_EXACT = _BILINEAR | 0x2000 | 0x40000
"""With swscale's FULL_CHR_H_INT and ACCURATE_RND, without which it darkens an 8-bit picture. In
deeper ones they spoil the colour."""
_H264 = {"crf": "12", "preset": "ultrafast"}
_JPEG = {"qmin": "2", "qmax": "2", "huffman": "default"}
_LARGEST_TERM, _FINE_TICK = 1_000_000, Fraction(1, 90_000)


def read_video(path: Path) -> Images:
    _check_whole(path)
    with _open(path) as container:
        if not container.streams.video:
            raise ArrayError("it holds no video")
        stream = container.streams.video[0]
        check_size((stream.codec_context.height, stream.codec_context.width), stream.frames or 1)
        durations = _durations(container, stream)
        aspect = stream.sample_aspect_ratio
    with _open(path) as container:
        first = next(container.decode(video=0))
    check_size((first.height, first.width), len(durations))
    deep = first.format.components[0].bits > 8
    grey = first.format.name.startswith("gray")
    layout = _LAYOUTS[grey][deep]

    flags = _BILINEAR if deep else _EXACT

    def decode() -> Iterator[NDArray]:
        converter = av.video.reformatter.VideoReformatter()
        with _open(path) as container:
            # By default FFmpeg paints over damage.
            container.streams.video[0].codec_context.options = {"err_detect": "explode"}
            for frame in container.decode(video=0):
                yield converter.reformat(frame, format=layout, interpolation=flags).to_ndarray()

    images = Images(
        (first.height, first.width),
        1 if grey else 3,
        np.dtype(np.uint16 if deep else np.uint8),
        len(durations),
        decode,
        durations=durations,
        pixel_aspect=Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1),
    )
    return upright(images, _ORIENTATIONS.get(first.rotation % 360))


def _open(path: Path) -> Any:
    # FFmpeg goes by content, and some of its other formats are lists of further files or addresses.
    options = {"format_whitelist": "mov,avi", "protocol_whitelist": "file"}
    return av.open(str(path.absolute()), options=options)


def _durations(container: Any, stream: Any) -> list[Fraction]:
    """From the packets, which need no decoding. A header's count includes frames trimmed away."""
    is_avi = container.format.name == "avi"
    starts: list[int] = []
    last = 0, 0
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise EOFError(f"frame {len(starts) + 1} is not whole")
        if packet.size and not packet.is_discard:
            starts.append(packet.dts if is_avi or packet.pts is None else packet.pts)
            last = max(last, (starts[-1], packet.duration or 0))
    steps = [after - before for before, after in pairwise(sorted(starts))]
    steps += [last[1] or (steps[-1] if steps else 1)] * bool(starts)
    tick = Fraction(stream.time_base.numerator, stream.time_base.denominator)
    return [max(step, 1) * tick for step in steps]


def _check_whole(path: Path) -> None:
    """Each top-level part states its size. FFmpeg would play a cut file as far as it goes."""
    size, start = path.stat().st_size, 0
    with path.open("rb") as file:
        while start + 8 <= size:
            file.seek(start)
            head = file.read(16)
            if head.startswith(b"RIFF"):
                length = 8 + int.from_bytes(head[4:8], "little")
            elif head[4:8].isalnum():
                length = int.from_bytes(head[:4], "big")
                length = int.from_bytes(head[8:], "big") if length == 1 else length
            else:
                return  # something that a recorder appended
            if start + length > size:
                raise EOFError(f"it has {size:,} of {start + length:,} bytes")
            if length < 8:
                return  # the part runs to the end
            start += length


def write_video(file: BinaryIO, suffix: str, images: Images, frames: Iterable[NDArray]) -> None:
    """H.264, which players take. AVI gets Motion JPEG, which ImageJ and MATLAB take as well."""
    durations, deep = images.timing, images.dtype == np.uint16
    mean = Fraction(sum(durations), len(durations))
    rate = (1 / mean).limit_denominator(int(_LARGEST_TERM * min(1, float(mean))) or 1)
    steady = suffix == ".avi" or len(set(durations)) == 1
    tick = 1 / rate if steady else _FINE_TICK
    lengths = [1] * images.count if steady else list(ticks(durations, tick))
    starts = dict(zip(accumulate([0, *lengths]), lengths, strict=False))
    # By name, since an error from a Python file, such as a full disk, would lose its cause.
    with av.open(
        str(Path(file.name).absolute()), "w", "mp4" if suffix == ".m4v" else suffix[1:]
    ) as container:
        stream = _add_stream(container, images, rate, tick, suffix == ".avi" and not deep)
        converter = av.video.reformatter.VideoReformatter()

        def encode(frame: Any) -> None:
            for packet in stream.encode(frame):
                packet.duration = starts[packet.pts]
                container.mux(packet)

        for pixels, start in zip(frames, starts, strict=True):
            plain = np.ascontiguousarray(pixels[..., 0] if images.channels == 1 else pixels)
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(plain, _LAYOUTS[images.channels == 1][deep]),
                format=stream.codec_context.pix_fmt,
                src_color_range=_FULL_RANGE,
                dst_color_range=stream.codec_context.color_range,
                dst_colorspace="ITU601",
            )
            frame.pts, frame.time_base = start, tick
            encode(frame)
        encode(None)


def _add_stream(container: Any, images: Images, rate: Fraction, tick: Fraction, jpeg: bool) -> Any:
    stream = container.add_stream("mjpeg" if jpeg else "h264", rate, _JPEG if jpeg else _H264)
    codec = stream.codec_context
    codec.height, codec.width = images.shape
    # Halving the colour's resolution, which every player takes, needs even sides.
    layout = "yuv444p" if images.shape[0] % 2 or images.shape[1] % 2 else "yuv420p"
    codec.pix_fmt = layout + ("10le" if images.dtype == np.uint16 else "")
    codec.color_range, codec.colorspace = _FULL_RANGE if jpeg else _VIDEO_RANGE, _BT601
    codec.time_base = stream.time_base = tick
    codec.sample_aspect_ratio = images.pixel_aspect or Fraction(1)
    return stream
