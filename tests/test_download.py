import shutil
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import usbench
from support import TINY, cli, command, contents, killed_at_rename, serving
from usbench.data import store
from usbench.data.card import write_local_card
from usbench.tasks import get_task, installed_tasks
from usbench.tasks.zoom import Zoom


def zipped(source, path, rename=str):
    with zipfile.ZipFile(path, "w") as archive:
        for file in source.rglob("*.png"):
            name = file.relative_to(source).as_posix()
            archive.write(file, rename(name))
            archive.writestr(f"__MACOSX/{file.parent.name}/._{file.name}", b"\0\5\26\7")
        archive.writestr(".DS_Store", b"\0")
    return path


@pytest.mark.parametrize(
    "rename",
    [str, str.upper, "a/b c/{}".format, lambda name: name.replace("/", "\\"), "../../{}".format],
)
def test_any_wrapping_gives_the_same_dataset(rename, source, built, empty_home, tmp_path):
    cli("download", TINY, "--source", zipped(source, tmp_path / "x.zip", rename))
    assert contents(empty_home / TINY) == contents(built)
    assert not list(tmp_path.parent.glob("*/benign"))


def test_grey_and_rgb_files_give_the_same_dataset(source, built, empty_home):
    for file in shutil.copytree(source, Path("grey")).rglob("*).png"):
        Image.open(file).convert("L").save(file)
    assert contents(usbench.download(TINY, source="grey")) == contents(built)


def test_missing_altered_and_unreadable_images_are_named_together(source, empty_home):
    copy = shutil.copytree(source, Path("copy"))
    # A namesake in another folder, like a low-quality partner, is not the image.
    (copy / "low").mkdir()
    (copy / "normal/normal (1).png").unlink()
    Image.new("L", (9, 9)).save(copy / "low/normal (1).png")
    pixels = np.array(Image.open(copy / "benign/benign (2).png"))
    pixels[3, 3] ^= 1
    Image.fromarray(pixels).save(copy / "benign/benign (2).png")
    (copy / "benign/benign (4).png").write_bytes(b"\x89PNG")
    message = cli("download", TINY, "--source", copy, ok=False).stderr
    assert "1 missing: normal/normal (1).png" in message
    assert "1 altered: benign/benign (2).png" in message
    assert "1 unreadable: benign/benign (4).png" in message
    assert not (empty_home / TINY).exists()


def test_a_wrong_source_says_what_is_wrong(source, empty_home):
    Path("folder").mkdir()
    whole = zipped(source, Path("folder/x.zip")).read_bytes()
    Path("cut.zip").write_bytes(whole[:5000])
    for name, cause in {"no": "not exist", "cut.zip": "whole zip", "folder": "x.zip, give"}.items():
        assert cause in cli("download", TINY, "--source", name, ok=False).stderr


def with_urls(*urls):
    task = get_task(TINY)
    return replace(task, targets=replace(task.targets, urls=urls))


def test_the_network_path_moves_on_to_a_source_that_works(source, built, empty_home, tmp_path):
    zipped(source, tmp_path / "good.zip")
    (tmp_path / "page.zip").write_text("<html>Sign in</html>")
    with serving(tmp_path) as url:
        folder = usbench.download(with_urls(*(f"{url}/{n}.zip" for n in ("gone", "page", "good"))))
    assert contents(folder) == contents(built)
    assert not list(empty_home.rglob("*.zip"))


def test_with_no_source_answering_it_says_what_to_do(empty_home, tmp_path):
    with serving(tmp_path) as url, pytest.raises(usbench.UsbenchError) as raised:
        usbench.download(with_urls(f"{url}/gone.zip", "http://127.0.0.1:9/closed.zip"))
    for part in ("404", "did not answer", "example.org/tiny", f"download {TINY} --source Tiny.zip"):
        assert part in str(raised.value)


def test_bare_download_carries_on_past_a_failure(source, empty_home, monkeypatch):
    for name in set(installed_tasks()) - {"zoom-busi", TINY}:
        monkeypatch.delitem(installed_tasks(), name)
    result = cli("download", "--source", source, ok=False)
    assert "zoom-busi: missing" in result.stderr
    assert f"{TINY}: ready" in result.stdout
    assert len(eval(result.stdout.splitlines()[-1], {"datasets": datasets})) == 16


