"""`rf-measured`, on small files of the tests' own and on the published ones."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
import pytest
import scipy.io

import usbench
from speckle import speckle
from support import cli, planted, serving
from usbench.cli.models import _method_and_tasks
from usbench.tasks import get_task
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.measured_target import measured_target
from usbench.tasks.projected import projections
from usbench.tasks.public_frames import PublicFrames, PublishedFrame
from usbench.tasks.targets import RowKey, Target

TASK = "rf-measured"


def at(url, targets):
    """The same frames, published at another address."""
    frames = tuple(replace(frame, url=f"{url}/{frame.file}") for frame in targets.frames)
    return replace(targets, frames=frames)


@pytest.fixture
def small(empty_home):
    """The task on two frames of different sizes and rates, served from the folder `files`."""
    Path("files").mkdir()
    frames, checks = [], []
    for name, samples, lines, centre in [("a", 700, 24, 0.1), ("b", 300, 16, 0.25)]:
        rf, path = speckle(samples, lines, centre, 0.6), Path(f"files/{name}.mat")
        scipy.io.savemat(path, {"rf": rf})
        whole = measured_target(rf, (20, samples), centre)
        target, sha256 = Target(name, name, whole.shape), hashlib.sha256(path.read_bytes())
        frames.append(PublishedFrame(target, path.name, sha256.hexdigest(), (20, samples), centre))
        for key in (RowKey(target, c) for c in get_task(TASK).splits["test"]):
            values = np.concatenate([projections(key.id, array) for array in key.pair(whole)])
            checks.append(",".join([key.id, *map(str, values)]))
    Path("checks.csv").write_text("\n".join(checks))
    with serving(Path("files").resolve()) as url:
        targets = at(url, PublicFrames(tuple(frames), Path("checks.csv").resolve()))
        fingerprint = earned_fingerprint(replace(get_task(TASK), targets=targets))
        with planted(TASK, targets=targets, fingerprint=fingerprint):
            yield url


@pytest.mark.parametrize("given", [None, "files", "files/all.zip", "{url}/all.zip"])
def test_frames_of_any_size_come_from_their_addresses_or_a_source(given, small):
    Path("wrapped/deep").mkdir(parents=True)
    for name in ("a.mat", "b.mat"):
        shutil.copy(f"files/{name}", f"wrapped/deep/{name.upper()}")
    shutil.make_archive("files/all", "zip", "wrapped")
    folder = usbench.download(TASK, source=given and given.format(url=small))
    rows = datasets.load_dataset(str(folder), split="test").with_format("numpy")
    assert {row["group"]: row["input"].shape for row in rows} == {"a": (320, 24), "b": (329, 16)}
    ratios = [
        np.square(row["target"]).sum() / np.square(row["target"] - row["input"]).sum()
        for row in rows
        if row["condition"] == "snr30"
    ]
    scored = usbench.evaluate("identity", TASK).conditions["snr30"]["ser"].mean
    assert scored == pytest.approx(np.mean(10 * np.log10(ratios)), abs=1e-3)


def test_a_file_that_cannot_be_fetched_is_named_and_only_it_is_needed(small):
    Path("saved").mkdir()
    Path("files/b.mat").rename("saved/b.mat")
    message = cli("download", TASK, ok=False).stderr
    assert "1 of the 2 files could not be fetched" in message
    assert f"browser\n  {small}/b.mat\nand then run\n  usbench download {TASK} --source" in message
    assert "ready (test)" in cli("download", TASK, "--source", "saved").stdout


def test_altered_and_missing_files_are_refused(small, empty_home):
    Path("files/a.mat").write_bytes(Path("files/a.mat").read_bytes()[:-1])
    Path("files/b.mat").unlink()
    message = cli("download", TASK, "--source", "files", ok=False).stderr
    assert "a.mat is altered\n  b.mat is missing" in message
    assert "a.mat is not the published one" in cli("download", TASK, ok=False).stderr
    assert not (empty_home / TASK).exists()


def test_rows_that_come_out_otherwise_are_not_stored(small, empty_home):
    task = get_task(TASK)
    moved = tuple(replace(frame, centre=frame.centre * 1.0008) for frame in task.targets.frames)
    with pytest.raises(usbench.UsbenchError, match="did not make the benchmark's data"):
        usbench.download(replace(task, targets=replace(task.targets, frames=moved)))
    assert not (empty_home / TASK).exists()


def test_a_method_is_run_on_it_unasked_only_once_it_is_downloaded(small, monkeypatch):
    monkeypatch.setattr("usbench.data.build.require", lambda task, split: None)

    def chosen():
        return [task.name for task in _method_and_tasks("identity", (), "test", ())[1]]

    assert TASK not in chosen()
    usbench.download(TASK)
    assert TASK in chosen()


def test_it_is_not_published_unasked():
    assert "--allow-clinical" in cli("publish", TASK, "--to", "lab", ok=False).stderr


def test_the_published_files_give_the_rows_and_the_board(real_data, empty_home):
    files = real_data / "measured-rf/task"
    with serving(files) as url, planted(TASK, targets=at(url, get_task(TASK).targets)):
        usbench.download(TASK)
    usbench.download(TASK, source=files)
    assert cli("verify", "adaptive-wiener", "--task", TASK).stdout.count("Verified") == 1
