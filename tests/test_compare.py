import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import usbench
from made_results import made, shelve
from support import TINY, cli
from usbench.scoring.statistics import holm, interval, p_value
from usbench.tasks import get_task

POINTS = "rf-resolution", "test"


@given(st.integers(0, 99), st.floats(-0.5, 0.5))
def test_p_values_are_scipys_where_each_group_has_one_row(seed, gain):
    ours, theirs = made("a", *POINTS, gain, 1, seed=seed), made("b", *POINTS, 0, 1, seed=seed)
    tests = usbench.compare(ours, theirs, task=POINTS[0], split="test", conditions="snr30")
    (row,) = tests.to_frame().itertuples()
    expected = scipy.stats.ttest_rel(
        *(result.samples.scores["snr30"]["point_ser"] for result in (ours, theirs))
    )
    assert row.p == row.p_holm == pytest.approx(expected.pvalue, rel=1e-9)
    assert (row.low, row.high) == pytest.approx(expected.confidence_interval())
    assert (row.n, row.groups) == (32, 32)


@given(st.integers(0, 99), st.integers(2, 30))
def test_copies_of_an_image_add_no_evidence(seed, count):
    values = np.random.default_rng(seed).normal(0.3, 1, count)
    p = p_value(values.repeat(3), np.arange(count).repeat(3).astype(str))
    assert p == pytest.approx(scipy.stats.ttest_1samp(values, 0).pvalue)


@given(st.integers(0, 99))
def test_p_is_five_percent_where_an_interval_ends(seed):
    random = np.random.default_rng(seed)
    values, groups = random.normal(size=40), random.integers(9, size=40).astype(str)
    assert p_value(values - interval(values, groups).low, groups) == pytest.approx(0.05)


def test_holms_correction_matches_a_worked_example():
    # In rising order they are multiplied by 5, 4, 3, 2 and 1, and none may fall below the last.
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert holm([0.7, 0.6]) == [1, 1]


def test_several_rivals_are_corrected_together(empty_home):
    shelve(
        made("ours", *POINTS, 0.5, 0.3),
        made("weak", *POINTS, 0, 0.3),
        made("strong", *POINTS, 1, 0.3, ["snr30"]),
        made("twin", *POINTS, 0.5, 0.3),
    )
    arguments = "compare", "ours", "weak", "strong", "twin", "--condition", "snr30"
    arguments += "--condition", "overall", "--metric", "point_ser", "--metric", "peak_error"
    frame = pd.read_csv(io.StringIO(cli(*arguments, "--format", "csv").stdout), na_filter=False)
    assert list(frame.rival) == ["weak", "strong", "twin", "weak", "twin"] * 2
    for _, family in frame.groupby(["metric", frame.condition == "overall"]):
        assert list(family.p_holm) == pytest.approx(holm(list(family.p)))
    verdicts = frame[frame.condition == "snr30"].groupby("metric").better.agg(list)
    assert verdicts["point_ser"] == ["ours", "strong", ""]
    assert verdicts["peak_error"] == ["weak", "ours", ""]
    assert "n = 32" in cli(*arguments).stdout
    said = str(usbench.compare("ours", "weak", "twin", split="test")).splitlines()
    assert [line.split("over ")[-1] for line in said] == ["2 tests)."] * 2 + ["10 tests)."] * 10


def test_a_comparison_reads_as_a_sentence():
    ours, theirs = made("ours", "zoom-busi", "test", -1), made("theirs", "zoom-busi", "test")
    metric = get_task("zoom-busi").rank_by.name
    assert str(usbench.compare(ours, theirs, conditions="x4")) == (
        f"On zoom-busi test at x4, ours is significantly worse than theirs: {metric} -1.00 dB "
        "(95% interval -1.00 to -1.00; n = 155 in 117 groups; p < 0.0001, paired t-test)."
    )
    same = usbench.compare(ours, ours, conditions="x4", subset="normal").to_frame().iloc[0]
    assert (same.method, same.rival, same.p, same.n) == ("ours (1)", "ours (2)", 1, 27)


def test_one_group_gives_no_verdict():
    results = (made(name, "rf-tiny", "lite", gain) for name, gain in (("a", 9), ("b", 0)))
    comparison = usbench.compare(*results)
    assert comparison.to_frame()[["p", "low", "better"]].isna().all(axis=None)
    assert "too few to test" in str(comparison)
    assert "significantly" not in str(comparison)


def test_folders_of_one_method_are_told_apart_by_their_paths(home):
    cli("predict", "lanczos", TINY, "--out", "first")
    shutil.copytree("first", "second")
    Path("result.json").write_bytes(usbench.evaluate("bicubic", TINY).to_json())
    frame = usbench.compare("first", "second", "result.json", conditions="x2").to_frame()
    assert (set(frame.method), list(frame.rival)) == ({"first"}, ["second", "bicubic"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ours", "wiener2d"], "Did you mean wiener-2d?"),
        (["ours", "wiener", "--condition", "snr3"], "Did you mean snr30?"),
        (["ours", "wiener", "--metric", "target_resolved"], "Neither a higher nor a lower"),
        (["ours", "wiener", "--condition", "snr20"], "no task, split and condition in common"),
        (["ours", "wiener", "--split", "tests"], "Did you mean test?"),
        (["ours", "wiener", "--subset", "livr"], "Did you mean liver?"),
    ],
)
def test_a_mistake_is_named(arguments, message, empty_home):
    shelve(made("ours", *POINTS, conditions=["snr30"]))
    assert message in cli("compare", *arguments, ok=False).stderr


def test_a_results_frames_agree_with_each_other():
    result = made("ours", *POINTS, wobble=1)
    means = result.to_frame().set_index(["condition", "metric"])["mean"]
    samples = result.to_frame(samples=True)
    assert list(samples.id[samples.condition == "blind"]) == [
        key.id for key in get_task(POINTS[0]).rows("test", "blind")
    ]
    assert samples.groupby("condition").ser.mean()["blind"] == pytest.approx(means["blind", "ser"])
