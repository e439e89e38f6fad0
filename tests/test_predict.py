import csv
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

import usbench
from support import TINY, cli, killed_at_rename
from usbench_baselines.interpolation import lanczos

pytestmark = pytest.mark.usefixtures("built")


def arrays(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*.npy")}


@pytest.mark.parametrize("method", ["bicubic", "lanczos", "back-projection"])
def test_evaluate_equals_predict_and_score(method):
    cli("predict", method, TINY, "--out", "out")
    (scored,) = usbench.score("out")
    assert scored.samples == usbench.evaluate(method, TINY).samples
    assert (scored.method, scored.model.training_data) == (method, "none")


def test_back_projection_beats_lanczos_beats_bicubic():
    results = [usbench.evaluate(m, TINY) for m in ("bicubic", "lanczos", "back-projection")]
    first, second, third = (result.conditions["x2"]["psnr"].mean for result in results)
    assert first < second < third


@pytest.mark.parametrize("renames", [1, 2, 9, 18])
def test_a_killed_predict_cannot_be_scored_and_resumes(renames):
    killed_at_rename(renames, "predict", "lanczos", TINY, "--out", "out")
    cli("score", "out", ok=False)
    written = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.npy")}
    cli("predict", "lanczos", TINY, "--out", "out")
    assert all(path.stat().st_mtime_ns == at for path, at in written.items())
    assert arrays("out") == arrays(usbench.predict("lanczos", TINY, "whole"))
    assert not list(Path("out").rglob("*.partial"))
    cli("score", "out")


def test_two_runs_never_mix():
    before = arrays(usbench.predict("bicubic", TINY, "out"))
    assert "method bicubic" in cli("predict", "lanczos", TINY, "--out", "out", ok=False).stderr
    other_split = cli("predict", "bicubic", TINY, "--split", "lite", "--out", "out", ok=False)
    assert "split test" in other_split.stderr
    assert arrays("out") == before
    cli("predict", "lanczos", TINY, "--out", "out", "--condition", "x2", "--overwrite")
    assert arrays("out") == arrays(usbench.predict("lanczos", TINY, "own", conditions="x2"))


def test_a_users_own_files_are_not_replaced():
    (usbench.predict("bicubic", TINY, "out") / "run.json").unlink()
    assert "did not make" in cli("predict", "bicubic", TINY, "--out", "out", ok=False).stderr


def test_an_edited_function_does_not_pass_for_the_old_one():
    offset = 0

    def model(input, *, shape, condition):
        return lanczos(input, shape=shape, condition=condition) + offset * (condition == "x6")

    usbench.predict(model, TINY, "out")
    usbench.predict(model, TINY, "out")
    offset = 0.1
    with pytest.raises(usbench.UsbenchError, match="no longer gives"):
        usbench.predict(model, TINY, "out")


def test_a_function_in_the_working_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_model.py").write_text(
        "import numpy\n"
        "def grey(input, *, shape, condition):\n"
        "    assert input.dtype == 'float32' and input.max() > 99\n"
        "    return numpy.full(shape, 80.0)\n"
        "def same(input, *, shape, condition): return input\n"
        "def bare(input): return input\n"
    )
    assert "my_model:grey on zoom-tiny" in cli("evaluate", "my_model:grey", TINY).stdout
    for name, cause in {
        "my_model:same": "normal-007_x6: the wrong shape",
        "my_model:bare": "model(input, *, shape, condition)",
        "my_model:gone": "has no 'gone'",
        "my_model.py:grey": "without a path or .py",
        "nothing:grey": "No module nothing",
        "bicubc": "Did you mean bicubic?",
    }.items():
        assert cause in cli("evaluate", name, TINY, ok=False).stderr


def test_a_model_may_reuse_its_buffer_and_draw_random_numbers():
    buffer = np.empty((240, 240), np.float32)

    def model(input, *, shape, condition):
        buffer[:] = lanczos(input, shape=shape, condition=condition) + np.random.normal(size=shape)
        return buffer

    np.random.seed(1)
    first = usbench.evaluate(model, TINY, "lite")
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert usbench.score(usbench.predict(model, TINY, "out", "lite"))[0].samples == first.samples
    assert usbench.evaluate(model, TINY, "lite", seed=1).samples != first.samples


def test_a_long_evaluation_resumes_row_by_row(home):
    calls = []

    def model(input, *, shape, condition):
        calls.append(condition)
        time.sleep(0.02)
        if len(calls) == 14:
            raise KeyboardInterrupt
        return lanczos(input, shape=shape, condition=condition)

    hashed = usbench.Loaded(model, usbench.ModelInfo(weights_sha256="0"))
    with pytest.raises(KeyboardInterrupt):
        usbench.evaluate(hashed, TINY)
    assert usbench.evaluate(hashed, TINY).samples == usbench.evaluate("lanczos", TINY).samples
    # Only the few rows that were still being scored are predicted again.
    assert 17 <= len(calls) < 14 + 16


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("png", Image.open), ("npy", np.load), ("mat", lambda p: scipy.io.loadmat(p)["input"])],
)
def test_export_gives_the_inputs_and_output_shapes(suffix, read):
    for _ in range(2):
        cli("export", TINY, "--out", "in", "--format", suffix)
    index = csv.DictReader(Path("in", TINY, "index.csv").read_text().splitlines())
    for line, row in zip(index, usbench.load(TINY), strict=True):
        assert np.array_equal(read(Path("in", TINY, line["file"])), row["input"])
        assert (line["id"], int(line["height"]), int(line["width"])) == (
            row["id"],
            *row["target"].shape,
        )


def test_export_does_not_replace_predictions():
    before = arrays(usbench.predict("bicubic", TINY, "out"))
    assert "prediction" in cli("export", TINY, "--out", "out", "--format", "npy", ok=False).stderr
    assert arrays("out") == before
