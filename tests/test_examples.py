import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import usbench
from support import ROOT, cli
from usbench.leaderboard.shelves import local_shelf
from usbench.scoring.results import read_result

BICUBIC = (
    read_result(ROOT / "leaderboards/zoom-sim/lite/bicubic.json").conditions["x2"]["psnr"].mean
)


def test_scoring_a_function(capsys):
    runpy.run_path(str(ROOT / "examples/score_a_function.py"))
    assert float(re.search(r"x2 .* psnr (\S+)", capsys.readouterr().out)[1]) > BICUBIC


def test_training_and_submitting():
    runpy.run_path(str(ROOT / "examples/train_and_submit.py"))
    result = read_result(local_shelf().path_for("zoom-sim", "lite", "Sharpen"))
    shutil.rmtree(local_shelf().folder)
    assert result.conditions["x2"]["psnr"].mean > BICUBIC
    assert (result.model.steps, result.model.parameters) == (300, 996)


def test_from_a_network_to_a_paper(capsys):
    example = ROOT / "examples/network_to_paper.py"
    ours = runpy.run_path(str(example))["ours"].conditions["x4"]["tissue_psnr"].mean
    assert re.search(rf"\nOurs & [^&]*{ours:.2f}", Path("table.tex").read_text("utf-8"))
    assert re.search(r"Ours is significantly better than bicubic.*n = 8", capsys.readouterr().out)
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    assert len(example.read_text("utf-8").splitlines()) < 30


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs GNU Octave")
def test_the_file_route_from_matlab():
    script = ROOT / "examples/file_route.m"
    before, after = map(shlex.split, re.findall(r"^% +usbench (.+)", script.read_text(), re.M))
    cli(*before)
    subprocess.run(["octave-cli", "--norc", script], check=True)
    assert "zoom-sim lite" in cli(*after).stdout
    (result,) = usbench.score("predictions")
    assert result.conditions["x2"]["psnr"].mean > BICUBIC


def test_the_demo(capsys):
    runpy.run_path(str(ROOT / "scripts/demo.py"))
    assert "rf-resolution lite: point_ser" in capsys.readouterr().out
    assert Image.open(Path("demo/demo.png")).convert("L").entropy() > 3
