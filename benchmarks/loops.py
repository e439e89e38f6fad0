"""What `enhance` spends on a loop besides the model, and whether its memory grows with the loop.

python benchmarks/loops.py [time] [memory]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import usbench
from measure import USBENCH, describe_machine, seconds, whole_process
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


def time_loops(folder: Path, count: int = 20) -> None:
    network, spent = get_method("swift-zoom").ready(None, "cpu"), []

    def timed(input, *, shape, condition):
        start = time.perf_counter()
        output = network(input, shape=shape, condition=condition)
        spent.append(time.perf_counter() - start)
        return output

    def run(source: Path) -> None:
        spent.clear()
        usbench.enhance(source, folder / "out", method=timed, overwrite=True)

    print(f"{count} frames of 480 × 560 at ×2. Milliseconds a frame: the model, and all the rest")
    for suffix in SUFFIXES:
        for colour in (False, True):
            write_loop(source := folder / f"loop{suffix}", 2, (480, 560), colour)
            run(source)  # imports and compiles
            write_loop(source, count, (480, 560), colour)
            total = seconds(run, source)
            model, rest = 1e3 * sum(spent) / count, 1e3 * (total - sum(spent)) / count
            kind = "colour" if colour else "grey"
            print(f"{suffix} {kind:6} {model:5.0f} {rest:5.1f} {rest / model:4.0%}", flush=True)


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
