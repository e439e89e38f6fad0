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
_EXACT = 0x2 | 0x2000 | 0x40000
"""swscale's BILINEAR, FULL_CHR_H_INT and ACCURATE_RND. Its quicker default darkens the picture."""
_H264 = {"crf": "12", "preset": "ultrafast"}
_JPEG = {"qmin": "2", "qmax": "2", "huffman": "default"}
_LARGEST_TERM, _FINE_TICK = 1_000_000, Fraction(1, 90_000)


def read_video(path: Path) -> Images:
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

    def decode() -> Iterator[NDArray]:
        converter = av.video.reformatter.VideoReformatter()
        with _open(path) as container:
            # By default FFmpeg paints over damage.
            container.streams.video[0].codec_context.options = {"err_detect": "explode"}
            for frame in container.decode(video=0):
                yield converter.reformat(frame, format=layout, interpolation=_EXACT).to_ndarray()

    images = Images(
        (first.height, first.width),
        1 if grey else 3,
        np.dtype(np.uint16 if deep else np.uint8),
        len(durations),
        decode,
        durations=durations,
        pixel_aspect=Fraction(aspect.numerator, aspect.denominator) if aspect else None,
    )
    return upright(images, _ORIENTATIONS.get(first.rotation % 360))


def _open(path: Path) -> Any:
    # FFmpeg goes by content, and some of its other formats are lists of further files or addresses.
    options = {"format_whitelist": "mov,avi", "protocol_whitelist": "file"}
    return av.open(str(path.absolute()), options=options)


def _durations(container: Any, stream: Any) -> list[Fraction]:
    """From the packets, which need no decoding. A header's count includes frames trimmed away."""
    is_avi = container.format.name == "avi"
    starts, stored, last = [], 0, (0, 0)
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise EOFError(f"frame {stored + 1} is not whole")
        if packet.size:
            # AVI has a tick for every frame, including those that the recorder dropped.
            start = packet.dts if is_avi or packet.pts is None else packet.pts
            stored = start + (packet.duration or 1) if is_avi else stored + 1
            if not packet.is_discard:
                starts.append(start)
                last = max(last, (start, packet.duration or 0))
    if stored < stream.frames and (is_avi or _lacks_data(container, stream, last)):
        raise EOFError(f"it ends after {stored} of {stream.frames} frames")
    ticks = [after - before for before, after in pairwise(sorted(starts))]
    ticks += [last[1] or (ticks[-1] if ticks else 1)] * bool(starts)
    tick = Fraction(stream.time_base.numerator, stream.time_base.denominator)
    return [max(count, 1) * tick for count in ticks]


def _lacks_data(container: Any, stream: Any, last: tuple[int, int]) -> bool:
    """Whether the last frame ends before the video should, as opposed to its end being trimmed."""
    return bool(sum(last) + last[1] / 2 < (stream.start_time or 0) + stream.duration)


def write_video(file: BinaryIO, suffix: str, images: Images, frames: Iterable[NDArray]) -> None:
    """H.264, which players take. AVI gets Motion JPEG, which ImageJ and MATLAB take as well."""
    durations, deep = images.timing, images.dtype == np.uint16
    mean = Fraction(sum(durations), len(durations))
    rate = (1 / mean).limit_denominator(int(_LARGEST_TERM * min(1, float(mean))) or 1)
    steady = suffix == ".avi" or len(set(durations)) == 1
    tick = 1 / rate if steady else _FINE_TICK
    lengths = [1] * images.count if steady else list(ticks(durations, tick))
    starts = dict(zip(accumulate([0, *lengths]), lengths, strict=False))
    with av.open(file, "w", "mp4" if suffix == ".m4v" else suffix[1:]) as container:
        stream = _add_stream(container, images, rate, tick, suffix == ".avi" and not deep)
        converter = av.video.reformatter.VideoReformatter()

        def encode(frame: Any) -> None:
            for packet in stream.encode(frame):
                packet.duration = starts[packet.pts]
                container.mux(packet)

        for pixels, start in zip(frames, starts, strict=True):
            plain = np.ascontiguousarray(pixels[..., 0] if images.channels == 1 else pixels)
            frame = converter.reformat(
                av.VideoFrame.from_numpy_buffer(plain, _LAYOUTS[images.channels == 1][deep]),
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
    if images.pixel_aspect:
        codec.sample_aspect_ratio = images.pixel_aspect
    return stream
