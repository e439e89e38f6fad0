"""What several test files use."""

import csv
import functools
import hashlib
import http.server
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.ndimage import gaussian_filter

from usbench.cli import main
from usbench.tasks import installed_tasks

ROOT = Path(__file__).parents[1]
TINY = "zoom-tiny"


def speckle(seed, shape):
    noise = np.random.default_rng(seed).normal(size=(2, *shape))
    envelope = np.hypot(*gaussian_filter(noise, (0, 1, 2)))
    return (envelope * 80 / envelope.mean()).clip(0, 255).astype(np.uint8)


def stirred(settings):
    """New weights are small or zero, which would hide a fault in the layers behind them."""
    import torch

    torch.manual_seed(0)
    network = settings.build().eval().requires_grad_(False)
    for name, parameter in network.named_parameters():
        spread = 1 if "position_bias" in name else 0.5 / parameter[0].numel() ** 0.5
        parameter += torch.randn_like(parameter) * (spread if parameter.ndim > 1 else 0.05)
    return network


def write_tiny_source(folder):
    """Ten images with masks under `folder/images`, and their manifest."""
    lines = []
    for number, split in enumerate(["train"] * 4 + ["validation"] * 2 + ["test"] * 4, 1):
        subset = ("benign", "normal")[number % 2]
        lite = number >= 9
        grey = speckle(number, (241 + number, 262) if lite else (70 + number, 91 + 2 * number))
        file = folder / "images" / subset / f"{subset} ({number}).png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(grey).convert("RGB").save(file)
        Image.fromarray(grey > 99).save(file.with_stem(f"{file.stem}_mask"))
        lines.append(
            {
                "name": f"{subset}-{number:03}",
                "file": f"{subset}/{file.name}",
                "pixel_hash": hashlib.sha256(grey.tobytes()).hexdigest()[:32],
                "height": grey.shape[0],
                "width": grey.shape[1],
                "subset": subset,
                "group": f"group-{7 if number == 8 else number}",
                "split": split,
                "lite": int(lite),
            }
        )
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, lines[0])
        writer.writeheader()
        writer.writerows(lines)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def cli(*arguments, ok=True):
    """Run a command in this process."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result


def command(*arguments):
    return [sys.executable, "-m", "usbench", *map(str, arguments)]


_KILLER = """
import os, sys
from usbench.cli import main
left = [int(sys.argv[1])]
def hook(event, args):
    if event == "os.rename" and "pycache" not in str(args[0]):
        left[0] -= 1
        if not left[0]:
            os._exit(77)
sys.addaudithook(hook)
main(sys.argv[2:])
"""


def killed_at_rename(count, *arguments):
    """Run a command that dies, with no clean-up, just before it puts its nth file in place."""
    died = subprocess.run(
        [sys.executable, "-c", _KILLER, str(count), *map(str, arguments)], capture_output=True
    )
    assert died.returncode == 77, died.stderr.decode()


@contextmanager
def planted(task, **changes):
    """Have commands in this process use a changed declaration of a task."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(installed_tasks(), task, replace(installed_tasks()[task], **changes))
        yield installed_tasks()[task]


@contextmanager
def plugged_in(folder):
    """Install the plug-in in `folder`, for this process and those that it spawns."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        installed_tasks.cache_clear()
        yield
    installed_tasks.cache_clear()


class _QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(handler):
    """A loopback server for a folder or a handler class. Gives its URL."""
    if isinstance(handler, Path):
        handler = functools.partial(_QuietFiles, directory=handler)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
