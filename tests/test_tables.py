import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import usbench
from made_results import NAME, made, shelve
from support import TINY, cli
from usbench.leaderboard.cells import show_hours, show_size
from usbench.scoring.results import Inference, read_result

POINTS = "rf-resolution", "test"


@pytest.fixture
def hostile(home):
    """A result under an awkward name, on the user's own board."""
    (path,) = usbench.submit(usbench.evaluate("lanczos", TINY), NAME, "none")
    return path


def board(form):
    return cli("leaderboard", TINY, "--split", "test", "--format", form).stdout


def test_a_name_stays_text_in_the_terminal(hostile):
    assert NAME in cli("leaderboard", TINY, "--condition", "x2").stdout


def test_a_name_stays_text_in_markdown(hostile):
    tokens = MarkdownIt("commonmark").enable("table").parse(board("markdown"))
    cells = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert [("text", NAME)] in cells


def test_a_name_stays_text_in_csv_and_never_starts_a_formula(hostile):
    usbench.submit(read_result(hostile), "=1+1", "none")
    rows = list(csv.DictReader(io.StringIO(board("csv"))))
    assert {row["method"] for row in rows} == {NAME, "'=1+1"}
    row = next(r for r in rows if (r["subset"], r["condition"], r["metric"]) == ("", "x2", "psnr"))
    assert float(row["low"]) == pytest.approx(read_result(hostile).conditions["x2"]["psnr"].low)


def test_a_name_stays_text_in_latex(hostile):
    escaped = (
        r"\textless{}script\textgreater{}alert(1)\textless{}/script\textgreater{} "
        r"\textbar{} =1+1 {[}red{]} 50\%\_\&"
    )
    assert f"\n{escaped} & " in board("latex")
    assert board("latex").isascii()


def test_a_path_for_a_name_writes_only_in_the_results_folder(home, tmp_path):
    cli("predict", "bicubic", TINY)
    before = set(tmp_path.rglob("*.json"))
    cli("submit", "predictions", "--name", "../x", "--training-data", "none")
    (written,) = set(tmp_path.rglob("*.json")) - before
    assert written.parent == home / "leaderboards" / TINY / "test"


@pytest.fixture
def three(empty_home):
    shelve(*(made(name, *POINTS, gain) for name, gain in (("mid", 1), ("high", 2), ("low", 0))))
    return "leaderboard", POINTS[0], "--split", "test", "--method", "low", "--method", "high"


def latex_rows(text):
    lines = (line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if " & " in line)
    return {name: cells for name, *cells in lines}


@pytest.mark.parametrize("form", ["table", "csv", "latex", "markdown"])
def test_every_format_shows_only_what_was_chosen(form, three):
    choice = "--condition", "snr20", "--condition", "blind", "--metric", "peak_error"
    text = cli(*three, *choice, "--format", form).stdout.replace("\\_", "_")
    assert all(word in text for word in ("low", "high", "snr20", "blind"))
    assert re.search("peak.error", text, re.I)
    assert not re.search(r"\bmid\b|wiener|snr30|overall|point.ser", text, re.I)


def test_a_metric_ranks_in_its_own_direction_among_the_rows_shown(three):
    text = cli(*three, "--condition", "overall", "--format", "csv").stdout
    ranks = pd.read_csv(io.StringIO(text)).set_index(["metric", "method"])["rank"]
    assert dict(ranks["point_ser"]) == {"high": 1, "low": 2}
    assert dict(ranks["peak_error"]) == {"low": 1, "high": 2}
    assert ranks["target_resolved"].isna().all()


def test_latex_marks_the_best_two_in_each_metrics_direction(three):
    choice = "--method", "mid", "--condition", "snr20", "--metric", "ser", "--metric", "axial_fwhm"
    text = cli(*three, *choice, "--format", "latex").stdout
    rows = latex_rows(text)
    assert list(rows)[2:] == ["low", "high", "mid", r"\textit{the target itself}"]
    marks = {name: [re.sub(r"[^a-z]", "", cell) for cell in rows[name]] for name in list(rows)[2:5]}
    assert marks == {"low": ["", "textbf"], "high": ["textbf", ""], "mid": ["underline"] * 2}
    mean = made("low", *POINTS).conditions["snr20"]["ser"].mean
    assert rows["low"][0] == f"{mean:.2f}"
    assert r"\label{tab:rf-resolution-test}" in text


def zoom_table(**choices):
    gains = {NAME: 0, "ours": 1, "twin": 1}
    results = [made(name, "zoom-busi", "test", gain) for name, gain in gains.items()]
    return usbench.board("zoom-busi", "test", methods=results, **choices).to_latex()


def test_latex_has_a_column_pair_a_scale_and_marks_ties_alike():
    rows = latex_rows(zoom_table())
    assert rows[""] == [rf"\multicolumn{{2}}{{c}}{{$\times${n}}}" for n in (1.6, 2, 3, 4, 8)]
    assert len(rows["ours"]) == 10
    assert all(cell.startswith(r"\textbf") for cell in rows["ours"] + rows["twin"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_latex_compiles_and_fits_the_page(columns):
    scales = [f"x{n}" for n in (1.2, 1.4, 1.6, 1.7, 1.8, 1.9, 2, 3, 4, 6, 8, 10)]
    pair = made(NAME, *POINTS), made("ours", *POINTS, 1)
    tables = zoom_table(), zoom_table(conditions=scales), usbench.compare(*pair).to_latex()
    Path("paper.tex").write_text(
        rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}"
        + "\n".join(["", *tables, r"\end{document}"])
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert not re.search(r"Overfull \\hbox \(\d\d+\.", done.stdout)


def test_the_terminals_boards_fit_100_columns(empty_home):
    model = usbench.ModelInfo(recipe="r" * 90, training_hardware="A100 " * 20, training_hours=123.4)
    inference = Inference("8 cores of " + "Xeon " * 20, {"x2": 120.0})
    shelve(made("n" * 80, "zoom-busi", "test", model=model, inference=inference))
    text = cli("leaderboard").stdout
    assert max(map(len, text.splitlines())) <= 100
    assert "…" not in text
    assert "120 s, 8 cores of Xeon" in text


@given(st.floats(1e-4, 1e9), st.integers(1, 10**12))
def test_sizes_and_times_read_plainly(hours, parameters):
    assert float(show_hours(hours)[:-2].replace(",", "")) == pytest.approx(hours, rel=0.05)
    number, unit = re.fullmatch(r"([\d.,]+)([KMB]?)", show_size(parameters)).groups()
    scale = 1000 ** " KMB".index(unit or " ")
    assert float(number.replace(",", "")) * scale == pytest.approx(parameters, rel=0.005)
    assert "e" not in show_hours(hours)


def test_a_board_is_a_frame_with_what_the_result_holds():
    result = made("ours", "zoom-busi", "test", wobble=1)
    frame = usbench.board("zoom-busi", "test", methods=result).to_frame()
    row = frame.set_index(["subset", "condition", "metric"]).loc["benign", "x4", "ssim"]
    expected = result.subsets["benign"]["x4"]["ssim"]
    assert (row["mean"], row.low, row["rank"]) == pytest.approx((expected.mean, expected.low, 1))
