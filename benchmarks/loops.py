"""What `enhance` spends on a loop besides the model, and whether its memory grows with the loop.

OMP_NUM_THREADS=1 python benchmarks/loops.py [time] [memory]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import usbench
from measure import USBENCH, describe_machine, whole_process
from usbench.methods import get_method

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scanner_files import write_dicom, write_video
from support import speckle

SUFFIXES = (".dcm", ".tif", ".png", ".gif", ".mp4", ".avi")


def write_loop(path: Path, count: int, shape: tuple[int, int], colour: bool) -> None:
    """Drifting speckle. In colour it has a Doppler box."""
    grey = speckle(0, (shape[0], shape[1] + count))
    frames = np.stack([grey[:, start : start + shape[1]] for start in range(count)])
    rgb = np.stack([frames] * 3, axis=-1)
    if colour:
        rgb[:, shape[0] // 3 : -shape[0] // 3, shape[1] // 3 : -shape[1] // 3, 0] = 220
        frames = rgb
    if path.suffix == ".dcm":
        write_dicom(path, frames, "RGB" if colour else "MONOCHROME2")
    elif path.suffix == ".mp4":
        write_video(path, rgb, crf="20")
    elif path.suffix == ".avi":
        write_video(path, rgb, "mjpeg", "yuvj420p")
    else:
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=rest, duration=40)


def time_loops(folder: Path, count: int = 30, shape: tuple[int, int] = (480, 560)) -> None:
    """In processor time, which other programs disturb less, and in which no thread hides a cost."""
    network = get_method("swift-zoom").ready(None, "cpu")
    frame, large = speckle(0, shape).astype(np.float32), (2 * shape[0], 2 * shape[1])
    sharp = network(frame, shape=large, condition="x2")
    model = min(busy(lambda: network(frame, shape=large, condition="x2")) for _ in range(3))

    def run(source: Path) -> float:
        """With a stand-in that costs nothing, and whose frames differ as a model's would."""
        drifting = iter([np.roll(sharp, -2 * index, axis=1) for index in range(count)])
        options = {"method": lambda input, *, shape, condition: next(drifting), "overwrite": True}
        return busy(lambda: usbench.enhance(source, folder / "out", **options))

    print(f"swift-zoom takes {1e3 * model:.0f} ms for {shape} at ×2. All the rest, a frame:")
    for suffix in SUFFIXES:
        for colour in (False, True):
            write_loop(source := folder / f"loop{suffix}", count, shape, colour)
            rest = min(run(source), run(source)) / count
            kind = "colour" if colour else "grey"
            print(f"{suffix} {kind:6} {1e3 * rest:5.1f} ms {rest / model:4.0%}", flush=True)


def busy(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def weigh_loops(folder: Path) -> None:
    print("Peak megabytes for 100 and 1,000 grey frames of 240 × 280 at ×2, with lanczos")
    for suffix in SUFFIXES:
        peaks = []
        for count in (100, 1000):
            write_loop(source := folder / f"loop{suffix}", count, (240, 280), colour=False)
            options = "--method", "lanczos", "--out", folder / "out", "--overwrite"
            peaks.append(1e3 * whole_process(*USBENCH, "enhance", source, *options).gigabytes)
        print(
            f"{suffix} {peaks[0]:5.0f} {peaks[1]:5.0f} {peaks[1] / peaks[0] - 1:+4.0%}", flush=True
        )


if __name__ == "__main__":
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("time", "memory"):
            {"time": time_loops, "memory": weigh_loops}[part](Path(scratch))
