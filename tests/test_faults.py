"""Kills, full disks, read-only folders, damaged files and oversized input."""

import http.server
import importlib
import io
import os
import random
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import usbench
from support import TINY, cli, command, contents, killed_at_rename, serving, speckle
from usbench.plumbing.files import cache_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="makes faults by Linux's limits")

SUBMIT = "submit", "predictions", "--name", "mine", "--training-data", "none"
# Each writing command, what it writes to, and how many files it puts in place at least.
# `download` and `train-baseline` are killed in their own test files.
WRITERS = {
    "export": (("export", TINY, "--out", "out"), "out", 17),
    "predict": (("predict", "lanczos", TINY, "--out", "out"), "out", 18),
    "enhance": (("enhance", "mine", "--method", "lanczos", "--out", "out"), "out", 5),
    "video": (("enhance", "mine/0.png", "--method", "lanczos", "--out", "out/0.mp4"), "out", 1),
    "simulate": (
        ("simulate", "--scatterers", "points.npz", "--engine", "exact", "--out", "out/rf.npz"),
        "out",
        1,
    ),
    "site": (("leaderboard", TINY, "--html", "out"), "out", 1),
    "submit": (SUBMIT, "home/leaderboards", 1),
    "verify": (
        ("verify", "lanczos", "--add", "--task", TINY, "--split", "test"),
        "home/leaderboards",
        1,
    ),
}


@pytest.fixture
def inputs(home):
    Path("mine").mkdir()
    for number in range(4):
        Image.fromarray(speckle(number, (60, 70))).save(f"mine/{number}.png")
    np.savez("points.npz", positions=[[0, 0, 0.02]], amplitudes=[1.0])
    usbench.predict("lanczos", TINY, "predictions")


def written(folder):
    """Without hidden files, and with only the names of files that hold timings."""
    return {
        path: content * (path.suffix not in (".json", ".jsonl"))
        for path, content in contents(Path(folder)).items()
        if not path.name.startswith(".")
    }


def assert_a_rerun_finishes(arguments, folder):
    left = written(folder)
    cli(*arguments)
    resumed = written(folder)
    shutil.rmtree(folder)
    cli(*arguments)
    assert resumed == written(folder)
    assert left.items() <= resumed.items()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("seed", range(2))
def test_a_kill_leaves_only_whole_files_and_a_rerun_finishes(name, seed, inputs):
    arguments, folder, files = WRITERS[name]
    cli(*arguments)  # so that no compiled code is left to cache
    shutil.rmtree(folder)
    killed_at_rename(random.Random(f"{name} {seed}").randint(1, files), *arguments)
    assert_a_rerun_finishes(arguments, folder)


