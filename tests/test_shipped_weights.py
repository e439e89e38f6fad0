import hashlib

import pytest

import usbench
from support import ROOT, cli
from usbench.scoring.results import read_result

WEIGHTS = {path.stem: path for path in ROOT.glob("baselines/*/weights/*.safetensors")}
RESULTS = [read_result(path) for path in sorted(ROOT.glob("leaderboards/*/*/*.json"))]


@pytest.mark.parametrize("method", WEIGHTS)
def test_a_methods_entries_come_from_its_shipped_weights(method):
    hashes = {result.model.weights_sha256 for result in RESULTS if result.name == method}
    assert hashes == {hashlib.sha256(WEIGHTS[method].read_bytes()).hexdigest()}


def test_the_weights_fit_their_budget():
    assert sum(path.stat().st_size for path in WEIGHTS.values()) <= 40 << 20


def test_shipped_zoom_weights_give_their_committed_scores():
    stored = read_result(ROOT / "leaderboards/zoom-sim/lite/edsr-liif.json").samples.scores["x4"]
    fresh = usbench.evaluate("liif", "zoom-sim", "lite", ["x4"]).samples.scores["x4"]
    assert fresh["psnr"] == pytest.approx(stored["psnr"], abs=1e-3)


def test_a_network_without_shipped_weights_says_how_to_get_some(built, monkeypatch):
    monkeypatch.setattr("usbench_baselines.weights.__file__", "elsewhere/__init__.py")
    assert (
        "usbench train-baseline edsr-liif" in cli("evaluate", "liif", "zoom-tiny", ok=False).stderr
    )
