import csv
import importlib
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

import usbench
from support import TINY, cli, contents, killed_at_rename, planted
from usbench.tasks import get_task
from usbench.tasks.fingerprint import earned_fingerprint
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


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
@pytest.mark.parametrize("name", ["normal-007_x6.png", "normal-007_x6.npy", "normal-007_x2.npy"])
def test_a_users_own_or_edited_files_are_never_replaced(name, flags):
    folder = usbench.predict("bicubic", TINY, "out", conditions="x2")
    blank = 0 * np.load(folder / "normal-007_x2.npy")
    with (folder / name).open("wb") as file:
        np.save(file, blank)
    before = contents(folder)
    refusal = cli("predict", "bicubic", TINY, "--out", "out", "--condition", "x2", *flags, ok=False)
    assert "did not make" in refusal.stderr and name in refusal.stderr
    assert contents(folder) == before


def test_overwrite_keeps_the_old_run_until_the_new_one_is_whole():
    def failing(input, *, shape, condition):
        return lanczos(input, shape=shape, condition=condition) if max(shape) < 200 else None

    folder = usbench.predict("bicubic", TINY, "out")
    before = usbench.score("out")
    with pytest.raises(usbench.UsbenchError, match="None"):
        usbench.predict(failing, TINY, "out", overwrite=True)
    assert usbench.score("out") == before
    usbench.predict("lanczos", TINY, "out", overwrite=True)
    assert arrays(folder) == arrays(usbench.predict("lanczos", TINY, "whole"))


@pytest.mark.parametrize("renames", [3, 7, 8, 10, 13])
def test_a_killed_overwrite_never_scores_as_a_mixture(renames):
    scores = [usbench.evaluate(m, TINY, conditions="x2").samples for m in ("bicubic", "lanczos")]
    usbench.predict("bicubic", TINY, "out", conditions="x2")
    again = "predict", "lanczos", TINY, "--out", "out", "--condition", "x2", "--overwrite"
    killed_at_rename(renames, *again)
    with suppress(usbench.UsbenchError):
        assert usbench.score("out")[0].samples in scores
    cli(*again)
    assert usbench.score("out")[0].samples == scores[1]


@pytest.mark.parametrize("info", [usbench.ModelInfo(), usbench.ModelInfo(weights_sha256="0")])
def test_an_edited_function_does_not_pass_for_the_old_one(info):
    offset = 0

    def model(input, *, shape, condition):
        # The fault is one that the first images never meet.
        return lanczos(input, shape=shape, condition=condition) + offset * (shape[0] == 250)

    for _ in range(2):
        usbench.predict(usbench.Loaded(model, info), TINY, "out")
    offset = 0.1
    with pytest.raises(usbench.UsbenchError, match="no longer gives"):
        usbench.predict(usbench.Loaded(model, info), TINY, "out")


PACKAGE = """
import usbench
from usbench_baselines.interpolation import lanczos
calls, fail_at = [], None
def model(input, *, shape, condition):
    calls.append(condition)
    if len(calls) == fail_at:
        import time; time.sleep(0.3)
    if fail_at and len(calls) == fail_at + 1:
        raise KeyboardInterrupt
    return lanczos(input, shape=shape, condition=condition)
METHOD = usbench.Method.of("counted", model, info=usbench.ModelInfo(weights_sha256="0"))
"""


@pytest.fixture
def counted(tmp_path, monkeypatch):
    """The module of an installed method that counts its calls, and can be interrupted."""
    Path("counted-1.dist-info").mkdir()
    Path("counted-1.dist-info/METADATA").write_text("Name: counted\nVersion: 1")
    Path("counted-1.dist-info/entry_points.txt").write_text(
        "[usbench.methods]\ncounted = counted:METHOD"
    )
    Path("counted.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("counted")
    del sys.modules["counted"]


def test_only_unchanged_code_resumes_without_predicting_again(counted):
    for _ in range(2):
        usbench.predict("counted", TINY, "out")
    assert len(counted.calls) == 16
    Path("counted.py").write_text(PACKAGE + "# edited")
    for _ in range(2):
        usbench.predict("counted", TINY, "out")
    assert len(counted.calls) == 32


@pytest.mark.parametrize("change", [None, "bit", "code"])
def test_a_long_evaluation_resumes_with_the_rows_that_it_can_trust(change, counted, home):
    counted.fail_at = 13
    with pytest.raises(KeyboardInterrupt):
        usbench.evaluate("counted", TINY)
    (journal,) = home.rglob("rows.jsonl")
    kept = journal.read_text().count("checksum")
    if change == "bit":
        journal.write_text(journal.read_text().replace('"psnr":1', '"psnr":3', 1))
    if change == "code":
        Path("counted.py").write_text(PACKAGE + "# edited")
    assert usbench.evaluate("counted", TINY).samples == usbench.evaluate("lanczos", TINY).samples
    assert kept >= 10
    assert len(counted.calls) == 14 + 16 - {None: kept, "bit": kept - 1, "code": 0}[change]


@pytest.mark.parametrize("pack", [tuple, list, lambda parts: dict(enumerate(parts))])
def test_several_returned_arrays_are_not_taken_for_colours(pack):
    def model(input, *, shape, condition):
        return pack(lanczos(input, shape=shape, condition=condition) + n for n in range(3))

    with pytest.raises(usbench.UsbenchError, match="not one array"):
        usbench.evaluate(model, TINY)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_running_out_of_memory_is_explained(library):
    def model(input, *, shape, condition):
        return importlib.import_module(library).empty(2**55)

    with pytest.raises(usbench.UsbenchError, match="not enough memory"):
        usbench.evaluate(model, TINY)


def test_ids_with_capitals_score(empty_home, source, tmp_path):
    targets = get_task(TINY).targets
    (manifest := tmp_path / "manifest.csv").write_text(
        targets.manifest.read_text().replace("benign-", "Benign-")
    )
    task = replace(get_task(TINY), targets=replace(targets, manifest=manifest))
    with planted(TINY, targets=task.targets, fingerprint=earned_fingerprint(task)):
        usbench.download(TINY, "test", source)
        for _ in range(2):
            folder = usbench.predict("lanczos", TINY, "out")
        assert "Benign-008" in usbench.score(folder)[0].samples.targets
        (shown,) = usbench.figure(TINY, [folder], "x2", "figure.png", ids=["Benign-008"])
        assert shown.id == "Benign-008_x2"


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


def test_export_replaces_only_its_own_index():
    cli("export", TINY, "--out", "out", "--condition", "x2")
    cli("export", TINY, "--out", "out", "--split", "lite")
    index = Path("out", TINY, "index.csv")
    index.write_text(mine := index.read_text() + "my,notes\n")
    assert "index.csv" in cli("export", TINY, "--out", "out", ok=False).stderr
    assert index.read_text() == mine