@contextmanager
def disk_that_holds(size):
    """A write past this size fails, midway, as on a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_named_and_a_rerun_finishes(name, inputs):
    arguments, folder, _ = WRITERS[name]
    cli(*arguments)
    shutil.rmtree(folder)
    with disk_that_holds(1000):
        message = cli(*arguments, ok=False).stderr
    assert f"{Path(folder).name}{os.sep}" in message
    assert "File too large" in message or "is the disk full" in message
    assert not list(Path(folder).rglob("*.partial"))
    assert_a_rerun_finishes(arguments, folder)


def test_a_full_disk_during_a_download(source, built, empty_home, tmp_path):
    shutil.make_archive("Tiny", "zip", source)
    with serving(tmp_path) as url:
        for origin in (source, f"{url}/Tiny.zip"):
            with disk_that_holds(50_000):
                message = cli("download", TINY, "--source", origin, ok=False).stderr
            assert str(empty_home) in message
            assert "File too large" in message
    assert contents(usbench.download(TINY, source=source)) == contents(built)


def test_a_full_disk_keeps_the_last_checkpoint(home):
    train = "train-baseline", "swift-zoom", "--task", TINY, "--recipe", "r.toml", "--out", "run"
    Path("r.toml").write_text(
        """
        task = "zoom-tiny"
        network = { kind = "swift-zoom", channels = 8, encoder = { kind = "residual", blocks = 1 } }
        pairs = { patch = 16 }
        loss = { kind = "l1" }
        schedule = { steps = 4, batch = 1, learning_rate = 1e-3 }
        validation = { every = 2, conditions = ["x2"] }
        """
    )
    usbench.training_pairs(TINY)
    killed_at_rename(2, *train)
    kept = Path("run/checkpoint.safetensors").read_bytes()
    importlib.import_module("torch._dynamo")  # older optimisers write a file as they import it
    with disk_that_holds(1000):
        assert "checkpoint.safetensors: File too large" in cli(*train, ok=False).stderr
    assert Path("run/checkpoint.safetensors").read_bytes() == kept
    assert "resuming at step 2" in cli(*train).stderr


def test_a_read_only_data_folder_can_be_scored_against_and_is_named_on_writing(inputs, home):
    # Root ignores permissions unless it gives that right up.
    plain = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    before = contents(home)
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    try:
        reading = ("score", "predictions"), ("evaluate", "swift-zoom", TINY, "--split", "lite")
        for arguments in (*reading, SUBMIT, ("download", "zoom-sim")):
            done = subprocess.run([*plain, *command(*arguments)], capture_output=True, text=True)
            if arguments in reading:
                assert done.returncode == 0, done.stderr
            else:
                assert done.stderr.splitlines()[-1].startswith(f"Error: {home}")
                assert "Permission denied" in done.stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert contents(home) == before


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_load_refuses_a_damaged_shard(home):
    flip_a_bit(next((home / TINY / "data/test").glob("*.parquet")))
    with pytest.raises(usbench.UsbenchError, match=f"usbench download {TINY} --split test"):
        usbench.load(TINY)


@pytest.mark.parametrize(
    "damage",
    [
        None,
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-999] + bytes([content[-999] ^ 1]) + content[-998:],
    ],
    ids=["deleted", "emptied", "cut", "one bit"],
)
def test_damaged_cache_files_are_made_again(damage, home):
    def used():
        pair = usbench.training_pairs(TINY, patch=16, seed=0)[0]
        return [pair["input"].tolist(), [row["input"].tolist() for row in usbench.load(TINY)]]

    expected = used()
    for pattern in ("*.raw", "*.arrow"):
        (path,) = cache_folder().rglob(pattern)
        content = path.read_bytes()
        path.unlink()
        if damage:
            path.write_bytes(damage(content))
        assert used() == expected


def test_a_damaged_result_is_named_and_the_other_entries_still_show(inputs, home):
    cli("submit", "predictions", "--name", "other", "--training-data", "none")
    cli(*SUBMIT)
    (path,) = home.glob("leaderboards/*/*/mine.json")
    path.write_bytes(path.read_bytes()[:-50])
    board = cli("leaderboard", TINY).output
    assert "other" in board
    assert "mine.json" in board.replace("\n", "")
    assert str(path) in cli("verify", ok=False).stderr
    cli(*SUBMIT, "--overwrite")


def png_header(path, height, width):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")


def npz_headers(path, **shapes):
    with zipfile.ZipFile(path, "w") as archive:
        for name, shape in shapes.items():
            header = io.BytesIO()
            described = {"descr": "<f8", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(header, described)
            archive.writestr(f"{name}.npy", header.getvalue())


def expanding_archive(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("normal/normal (7).png", "w") as member,
    ):
        for _ in range(110):
            member.write(bytes(10_000_000))


ENHANCE = "enhance", "--out", "out", "--method"


@pytest.mark.parametrize(
    ("make", "arguments", "cause"),
    [
        (
            lambda: png_header("x.png", 60_000, 60_000),
            (*ENHANCE, "lanczos", "x.png"),
            "64,000,000 pixels",
        ),
        (
            lambda: png_header("x.png", 7000, 7000),
            (*ENHANCE, "lanczos", "x.png", "--scale", 9),
            "1,200,000,000",
        ),
        (
            lambda: npz_headers("x.npz", rf=(65_536, 4096)),
            (*ENHANCE, "identity", "x.npz"),
            "samples a frame",
        ),
        (
            lambda: npz_headers("x.npz", rf=(9000, 2048, 128)),
            (*ENHANCE, "identity", "x.npz"),
            "samples a file",
        ),
        (
            lambda: npz_headers("x.npz", positions=(10**8, 3), amplitudes=(10**8,)),
            ("simulate", "--scatterers", "x.npz", "--out", "rf.npz"),
            "20,000,000",
        ),
        (
            lambda: expanding_archive("x.zip"),
            ("download", TINY, "--source", "x.zip"),
            "1 unreadable",
        ),
    ],
)
def test_input_past_a_limit_is_refused_within_a_gigabyte(make, arguments, cause, empty_home):
    make()
    capped = ["prlimit", f"--data={10**9}", *command(*arguments)]
    # Each thread's stack and buffers count against the cap.
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run(capped, capture_output=True, text=True, env=one_thread)
    assert done.returncode == 1
    assert cause in done.stderr


@pytest.mark.parametrize("declared", [True, False])
def test_an_endless_download_is_cut_off(declared, empty_home, monkeypatch):
    class Endless(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            if declared:
                self.send_header("Content-Length", str(10**12))
            self.end_headers()
            with suppress(OSError):
                for _ in range(100):
                    self.wfile.write(bytes(1 << 20))

    if not declared:
        monkeypatch.setattr("usbench.plumbing.fetch.MAX_ARCHIVE_BYTES", 1 << 20)
    with serving(Endless) as url:
        assert "over the limit" in cli("download", TINY, "--source", url, ok=False).stderr
    assert sum(map(len, contents(empty_home).values())) == 0


def test_tables_print_in_a_windows_code_page(home):
    piped = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command("compare", "lanczos", "bicubic"), capture_output=True, env=piped)
    assert done.returncode == 0, done.stderr
    assert "±" in done.stdout.decode("cp1252")
