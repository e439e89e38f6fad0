"""Tasks of one's own, from folders as people keep them."""

import csv
import json
import re
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import datasets
import numpy as np
import pydicom
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from scipy.signal import fftconvolve, gausspulse

import usbench
from support import ROOT, cli, contents, killed_at_rename, speckle
from usbench.own_tasks.grouping import leaks, split_groups
from usbench.own_tasks.layout import Place, places_of
from usbench.own_tasks.reading import FileReader, Frame, Reading
from usbench.tasks import get_task

SECRET = "Zebedee"


@pytest.fixture(autouse=True)
def _own_home(empty_home):
    pass


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def scan(seed, shape=(48, 56)):
    """Dim and smooth enough that the mask takes none of it for an overlay."""
    return speckle(seed, shape) // 3


def scans(*names, shape=(48, 56)):
    for seed, name in enumerate(names):
        save(f"scans/{name}.png", scan(seed, shape))


def table(home, name="lab"):
    with (home / "own-tasks" / name / "files.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def splits_of_files(home):
    return {Path(line["file"]).stem: line["split"] for line in table(home)}


def assert_names_nobody(home):
    """In the rows, the card, a result, exported inputs or the site."""
    cli("export", "lab", "--split", "lite", "--out", "shown")
    cli("leaderboard", "lab", "--html", "shown/site")
    assert not list(Path("shown/site").rglob("*.png"))
    stored = contents(home) | contents(Path("shown"))
    assert {path.suffix for path in stored} >= {".parquet", ".md", ".json", ".html"}
    naming = [p.name for p, data in stored.items() if SECRET.encode() in bytes(p) + data]
    assert naming == ["files.csv"]
    for row in usbench.load("lab", "test").remove_columns(["input", "target"]):
        assert SECRET not in str(row)


def test_a_folder_of_patients(empty_home):
    folder = Path(f"{SECRET} export")
    for patient in range(11):
        for view in range(1 + patient % 3):
            name = f"{folder}/all/{SECRET} {patient}/visit/{SECRET} {view}"
            save(f"{name}.png", image := scan(10 * patient + view, (48 + patient, 56)))
            save(f"{name}_mask.png", image)
            save(f"{name}_tumor.png", image > 30)
    # The same image again, as RGB in another format, makes patients 0 and 10 one.
    save(folder / f"all/{SECRET} 10/again.bmp", np.dstack([scan(0)] * 3))
    (folder / f"all/{SECRET} 3/cut.png").write_bytes(Path(f"{name}.png").read_bytes()[:99])
    (folder / "notes.txt").write_text("")
    before = contents(folder)

    said = cli("add-task", "lab", folder).stdout
    assert "Found 22 images in 22 files" in said
    assert "masks and blank images (42)" in said
    assert "3/cut.png: truncated, damaged" in said
    assert "10 groups, joining files by subfolder (11), repeated image (1)" in said
    assert "Masked 0.0%" in said
    assert contents(folder) == before

    used = {line["id"]: line for line in table(empty_home) if line["id"]}
    pixels = {name: Image.open(line["file"]).convert("L") for name, line in used.items()}
    shutil.rmtree(folder)
    loaded = datasets.load_dataset(cli("path", "lab").stdout.strip())
    seen, groups = defaultdict(set), defaultdict(set)
    for split in ("train", "validation", "test"):
        for row_id, group in zip(loaded[split]["id"], loaded[split]["group"], strict=True):
            name = row_id.split("_")[0]
            seen[re.search(r"all.\w+ (\d+)", used[name]["file"])[1]].add((split, group))
            seen[pixels[name].tobytes()].add((split, group))
            groups[split].add(group)
    assert len(seen) == 11 + 21
    assert {len(places) for places in seen.values()} == {1}
    assert [len(each) for each in groups.values()] == [7, 1, 2]

    def repeat(input, *, shape, condition):
        return np.kron(input, np.ones((2, 2)))

    by_group = defaultdict(list)
    for name, line in used.items():
        if line["split"] == "test":
            width, height = (side // 2 for side in pixels[name].size)
            target = pixels[name].crop((0, 0, 2 * width, 2 * height))
            small = np.asarray(target.resize((width, height), Image.BICUBIC), float)
            error = np.mean((np.kron(small, np.ones((2, 2))) - np.asarray(target)) ** 2)
            by_group[line["group"]].append(10 * np.log10(255**2 / error))
    scores = np.concatenate(list(by_group.values()))
    sums = [np.sum(np.subtract(each, scores.mean())) for each in by_group.values()]
    half = stats.t.ppf(0.975, 1) * np.sqrt(2 * np.sum(np.square(sums))) / len(scores)
    result = usbench.evaluate(repeat, "lab", conditions=["x2"])
    ours = result.conditions["x2"]["tissue_psnr"]
    assert (ours.mean, ours.high) == pytest.approx((scores.mean(), scores.mean() + half), abs=1e-3)

    usbench.submit(result, "Repeat", "none")
    assert_names_nobody(empty_home)
    assert "--allow-clinical" in cli("publish", "lab", "--to", "me", ok=False).stderr


def echoes(seed, shape, fs, fc):
    pulse = gausspulse(np.arange(-60, 61) / fs, fc, 0.7)
    return 900 * fftconvolve(np.random.default_rng(seed).normal(size=shape), pulse[:, None], "same")


def test_a_folder_of_rf_frames_of_different_sizes_and_rates(empty_home):
    for patient in range(6):
        (folder := Path(f"rf/{SECRET} {patient}")).mkdir(parents=True)
        shape, fs, fc = (500 + 90 * patient, 20 + 4 * patient), 30e6 + 5e6 * patient, 5e6
        np.savez(folder / f"{SECRET}.npz", rf=echoes(patient, shape, fs, fc).astype("i2"), fs=fs)
        scipy.io.savemat(folder / "b.mat", {SECRET: echoes(10 + patient, (700, 24), 20e6, 3e6).T})
    np.save(folder / "again.npy", np.load(f"rf/{SECRET} 0/{SECRET}.npz")["rf"].astype(float))
    (folder / "cut.npy").write_bytes((folder / "again.npy").read_bytes()[:999])
    save(folder / "preview.png", scan(0))

    said = cli("add-task", "lab", "rf").stdout
    assert "Found 13 RF frames in 13 files" in said
    assert "5/cut.npy: truncated, damaged" in said
    assert "images among RF (1)" in said
    shutil.rmtree("rf")
    used = {line["id"]: line for line in table(empty_home) if line["id"]}
    seen, shapes = defaultdict(set), set()
    for split in ("train", "validation", "test"):
        for row in usbench.load("lab", split):
            target = np.stack(row["target"])
            seen[Path(used[row["id"].split("_")[0]]["file"]).parent].add(split)
            seen[target.tobytes()].add(split)
            shapes.add(target.shape)
            power = np.square(np.abs(np.fft.rfft(target, axis=0))).mean(1)
            centre = np.fft.rfftfreq(len(target)) @ power / power.sum()
            assert (centre, target.std()) == pytest.approx((0.85 / 4, 1), rel=0.08)
    assert len(seen) == 6 + 12
    assert {len(splits) for splits in seen.values()} == {1}
    assert {lines for _, lines in shapes} == {20, 24, 28, 32, 36, 40}

    rows = [row for row in usbench.load("lab", "test") if row["condition"] == "snr30"]
    pairs = [(np.stack(row["input"]), np.stack(row["target"])) for row in rows]
    expected = [10 * np.log10(np.sum(y**2) / np.sum((x / 2 - y) ** 2)) for x, y in pairs]
    result = usbench.evaluate(lambda input, **_: input / 2, "lab", conditions=["snr30"])
    assert result.samples.scores["snr30"]["ser"] == pytest.approx(expected, abs=1e-3)
    usbench.submit(result, "Half", "none")
    assert_names_nobody(empty_home)

    pairs = usbench.training_pairs("lab", seed=0)
    smallest = np.min([t.shape for t in get_task("lab").targets.listing("train")], axis=0)
    assert {pairs[index]["input"].shape for index in range(20)} == {(1, *smallest)}
    cli("train-baseline", "wiener", "--task", "lab", "--out", "fitted")
    fitted, plain = (
        usbench.evaluate(method, "lab", weights=weights).conditions["snr30"]["ser"].mean
        for method, weights in (("wiener", "fitted"), ("identity", None))
    )
    assert fitted > plain + 5


def write_dicom(path, frames, patient):
    header = pydicom.Dataset()
    header.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    header.set_pixel_data(np.array(frames), "MONOCHROME2", 8)
    header.PatientID, header.StudyInstanceUID = patient, pydicom.uid.generate_uid()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)


def test_a_dicom_patient_and_a_loop_are_each_a_group(empty_home):
    write_dicom("scans/IM1", [scan(seed) for seed in range(9)], SECRET)
    write_dicom(f"scans/IM2.{SECRET}", [scan(10), scan(11)], SECRET)
    for seed in (20, 30):
        write_dicom(f"scans/IM{seed}.dcm", [scan(seed), 0 * scan(seed)], "Anonymous")
    said = cli("add-task", "lab", "scans", "--frames", 3, "--test-only").stdout
    assert "Took 3 evenly spaced frames from 1 longer file" in said
    groups = defaultdict(set)
    for line in table(empty_home):
        groups[line["group"]].add(f"{Path(line['file']).stem}:{line['frame']}")
    expected = [["IM1:1", "IM1:5", "IM1:9", "IM2:1", "IM2:2"], ["IM20:1"], ["IM30:1"]]
    assert sorted(map(sorted, groups.values())) == expected
    assert list(get_task("lab").splits) == ["test", "lite"]
    assert_names_nobody(empty_home)


def test_split_folders_are_kept_without_what_would_leak(empty_home):
    scans("Train/images/a", "Train/images/b", "val/images/c", "test/images/d", "stray")
    shutil.copy("scans/test/images/d.png", "scans/Train/images/copy.png")
    save("scans/test/labels/e.jpg", np.pad(np.full((20, 20), 255, np.uint8), 40))
    for split, seed in (("Train", 8), ("test", 9)):
        write_dicom(f"scans/{split}/images/{split}.dcm", [scan(seed)] * 2, SECRET)
    said = cli("add-task", "lab", "scans").stdout
    assert "more held-out split (2)" in said
    assert "subfolder (" not in said
    assert splits_of_files(empty_home) == dict.fromkeys(["copy", "stray", "e", "Train"], "") | {
        "a": "train",
        "b": "train",
        "c": "validation",
        "d": "test",
        "test": "test",
    }


@pytest.mark.parametrize(
    ("names", "depth", "subfolders"),
    [
        ("a.png p/b.png p/q/c.png", 1, [None, "p", "p"]),
        ("zip/zip/p/a.png zip/zip/q/b.png", 1, ["p", "q"]),
        ("benign/p/a.png benign/q/b.png normal/c.png", 2, ["benign/p", "benign/q", None]),
        ("benign/a.png normal/b.png", 0, [None, None]),
        ("images/train/p/a.png images/test/q/b.png", 1, ["p", "q"]),
    ],
)
def test_which_subfolder_is_a_group(names, depth, subfolders):
    places = places_of(list(map(Path, names.split())), Path(), depth, test_only=False)
    assert [place.subfolder for place in places.values()] == subfolders


@given(
    files=st.lists(
        st.tuples(st.sets(st.integers(0, 60), min_size=1, max_size=3), *[st.integers(0, 30)] * 3),
        min_size=1,
        max_size=30,
    ),
    given_splits=st.booleans(),
)
def test_nothing_that_files_share_crosses_splits(files, given_splits):
    readings, places = {}, {}
    for number, (images, patient, subfolder, split) in enumerate(files):
        frames = [Frame(1, f"image {image}", (1, 1)) for image in images]
        readings[Path(str(number))] = Reading("", frames, patient=f"patient {patient}")
        split = ("train", "validation", "test")[split % 3] if given_splits else None
        places[Path(str(number))] = Place(split, str(subfolder))
    leaking = leaks(readings, places)
    assert all(places[file].split in ("train", "validation") for file in leaking)
    kept = {file: place for file, place in places.items() if file not in leaking}
    seen = defaultdict(set)
    for split, groups in split_groups(readings, kept).items():
        for index, group in enumerate(groups):
            for file in group:
                assert kept.pop(file).split in (None, split)
                for shared in (places[file], readings[file].patient, *readings[file].frames):
                    seen[shared].add((split, index))
    assert not kept
    assert {len(each) for each in seen.values()} == {1}


def test_classes_that_look_like_patients_are_warned_of():
    scans(*(f"{kind}/{n}" for kind in ("benign", "normal") for n in range(20)), shape=(32, 32))
    assert "40 files are in only 2 subfolders" in cli("add-task", "lab", "scans").stdout
    cli("remove-task", "lab")
    said = cli("add-task", "lab", "scans", "--group-depth", 0).stdout
    assert "Warning" not in said
    assert "train      28 images in 28 groups" in said


def test_renamed_files_give_the_same_task(empty_home):
    scans(*"abcd")
    first = usbench.add_task("lab", "scans").fingerprint
    usbench.remove_task("lab")
    Path("scans/a.png").rename("scans/z\x1b[31m é.PNG")
    assert usbench.add_task("lab", Path("scans")).fingerprint == first


@pytest.mark.parametrize(("renames", "most_read_again"), [(44, 35), (49, 0)])
def test_a_killed_run_is_no_task_and_resumes(renames, most_read_again, empty_home, monkeypatch):
    scans(*range(44), shape=(32, 32))
    killed_at_rename(renames, "add-task", "lab", "scans")
    assert "no task 'lab'" in cli("path", "lab", ok=False).stderr
    read, original = [], FileReader._read
    monkeypatch.setattr(FileReader, "_read", lambda *given: read.append(1) or original(*given))
    cli("add-task", "lab", "scans")
    assert len(read) <= most_read_again
    resumed = contents(empty_home / "lab"), contents(empty_home / "own-tasks")
    cli("remove-task", "lab")
    cli("add-task", "lab", "scans")
    assert resumed == (contents(empty_home / "lab"), contents(empty_home / "own-tasks"))


def test_removal_leaves_nothing_of_ours_and_everything_else(empty_home):
    scans(*"abc")
    usbench.add_task("lab", "scans")
    usbench.load("lab", "lite")
    usbench.training_pairs("lab", patch=8)
    assert "already a task lab" in cli("add-task", "lab", "scans", ok=False).stderr
    (empty_home / "lab/notes.txt").write_text("mine")
    before = contents(Path("scans"))
    cli("remove-task", "lab")
    left = {path.name for path in contents(empty_home)} - {".lock", "verified.json"}
    assert (left, contents(Path("scans"))) == ({"notes.txt"}, before)
    cli("verify")
    assert "is in the way" in cli("add-task", "lab", "scans", ok=False).stderr
    for name in ("lab", "zoom-busi", "..", "", str(Path("scans").absolute())):
        cli("remove-task", name, ok=False)
    assert (empty_home / "lab/notes.txt").exists()
    assert contents(Path("scans")) == before


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ("a", "zoom-busi scans", "built-in"),
        ("a", "../Lab scans", "as in lab"),
        ("a", "leaderboards scans", "reserved"),
        ("a", "lab scans/a.png", "is not a folder"),
        ("a", "lab missing", "does not exist"),
        ("a", "lab scans --fs 40e6", "are for RF"),
        ("a", "lab scans --frames 0", "1 or more"),
        ("a_mask", "lab scans", "a_mask.png: segmentation masks"),
        ("train/a val/b", "lab scans", "no usable file in one named test"),
        ("p/a q/b test/c", "lab scans", "2 of its 3 files are outside them"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(files, arguments, message, empty_home):
    scans(*files.split())
    assert message in cli("add-task", *arguments.split(), ok=False).stderr
    assert {path.name for path in contents(empty_home)} <= {".lock"}


def test_a_folder_given_as_a_task_gets_a_command_that_works():
    save("My Scans/a.png", scan(0))
    message = cli("evaluate", "bicubic", "My Scans", ok=False).stderr
    cli(*shlex.split(re.search("usbench (add-task .*)", message)[1]))
    assert "give my-scans in its place" in message
    assert "+0.00" in cli("evaluate", "bicubic", "my-scans").stdout


def test_damage_is_named_and_stops_no_other_task(empty_home):
    scans("a")
    usbench.add_task("lab", "scans")
    rows = contents(empty_home / "lab")
    shutil.rmtree(empty_home / "lab/data/test")
    assert contents(usbench.download("lab")) == rows
    shutil.rmtree(empty_home / "lab/data/test")
    (kept,) = (empty_home / "own-tasks/lab/targets").iterdir()
    save(kept, scan(1))
    assert f"{kept} is damaged" in cli("evaluate", "bicubic", "lab", ok=False).stderr

    path = empty_home / "own-tasks/lab/task.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    assert "newer usbench" in cli("path", "lab", ok=False).stderr
    path.write_text("{")
    listed = cli("tasks")
    assert ("zoom-busi" in listed.stdout, f"{path} is damaged" in listed.stderr) == (True, True)
    cli("remove-task", "lab")


def test_the_readmes_commands_run_and_keep_entries_out_of_a_checkout(empty_home):
    Path("usbench").mkdir()
    Path("leaderboards").mkdir()
    Path("leaderboards/verified.json").write_text("{}")
    for seed, (split, side) in enumerate((("train", 116), ("test", 32), ("test", 32))):
        save(f"my-scans/{split}/{seed}.png", scan(seed, (side, side)))
    section = (ROOT / "README.md").read_text("utf-8").split("## Your own data")[1].split("```")[1]
    for line in re.sub(r"--steps \d+", "--steps 1", section).splitlines()[1:]:
        last = cli(*shlex.split(line, comments=True)[1:])
    assert "bicubic" in last.stdout
    cli("submit", "tuned", "--name", "Tuned", "--training-data", "extra")
    board = cli("leaderboard", "thyroid", "--format", "markdown").stdout
    assert "extra (zoom-busi + thyroid)" in board
    assert list(contents(Path("leaderboards"))) == [Path("verified.json")]
