import hashlib
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import usbench
from support import ROOT, cli
from usbench.data.rows import read_rows
from usbench.leaderboard.verify import TOLERANCE
from usbench.methods import get_method
from usbench.scoring.results import read_result
from usbench.scoring.runner import Runner
from usbench.signals import Signal
from usbench.tasks import get_task
from usbench.tasks.image_source import open_source
from usbench.tasks.public_images import central_crop
from usbench.tasks.zoom import Zoom
from usbench.ultrasound.degradation import SHRINKS, Degradation

WEIGHTS = {path.stem: path for path in ROOT.glob("baselines/*/weights/*.safetensors")}
RESULTS = [read_result(path) for path in sorted(ROOT.glob("leaderboards/*/*/*.json"))]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
METHODS = sorted({get_method(name).name for name in PROJECT["entry-points"]["usbench.methods"]})
SAMPLED = {
    Signal.IMAGE: ("zoom-sim", ["x8", "x4-blind"]),
    Signal.RF: ("rf-speckle", ["snr30", "blind"]),
}


@pytest.mark.parametrize("method", WEIGHTS)
def test_a_methods_entries_come_from_its_shipped_weights(method):
    hashes = {result.model.weights_sha256 for result in RESULTS if result.name == method}
    assert hashes == {hashlib.sha256(WEIGHTS[method].read_bytes()).hexdigest()}


def test_the_weights_fit_their_budget():
    assert sum(path.stat().st_size for path in WEIGHTS.values()) <= 40 << 20


@pytest.mark.parametrize("method", METHODS)
def test_a_method_is_on_every_lite_board_of_its_kind(method):
    entries = {each.task: each for each in RESULTS if (each.name, each.split) == (method, "lite")}
    for folder in ROOT.glob("leaderboards/*/lite"):
        task = get_task(folder.parent.name)
        if task.signal is get_method(method).signal:
            assert list(entries[task.name].conditions) == [c.name for c in task.conditions("lite")]


@pytest.mark.parametrize("method", METHODS)
def test_a_method_still_gives_its_committed_scores(method):
    """A row with a known degradation and a blind one, since a method may treat them apart."""
    name, conditions = SAMPLED[get_method(method).signal]
    task, stored = get_task(name), read_result(ROOT / f"leaderboards/{name}/lite/{method}.json")
    usbench.download(name, "lite")
    runner, metric = Runner(method, task, "lite"), task.rank_by.name
    keys = [key for key in task.rows("lite") if key.target.name == stored.samples.targets[0]]
    rows = read_rows(task, "lite", [key for key in keys if key.condition.name in conditions])
    fresh = {
        row.key.condition.name: task.scores(
            row.key, runner.predict(row).values, row.target(), row.details
        )[metric]
        for row in rows
    }
    expected = {each: stored.samples.scores[each][metric][0] for each in conditions}
    assert fresh == pytest.approx(expected, abs=TOLERANCE)


def test_shipped_zoom_weights_give_their_committed_scores():
    stored = read_result(ROOT / "leaderboards/zoom-sim/lite/edsr-liif.json").samples.scores["x4"]
    fresh = usbench.evaluate("liif", "zoom-sim", "lite", ["x4"]).samples.scores["x4"]
    assert fresh["psnr"] == pytest.approx(stored["psnr"], abs=1e-3)


@pytest.mark.parametrize("angle", [0, 45, 90, 180])
def test_swift_zoom_beats_bicubic_on_an_image_at_any_angle(angle, real_data):
    models = [get_method(name).load(None, "cpu") for name in ("swift-zoom", "bicubic")]
    busi = get_task("zoom-busi").targets
    with open_source(real_data / "busi") as opened:
        images = [opened.grey(busi.image_of(each)) for each in busi.listing("validation")[::25]]
    for image in images:
        turned = Image.fromarray(image).rotate(angle, Image.BICUBIC)
        input, target = Zoom(4).pair(central_crop(np.asarray(turned), (240, 240)), None)
        outputs = [model(input.astype("f"), shape=target.shape, condition="x4") for model in models]
        ours, bicubic = (np.square(output.astype(float) - target).mean() for output in outputs)
        assert ours < 0.9 * bicubic


@pytest.mark.parametrize("scale", [2, 4])
@pytest.mark.parametrize(
    "degrade", [*map(Degradation, SHRINKS), Degradation(noise=5), Degradation(quality=75)], ids=str
)
def test_enhance_does_no_harm_however_an_image_was_shrunk(scale, degrade, other_scanners):
    random, levels = np.random.RandomState(0), {"swift-zoom": 0, "bicubic": 0}
    Path("small").mkdir()
    for index, target in enumerate(other_scanners):
        small = degrade(target, (len(target) // scale,) * 2, random)
        Image.fromarray(small).save(f"small/{index:02}.png")
    for method in levels:
        paths = usbench.enhance("small", method, method=method, scale=scale)
        errors = np.float32([Image.open(path) for path in paths]) - other_scanners
        levels[method] = np.log10(np.square(errors).mean((1, 2))).mean()
    assert levels["swift-zoom"] < levels["bicubic"]


@pytest.fixture
def other_scanners(real_data):
    targets = get_task("zoom-breast-usg").targets
    with open_source(real_data / "breast-usg") as opened:
        images = [
            opened.grey(targets.image_of(each)) for each in targets.listing("validation")[::5]
        ]
    return np.stack([central_crop(image, (160, 160)) for image in images])


def test_a_network_without_shipped_weights_says_how_to_get_some(built, monkeypatch):
    monkeypatch.setattr("usbench_baselines.weights.__file__", "elsewhere/__init__.py")
    assert (
        "usbench train-baseline edsr-liif" in cli("evaluate", "liif", "zoom-tiny", ok=False).stderr
    )
