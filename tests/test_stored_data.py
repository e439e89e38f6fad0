"""Data, results and predictions that release 0.1.0 wrote, in `released/tasks`."""

import json
import os
import shutil
from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest

import usbench
from support import ROOT, cli, contents, plugged_in
from usbench.leaderboard.board import load_boards
from usbench.scoring.results import read_result
from usbench.tasks import get_task
from usbench.tasks.simulated import Simulated

RELEASED = ROOT / "tests/released/tasks"
ZOOM, RF = "zoom-old", "rf-old"
SHARD = "data/test/test-00000-of-00001.parquet"


@pytest.fixture(autouse=True)
def old_home(empty_home):
    shutil.copytree(RELEASED / "home", empty_home)
    shutil.copytree(RELEASED / "predictions", "predictions")
    Path("predictions", ZOOM, "run.json").touch()  # git does not keep it the newest file
    with plugged_in(RELEASED):
        yield empty_home


@pytest.fixture
def no_source(monkeypatch):
    monkeypatch.setattr(Simulated, "open", lambda *_: pytest.fail("it went to the source"))


@pytest.mark.parametrize(
    ("task", "released"),
    [
        ("zoom-busi", "a4b1d759cc3f8e9b"),
        ("zoom-usenhance", "941e8970f3ec63b9"),
        ("zoom-sim", "a7c5f419992d8bef"),
        ("rf-speckle", "4867d33448211bff"),
        ("rf-resolution", "221ea69e75bafe60"),
    ],
)
def test_the_released_rows_and_the_runs_on_them_keep_their_fingerprint(task, released):
    assert get_task(task).under(1).fingerprint == get_task(task).lineage == released


@pytest.mark.parametrize("task", [ZOOM, RF])
@pytest.mark.parametrize("use", [["path"], ["download"], ["export", "--out", "out"]])
def test_a_data_folder_upgrades_by_itself_to_what_is_built_today(task, use, old_home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Simulated, "open", lambda *_: pytest.fail("it went to the source"))
        cli(*use, task)
    old, new = (pq.read_table(home / task / SHARD) for home in (RELEASED / "home", old_home))
    loaded = datasets.load_dataset(str(old_home / task), split="test")
    assert list(loaded["id"]) == [key.id for key in get_task(task).rows("test")]
    assert len(new) - len(old) == (4 if task == ZOOM else 0)
    upgraded = usbench.load(task)[:]
    monkeypatch.setenv("USBENCH_HOME", "fresh")
    for name, column in usbench.load(task)[:].items():
        assert all(
            np.allclose(a, b, atol=1e-5) if name == "input" else np.array_equal(a, b)
            for a, b in zip(column, upgraded[name], strict=True)
        )


def test_a_read_only_data_folder_gives_the_new_rows_too(old_home, no_source, monkeypatch):
    before = contents(old_home)
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        as_it_is = usbench.evaluate("lanczos", ZOOM)
    assert contents(old_home) == before
    assert not as_it_is.lacking
    assert as_it_is.samples == usbench.evaluate("lanczos", ZOOM).samples


def test_predictions_score_as_they_did_and_name_the_conditions_that_they_lack(old_home, no_source):
    then = read_result(old_home / "leaderboards" / ZOOM / "test/mine.json")
    (now,) = usbench.score("predictions")
    assert (now.method, now.lacking) == ("lanczos", ["x2-blind", "x4-blind"])
    for condition, metrics in then.samples.scores.items():
        for metric, values in metrics.items():
            assert now.samples.scores[condition][metric] == pytest.approx(values, rel=1e-7)


def test_a_predictions_folder_is_completed_or_replaced():
    before = {p: p.read_bytes() for p in Path("predictions").rglob("*.npy")}
    shutil.copytree("predictions", "copy")
    usbench.predict("lanczos", ZOOM, "predictions")
    assert all(path.read_bytes() == content for path, content in before.items())
    usbench.predict("bicubic", ZOOM, "copy", overwrite=True)
    for folder, method in (("predictions", "lanczos"), ("copy", "bicubic")):
        assert usbench.score(folder)[0].samples == usbench.evaluate(method, ZOOM).samples


def test_a_prediction_that_was_edited_after_its_run_is_not_replaced():
    path = Path("predictions", ZOOM, "old-test-0000_x2.npy")
    np.save(path, np.load(path) + 1)
    os.utime(path, (2**32, 2**32))
    for flags in ([], ["--overwrite"]):
        assert path.name in cli("predict", "lanczos", ZOOM, *flags, ok=False).stderr


def test_results_are_listed_verified_and_compared_on_a_board_of_their_own(old_home):
    def listed():
        return [{e.result.name: e.tier for e in b.entries} for b in load_boards([ZOOM])]

    assert listed() == [{}, {"bicubic": "verified", "mine": "self-reported"}]
    assert "protocol 1" in cli("leaderboard", ZOOM).stdout
    assert "protocol 1" in cli("compare", "mine", "bicubic", "--task", ZOOM).stdout
    cli("verify", "lanczos", "--task", ZOOM)
    cli("submit", "predictions", "--name", "mine", "--training-data", "none", "--overwrite")
    assert listed() == [{"mine": "self-reported"}, {"bicubic": "verified", "mine": "verified"}]
    assert "are sound" in cli("verify").stdout


def test_a_forged_result_under_the_earlier_protocol_fails_verify(old_home):
    path = old_home / "leaderboards" / ZOOM / "test/mine.json"
    content = json.loads(path.read_text())
    content["conditions"]["x2"]["psnr"]["mean"] += 1
    path.write_text(json.dumps(content))
    assert "its samples give" in cli("verify", ok=False).stderr
