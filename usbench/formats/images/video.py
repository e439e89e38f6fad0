"""MP4, MOV and AVI."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.formats.images.appearance import upright
from usbench.formats.images.frames import Images, check_size

_ORIENTATIONS = {90: 8, 180: 3, 270: 6}
"""From FFmpeg's degrees anticlockwise to EXIF's codes."""


def read_video(path: Path) -> Images:
    with _open(path) as container:
        if not container.streams.video:
            raise ArrayError("it holds no video")
        stream = container.streams.video[0]
        check_size((stream.height, stream.width), stream.frames or 1)
        durations = _durations(container, stream)
        aspect = stream.sample_aspect_ratio
    with _open(path) as container:
        first = next(container.decode(video=0))
    deep = first.format.components[0].bits > 8
    grey = first.format.name.startswith("gray")
    layout = [["rgb24", "rgb48le"], ["gray", "gray16le"]][grey][deep]

    def decode() -> Iterator[NDArray]:
        converter = av.video.reformatter.VideoReformatter()
        with _open(path) as container:
            # By default FFmpeg paints over damage.
            container.streams.video[0].codec_context.options = {"err_detect": "explode"}
            for frame in container.decode(video=0):
                yield converter.reformat(frame, format=layout).to_ndarray()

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
