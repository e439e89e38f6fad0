import importlib
import json
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import usbench
from made_results import made
from support import ROOT, TINY, cli
from usbench.leaderboard import board
from usbench.leaderboard.board import Board
from usbench.leaderboard.entries import Entry, Tier
from usbench.leaderboard.shelves import Shelf
from usbench.scoring.results import Provenance, make_result, read_result
from usbench.scoring.statistics import interval
from usbench.tasks import get_task
from usbench.tasks.task import Task
from usbench.tasks.zoom import Zoom


@given(st.integers(0, 99), st.integers(2, 40), st.integers(1, 4))
def test_intervals_are_students_over_groups(seed, count, copies):
    values = np.random.default_rng(seed).normal(30, 3, count)
    ours = interval(values.repeat(copies), np.arange(count).repeat(copies).astype(str))
    theirs = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert (ours.low, ours.high) == pytest.approx(theirs)


def test_intervals_cover_the_truth_with_uneven_groups():
    random = np.random.default_rng(0)
    groups = np.arange(60).repeat(random.integers(1, 5, 60))
    draws = (
        random.normal(size=60)[groups] + random.normal(0, 0.1, len(groups)) for _ in range(1000)
    )
    covered = [i.low < 0 < i.high for i in (interval(values, groups) for values in draws)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_one_group_has_no_interval():
    assert msgspec.structs.astuple(interval([1, 3], ["a", "a"])) == (2, None, None)


def entry(name, offsets, tier=Tier.VERIFIED, conditions=()):
    """Targets differ by far more than methods do, so only a paired test can tell them apart."""
    task = get_task("zoom-busi")
    names = [target.name for target in task.targets.listing("lite")]
    values = dict(zip(names, np.linspace(20, 50, 32) + offsets, strict=True))
    names = [metric.name for metric in task.metrics]
    scores = {key.id: dict.fromkeys(names, values[key.target.name]) for key in task.rows("lite")}
    return Entry(make_result(task, "lite", conditions, scores, [], Provenance(name)), tier)


def ranks(*entries, column="overall"):
    standings = Board(get_task("zoom-busi"), "lite", entries).standings()
    return [(s.entry.result.name, s.ranks.get(column)) for s in standings]


def test_a_rank_counts_the_entries_that_are_significantly_better():
    wobble = np.resize([1, -1], 32)
    entries = entry("base", 0), entry("steady", 0.02), entry("erratic", 0.1 + wobble)
    assert ranks(*entries, entry("best", 1)) == [
        ("best", 1),
        ("erratic", 2),
        ("steady", 2),
        ("base", 3),
    ]


def test_ranks_are_among_the_entries_shown_whatever_their_tier():
    entries = (
        entry("checked", 0),
        entry("a", 9, Tier.SELF_REPORTED),
        entry("b", -1, Tier.SELF_REPORTED),
    )
    assert ranks(*entries) == [("a", 1), ("checked", 2), ("b", 3)]
    (alone,) = Board(get_task("zoom-busi"), "lite", entries).verified().standings()
    assert (alone.entry.result.name, alone.ranks["overall"]) == ("checked", 1)


def test_an_erratic_entry_does_not_rank_ahead_of_a_better_mean():
    entries = entry("a", 0.2), entry("b", 0.1), entry("erratic", np.resize([5, -5], 32))
    assert ranks(*entries) == [("a", 1), ("b", 2), ("erratic", 2)]


@given(st.integers(0, 999))
def test_no_rank_is_ahead_of_a_better_mean(seed):
    random = np.random.default_rng(seed)
    values = random.normal(random.normal(size=(8, 1)), random.lognormal(size=(8, 1)), (8, 12))
    places = np.array(board.ranks(values, list("abcdefghijkl")))[np.argsort(-values.mean(1))]
    assert places[0] == 1
    assert (np.diff(places) >= 0).all()


def test_the_overall_rank_needs_every_condition():
    entries = entry("whole", 0), entry("partial", 5, conditions=["x2"])
    assert ranks(*entries) == [("whole", 1), ("partial", None)]
    assert ranks(*entries, column="x2") == [("whole", 2), ("partial", 1)]


def submitted(method, name=None):
    cli("predict", method, TINY, "--overwrite")
    output = cli(
        "submit", "predictions", "--name", name or method, "--training-data", "none"
    ).stdout
    return Path(output.split("Wrote ")[1].splitlines()[0])


def tiers():
    return {e.result.name: e.tier for e in Board.load(get_task(TINY), "test").entries}


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_score_shows_the_gain_and_the_rank(home):
    base = read_result(submitted("bicubic")).conditions["x2"]["tissue_psnr"].mean
    own = usbench.evaluate("lanczos", TINY).conditions["x2"]["tissue_psnr"].mean
    cli("predict", "lanczos", TINY, "--out", "out")
    for output, last in (
        (cli("evaluate", "lanczos", TINY).stdout, "1 of 2"),
        (cli("compare", "out", "bicubic").stdout, "lanczos"),
    ):
        (line,) = (line for line in output.splitlines() if line.startswith("x2 "))
        assert f"{own - base:+.2f} ±" in line
        assert last in line


def test_submit_joins_the_local_board_and_never_replaces_unasked(home):
    path = submitted("bicubic", "mine")
    before = path.read_bytes()
    assert path == home / "leaderboards" / TINY / "test/mine.json"
    assert "mine" in cli("leaderboard", TINY).stdout
    again = "submit", "predictions", "--name", "mine", "--training-data", "extra", "--steps", "7"
    assert "--overwrite" in cli(*again, ok=False).stderr
    assert path.read_bytes() == before
    cli(*again, "--overwrite")
    assert (read_result(path).model.training_data, read_result(path).model.steps) == ("extra", 7)


def test_in_a_checkout_submit_writes_to_its_leaderboards(home, tmp_path):
    for name in ("usbench", "leaderboards"):
        Path(name).mkdir()
    Path("leaderboards/verified.json").write_text("{}")
    assert submitted("bicubic") == tmp_path / "leaderboards" / TINY / "test/bicubic.json"


def test_a_shipped_name_cannot_be_taken(home):
    with pytest.raises(usbench.UsbenchError, match="own entries"):
        usbench.submit(made("x", "rf-speckle", "lite"), "identity", "none", overwrite=True)


@given(st.text(min_size=1) | st.sampled_from(["../x", "..", "C:\\x", "/etc/x", "nul", "A"]))
def test_any_name_stays_in_the_results_folder(name):
    path = Shelf(Path("results")).path_for("task", "test", name)
    assert path.parent == Path("results/task/test")
    assert path.stem.replace("-", "").isalnum()
    assert path.name.isascii()
    assert path.stem != "nul"
    assert path != Shelf(Path("results")).path_for("task", "test", name + " ")


def test_only_a_rerun_earns_the_verified_tier_and_an_edit_loses_it(home):
    path = submitted("lanczos")
    assert tiers() == {"lanczos": "self-reported"}
    cli("verify", "lanczos", "--task", TINY)
    assert tiers() == {"lanczos": "verified"}
    edit(path, lambda content: content["model"].update(steps=1))
    assert "edited after" in cli("verify", ok=False).stderr
    assert tiers() == {"lanczos": "self-reported"}


def test_a_rerun_exposes_forged_predictions(home):
    edit(submitted("back-projection"), lambda content: content.update(method="lanczos"))
    assert "does not match" in cli("verify", "lanczos", "--task", TINY, ok=False).stderr
    assert tiers() == {"back-projection": "self-reported"}


def test_a_rerun_exposes_a_false_description(home):
    edit(submitted("lanczos"), lambda content: content["model"].update(parameters=5))
    assert "its parameters is 0" in cli("verify", "lanczos", "--task", TINY, ok=False).stderr


@pytest.mark.parametrize(
    ("change", "cause", "ranked"),
    [
        (lambda c: c["conditions"]["x2"]["psnr"].update(mean=60), "its samples give", True),
        (lambda c: c["subsets"]["benign"]["x2"]["ssim"].update(low=0.1), "its samples give", True),
        (lambda c: c.update(tier="verified"), "unknown field `tier`", False),
        (lambda c: c.update(fingerprint="other"), "fingerprint 'other'", False),
        (lambda c: c.update(protocol_version=3), "protocol 3", False),
        (lambda c: c.update(protocol_version=0), "protocol 0", False),
        (lambda c: c.update(protocol_version=1), "the task's metrics", False),
        (lambda c: c.update(format_version=99), "newer usbench", False),
        (lambda c: c.update(name="\x1b[2J"), "control characters", False),
        (lambda c: c["samples"]["groups"].reverse(), "ids or groups", False),
        (lambda c: c["samples"]["scores"]["x2"]["psnr"].pop(), "one score for each", False),
        (lambda c: c["samples"]["scores"]["x2"].update(psnr=[1e300] * 4), "psnr", False),
    ],
)
def test_an_unsound_file_fails_verify(change, cause, ranked, home):
    edit(submitted("lanczos"), change)
    assert cause in cli("verify", ok=False).stderr
    assert bool(tiers()) == ranked
    assert ("Not ranked" in cli("leaderboard", TINY).stdout) != ranked


def test_the_committed_results_are_sound(empty_home):
    count = len(list(ROOT.glob("leaderboards/*/*/*.json")))
    assert f"{count} result files are sound" in cli("verify").stdout


@pytest.mark.parametrize("task", ["zoom-busi", "zoom-usenhance"])
def test_the_committed_lite_results_reproduce(task, real_data, empty_home):
    cli("download", task, "--split", "lite", "--source", real_data)
    methods = "bicubic", "lanczos", "back-projection"
    assert cli("verify", *methods, "--task", task, "--split", "lite").stdout.count("Verified") == 3


REMEMBERING = """
import usbench
from usbench_baselines.interpolation import lanczos
import numpy as np
seen = []

def finest(input, *, shape, condition):
    "Zooms the largest input that it has seen of this image."
    seen.append((input, shape))
    same = seen[(len(seen) - 1) // 4 * 4 :]  # an image has four rows
    input, whole = max(same[::-1], key=lambda row: row[0].size)
    zoomed = lanczos(input, shape=whole, condition=condition)
    return np.pad(zoomed, (0, 9), "edge")[: shape[0], : shape[1]]

def drifting(input, *, shape, condition):
    seen.append(input)
    return lanczos(input, shape=shape, condition=condition) + len(seen) / 2

INFO = usbench.ModelInfo(training_data="none")
DRIFTING = usbench.Method.of("drifting", drifting, info=INFO)
"""


@pytest.fixture
def remembering(tmp_path, monkeypatch):
    Path("remembering.py").write_text(REMEMBERING)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("remembering")
    del sys.modules["remembering"]


def test_reusing_an_images_earlier_input_gains_nothing(remembering, home, monkeypatch):
    honest = usbench.evaluate("lanczos", TINY, "test")
    assert usbench.evaluate(remembering.finest, TINY).samples == honest.samples
    # It would gain if the easy rows came first.
    remembering.seen.clear()
    monkeypatch.setattr(Zoom, "hardness", ())
    cheated = usbench.evaluate(remembering.finest, TINY)
    assert cheated.conditions["x6"]["psnr"].mean > honest.conditions["x6"]["psnr"].mean + 1


def test_a_method_that_depends_on_earlier_rows_is_not_verified(remembering, home):
    adding = "verify", "remembering:DRIFTING", "--add", "--task", TINY, "--split", "test"
    assert "only on its own row" in cli(*adding, ok=False).stderr
    remembering.seen.clear()
    usbench.submit(usbench.evaluate("remembering:DRIFTING", TINY), "drifting", "none")
    remembering.seen.clear()
    assert "only on its own row" in cli("verify", "remembering:DRIFTING", ok=False).stderr
    assert tiers() == {"drifting": "self-reported"}


def test_verify_passes_over_an_entry_made_with_other_weights(home):
    edit(submitted("lanczos", "a"), lambda content: content["model"].update(weights_sha256="0"))
    assert "--weights" in cli("verify", "lanczos", "--task", TINY, ok=False).stderr
    submitted("lanczos", "b")
    assert "Skipped" in cli("verify", "lanczos", "--task", TINY).stdout
    assert tiers() == {"a": "self-reported", "b": "verified"}


def test_submit_refuses_a_taken_name_before_it_scores(home, monkeypatch):
    submitted("bicubic", "mine")
    monkeypatch.setattr(Task, "scores", lambda *row: pytest.fail("it scored"))
    again = "submit", "predictions", "--name", "mine", "--training-data", "none"
    assert "exists" in cli(*again, ok=False).stderr