def test_a_second_run_needs_no_source_and_writes_nothing(home):
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    cli("download", TINY)
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before


@pytest.mark.parametrize("renames", [1, 3, 4, 5, 8, 17])
def test_a_killed_download_leaves_only_whole_splits(renames, source, built, empty_home):
    killed_at_rename(renames, "download", TINY, "--source", source)
    left, whole = contents(empty_home / TINY / "data"), contents(built / "data")
    splits = {path.parent for path in left}
    assert left == {path: content for path, content in whole.items() if path.parent in splits}
    assert not splits or (empty_home / TINY / "README.md").exists()
    cli("download", TINY, "--source", source)
    assert contents(empty_home / TINY) == contents(built)


def test_two_downloads_at_once(source, built, empty_home):
    runs = [subprocess.Popen(command("download", TINY, "--source", source)) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert contents(empty_home / TINY) == contents(built)


def test_a_corrupt_shard_is_refused_and_then_rebuilt(source, built, home):
    (shard,) = (home / TINY / "data/test").glob("*.parquet")
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    assert f"{shard} is damaged" in cli("evaluate", "bicubic", TINY, ok=False).stderr
    cli("download", TINY, "--source", source)
    assert contents(home / TINY) == contents(built)


def test_a_different_degradation_does_not_earn_the_fingerprint(source, empty_home, monkeypatch):
    task = get_task(TINY)
    monkeypatch.setattr(Zoom, "degrade", lambda self, crop, shape, random: np.ones(shape, np.uint8))
    with pytest.raises(usbench.UsbenchError, match="fingerprint"):
        usbench.download(task, source=source)


@pytest.mark.parametrize("streaming", [False, True])
def test_plain_load_dataset_gives_the_rows(streaming, source, built):
    rows = list(datasets.load_dataset(str(built), split="test", streaming=streaming))
    assert list(rows[0])[:5] == ["id", "group", "condition", "input", "target"]
    row = next(row for row in rows if row["id"] == "normal-007_x2")
    expected = Image.open(source / "normal/normal (7).png").convert("L").crop((0, 0, 104, 76))
    assert np.array_equal(row["target"], expected)
    assert np.array_equal(row["input"], expected.resize((52, 38), Image.BICUBIC))
    assert [row[name] for name in ("scale", "height", "width", "class")] == [2, 76, 104, "normal"]


def test_lite_is_the_central_crop_as_numpy(source, built):
    row = usbench.load(TINY, "lite")[0]
    whole = np.asarray(Image.open(source / "normal/normal (9).png").convert("L"))
    assert row["id"] == "normal-009-lite_x2"
    assert np.array_equal(row["target"], whole[5:245, 11:251])


def test_a_partly_built_task_loads(source, empty_home):
    cli("download", TINY, "--source", source, "--split", "lite")
    assert list(datasets.load_dataset(cli("path", TINY).stdout.strip())) == ["lite"]
    assert f"usbench download {TINY}" in cli("evaluate", "bicubic", TINY, ok=False).stderr


def test_loading_never_uses_a_stale_cache(home):
    task, folder = get_task(TINY), home / TINY / "data/lite"
    assert len(datasets.load_dataset(str(home / TINY), split="lite")) == 2
    assert len(usbench.load(TINY, "lite")) == 2
    (shard,) = folder.glob("*.parquet")
    pq.write_table(pq.read_table(shard).slice(0, 1), shard)
    store.write_index(task, "lite", folder, [shard])
    write_local_card(task)
    assert len(datasets.load_dataset(str(home / TINY), split="lite")) == 1
    assert len(usbench.load(TINY, "lite")) == 1


def test_a_wrong_source_is_refused_although_the_task_is_installed(home, source, built):
    Path("empty").mkdir()
    for wrong in ("nowhere", "empty"):
        assert "ready" not in cli("download", TINY, "--source", wrong, ok=False).output
    assert "takes no source" in cli("download", "rf-tiny", "--source", source, ok=False).stderr
    assert "ready" in cli("download", TINY, "--source", source).stdout
    assert contents(home / TINY) == contents(built)
