"""Time every command and Python entry point at three sizes, as whole processes.

Needs no download, and 3 GB of temporary files. Takes about ten minutes.
"""

import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from measure import USBENCH, describe_machine, whole_process

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "tests"), str(HERE.parent / "tests/plugins")]
from fake_hub import TOKEN, Hub, handler_for  # noqa: E402
from support import serving, speckle  # noqa: E402


class Size(NamedTuple):
    task: str
    split: str
    targets: int


SIZES = {"lite": Size("usual", "lite", 8), "test": Size("usual", "test", 64)}
SIZES["ten times test"] = Size("tenfold", "test", 640)


def shell(line: str, label: str | None = None) -> tuple[str, list[str]]:
    return label or f"`{line.split()[0]}`", [*USBENCH, *line.split()]


def python(label: str, code: str) -> tuple[str, list[str]]:
    return label, [sys.executable, "-c", f"import usbench\n{code}"]


def steps(size: Size, hub: Hub) -> Iterator[tuple[str, list[str]]]:
    """In order, in a new working folder. What lies between the steps is not timed."""
    task, split, targets = size
    data, of = Path("home", task), f"{task} --split {split}"
    named = f"'{task}', split='{split}'"
    yield python("`usbench.download`", f"usbench.download('{task}', '{split}')")
    shutil.rmtree(data)
    yield shell(f"download {of}")
    yield shell("tasks")
    yield shell(f"path {task}")
    yield shell("methods")
    hub.repositories.clear()
    yield shell(f"publish {task} --to lab", "`publish`, to loopback")
    hub.repositories.clear()
    yield python("`usbench.publish`", f"usbench.publish('{task}', 'lab')")
    shutil.rmtree(data)
    yield shell(f"download {of} --from lab", "`download --from`")
    shutil.rmtree(data)
    fetch = f"usbench.download_from_hub('{task}', 'lab', '{split}')"
    yield python("`usbench.download_from_hub`", fetch)
    reading = "\nfor row in rows: row['input'].sum(), row['target'].sum()"
    for label, options in (("", ""), (", streaming", ", streaming=True")):
        loading = f"datasets.load_dataset('{data.as_posix()}', split='{split}'{options})"
        code = f"import datasets\nrows = {loading}.with_format('numpy'){reading}"
        yield python(f"`load_dataset`{label}, every row", code)
    yield python("`usbench.load`, every row", f"rows = usbench.load({named}){reading}")
    yield shell(f"export {of} --out inputs")
    yield python("`usbench.export`", f"usbench.export({named}, out='inputs-2')")
    yield python("`usbench.predict`", f"usbench.predict('lanczos', task={named}, out='made')")
    shutil.rmtree("made")
    yield shell(f"predict lanczos {of} --out made", "`predict lanczos`")
    yield shell("score made")
    yield shell("submit made --name A --training-data none")
    submitting = "usbench.submit(usbench.score('made'), 'B', 'none')"
    yield python("`usbench.score`, `usbench.submit`", submitting)
    yield shell(f"evaluate lanczos {of}", "`evaluate lanczos`")
    wrapped = "usbench.from_torch(Zoom())"
    network = (
        "import torch\nclass Zoom(torch.nn.Module):\n"
        "  def forward(self, x, shape): return torch.nn.functional.interpolate(x, shape)\n"
    )
    evaluating = f"{network}usbench.evaluate({wrapped}, {named})"
    yield python("`usbench.evaluate`, `usbench.from_torch`", evaluating)
    yield shell(f"verify bicubic --add --task {of}", "`verify bicubic --add`")
    yield shell(f"leaderboard {of}")
    yield shell(f"leaderboard {of} --html site", "`leaderboard --html`")
    yield shell(f"compare A B --task {of}")
    pairs = f"for pair in usbench.training_pairs('{task}', targets={targets}): pass"
    yield python("`usbench.training_pairs`, 20 a target", pairs)
    train = f"train-baseline swift-zoom --task {task} --steps {targets}"
    yield shell(train, "`train-baseline swift-zoom`, a step a target")

    Path("mine").mkdir()
    for number in range(targets):
        Image.fromarray(speckle(number, (64, 64))).save(f"mine/{number}.png")
    yield shell("enhance mine --out big", "`enhance`, a 64 × 64 image a target")
    random = np.random.default_rng(0)
    positions = random.uniform((-0.015, -0.002, 0.006), (0.015, 0.002, 0.054), (5000 * targets, 3))
    np.savez("cloud.npz", positions=positions, amplitudes=random.normal(size=len(positions)))
    yield shell(
        "simulate --scatterers cloud.npz --out rf.npz", "`simulate`, 5,000 scatterers a target"
    )
    np.save("cine.npy", np.stack([np.load("rf.npz")["rf"].astype("f")] * (targets // 8)))
    yield python(
        "`usbench.enhance`, an RF frame for 8 targets", "usbench.enhance('cine.npy', 'wide')"
    )


def main() -> None:
    describe_machine()
    measured, hub = defaultdict(list), Hub()
    with serving(handler_for(hub)) as url:
        os.environ |= {"HF_ENDPOINT": url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
        os.environ |= {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
        os.environ |= {
            "USBENCH_HOME": "home",
            "HF_HOME": "hub",
            "PYTHONPATH": str(HERE / "plugins"),
        }
        for size in SIZES.values():
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                for label, command in steps(size, hub):
                    measured[label].append(whole_process(*command))
    rows = [
        [
            label,
            *(f"{run.seconds:.1f} s, {run.gigabytes:.2f} GB" for run in runs),
            f"{runs[-1].seconds / runs[-2].seconds:.1f}×",
        ]
        for label, runs in measured.items()
    ]
    for row in (["", *SIZES, "growth"], ["---"] * 5, *rows):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
