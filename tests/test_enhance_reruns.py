"""Running `enhance` again loses nothing, and gives what a fresh run would."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import usbench
from support import ROOT, cli, contents, speckle

SOURCE, OUTPUT = Path("scans/a.png"), Path("out/a.png")


def enhance(*more, source="scans", out="out", ok=True):
    return cli("enhance", source, "--method", "lanczos", "--out", out, *more, ok=ok).stderr


def save(path, seed):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(speckle(seed, (20, 24))).save(path)


@pytest.fixture
def first():
    """What a first run wrote for `SOURCE`."""
    save(SOURCE, 0)
    enhance()
    return OUTPUT.read_bytes()


@pytest.mark.parametrize("touch", [lambda: SOURCE.chmod(0o600), lambda: save(SOURCE, 1)])
def test_an_edited_output_is_kept_and_the_rest_are_done(first, touch):
    save(OUTPUT, 2)
    edited = OUTPUT.read_bytes()
    touch()
    save("scans/b.png", 3)
    assert "a.png may have been edited" in enhance(ok=False)
    assert OUTPUT.read_bytes() == edited
    assert Path("out/b.png").exists()
    enhance("--overwrite")
    assert Image.open(OUTPUT).size == (48, 40)


@pytest.mark.parametrize("more", [(), ("--overwrite",)])
def test_the_last_good_output_outlives_a_damaged_input(first, more):
    SOURCE.write_bytes(SOURCE.read_bytes()[:99])
    assert "truncated" in enhance(*more, ok=False)
    assert OUTPUT.read_bytes() == first
    save(SOURCE, 1)
    enhance()
    assert OUTPUT.read_bytes() != first


def test_an_emptied_output_is_made_again(first):
    OUTPUT.write_bytes(b"")
    enhance()
    assert OUTPUT.read_bytes() == first


def test_one_flipped_bit_in_an_output_does_not_count_as_done(first):
    times = OUTPUT.stat()
    OUTPUT.write_bytes(first[:99] + bytes([first[99] ^ 1]) + first[100:])
    os.utime(OUTPUT, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "a.png may have been edited" in enhance(ok=False)


def test_earlier_outputs_and_pictures_are_not_enhanced(first):
    enhance("--picture", out="scans/x2")
    enhance("--picture", source=SOURCE, out="scans/big.png")
    Path("scans/big.png").unlink()
    assert "folders of earlier outputs (1)" in enhance("--scale", 3, out="scans/x3")
    assert [path.name for path in Path("scans/x3").rglob("*.png")] == ["a.png"]


def test_linked_subfolders_are_read_once(first):
    save("elsewhere/b.png", 1)
    save("scans/real/c.png", 2)
    for name, target in {
        "linked": "elsewhere",
        "alias": "scans/real",
        "loop": "scans",
        "gone": "x",
    }.items():
        Path("scans", name).symlink_to(Path(target).absolute())
    said = enhance()
    assert "links to folders already read (2), broken links and special files (1)" in said
    written = {path.as_posix() for path in Path("out").rglob("*.png")}
    assert written == {"out/a.png", "out/linked/b.png", "out/real/c.png"}


def test_runs_that_share_a_folder_do_not_forget_each_other():
    for name in ("a.png", "b.png"):
        save(name, 0)
        enhance(source=name)
    before = contents(Path("out"))
    enhance(source="a.png")
    assert contents(Path("out")) == before


def test_a_function_that_is_named_like_a_method_is_not_taken_for_it():
    def lanczos(input, *, shape, condition):
        return np.full(shape, 99.0)

    save(SOURCE, 0)
    usbench.enhance("scans", "out", method=lanczos)
    assert "exists" in enhance(ok=False)


@pytest.fixture
def released():
    """0.1.0's run of `enhance scans --method lanczos --out scans/x2`, as if made here."""
    shutil.copytree(ROOT / "tests/released/enhance/scans", "scans")
    record = Path("scans/x2/enhance.jsonl")
    settings, *entries = map(json.loads, record.read_text().splitlines())
    settings["source"] = str(Path("scans").resolve())
    for entry in entries:  # a copy has its own times
        status = Path("scans", entry["file"]).stat()
        entry["source"][1:] = status.st_mtime_ns, status.st_ctime_ns
    record.write_text("\n".join(map(json.dumps, [settings, *entries])))
    return contents(record.parent)


def test_a_released_run_is_resumed_and_its_outputs_stay(released):
    save("scans/c.png", 2)
    for _ in range(2):
        enhance(out="scans/x2")
    now = contents(Path("scans/x2"))
    assert now.keys() - released.keys() == {Path("c.png"), Path(".lock")}
    assert all(now[path].startswith(content) for path, content in released.items())


@pytest.mark.parametrize("more", [(), ("--picture",)])
def test_a_released_output_is_never_replaced_unasked(released, more):
    """Its record cannot show that it was not edited."""
    if not more:
        save(SOURCE, 5)
    assert "pass --overwrite" in enhance(*more, out="scans/x2", ok=False)
    assert Path("scans/x2/a.png").read_bytes() == released[Path("a.png")]
