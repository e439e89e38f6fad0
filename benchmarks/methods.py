"""Time each method that has weights, or needs none, in a process of its own.

A zoom method makes a 480 × 560 output at ×2, and an RF method a 1536 × 128 frame.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import usbench
from measure import USBENCH, describe_machine, seconds, whole_process
from usbench.methods import get_method, method_names
from usbench.signals import Signal


def time_one(name: str) -> None:
    method, random = get_method(name), np.random.default_rng(0)
    try:
        model = method.load(None, "cpu")
    except usbench.UsbenchError:
        return
    if method.signal is Signal.RF:
        input, shape, condition = random.normal(size=(1536, 128)), (1536, 128), "blind"
    else:
        input, shape, condition = random.uniform(0, 255, (240, 280)), (480, 560), "x2"
    run = partial(model, input.astype(np.float32), shape=shape, condition=condition)
    print(seconds(run, repeats=3 if seconds(run) > 1 else 9))


def main() -> None:
    describe_machine()
    methods = {get_method(name).name: get_method(name).signal for name in method_names()}
    times = {}
    for name in sorted(methods, key=methods.get):
        run = whole_process(sys.executable, __file__, name)
        if run.output:
            times[name] = taken = float(run.output)
            print(f"{name}: {taken:.2g} s, {1 / taken:,.3g} a second, {run.gigabytes:.2f} GB")
    print(f"swift-zoom is {times['rdstn'] / times['swift-zoom']:.0f}× as fast as rdstn")
    with tempfile.TemporaryDirectory() as folder:
        photograph = Path(folder, "large.png")
        pixels = np.random.default_rng(0).integers(256, size=(3000, 4000, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(photograph, compress_level=1)
        run = whole_process(*USBENCH, "enhance", photograph, "--out", Path(folder, "out.png"))
    print(f"enhance, 4000 × 3000 in colour at ×2: {run.seconds:.0f} s, {run.gigabytes:.2f} GB")


if __name__ == "__main__":
    time_one(sys.argv[1]) if sys.argv[1:] else main()
