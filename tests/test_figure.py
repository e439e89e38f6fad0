import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

import usbench
from support import TINY, cli, planted, speckle
from usbench.data.rows import read_rows
from usbench.figures.crops import tissue_crop
from usbench.figures.scenes import Extent, Scene
from usbench.tasks import get_task

ROW = "normal-009_x2"


@pytest.fixture
def drawn(monkeypatch):
    """The matplotlib figures that were saved, at a low resolution to save time."""
    figures, save = [], Figure.savefig

    def recorded(figure, *arguments, **options):
        figures.append(figure)
        save(figure, *arguments, **options | {"dpi": 40})

    monkeypatch.setattr(Figure, "savefig", recorded)
    return figures


def panels(figure):
    """Each picture's axes, by the name above it."""
    return {axes.texts[1].get_text(): axes for axes in figure.axes if axes.texts}


def target_of(row_id, task=TINY, split="test"):
    keys = [key for key in get_task(task).rows(split) if key.id == row_id]
    return next(read_rows(get_task(task), split, keys)).target()


def test_crops_errors_and_scores_are_those_of_the_predictions(home, drawn):
    cli("predict", "lanczos", TINY, "--condition", "x2")
    options = "--condition", "x2", "--id", ROW, "--crop", 30, 10, 50, 40, "--metric", "psnr"
    output = cli("figure", TINY, "predictions", "bicubic", *options, "--errors", "--out", "f.png")
    assert f"--id {ROW} --crop 30 10 50 40" in output.stdout
    prediction, target = np.load(f"predictions/{TINY}/{ROW}.npy").clip(0, 255), target_of(ROW)
    shown, crop = panels(drawn[0]), np.s_[10:50, 30:80]
    assert list(shown) == [ROW, "input", "lanczos", "bicubic", "target"]
    assert shown[ROW].patches[0].get_bbox().bounds == (30, 10, 50, 40)
    assert np.array_equal(shown["target"].images[0].get_array(), target[crop])
    assert np.array_equal(shown["lanczos"].images[0].get_array(), prediction.round()[crop])
    psnr = peak_signal_noise_ratio(target.astype(float), prediction.astype(float), data_range=255)
    assert shown["lanczos"].texts[0].get_text() == f"{psnr:.2f}"
    weights = [shown[name].texts[0].get_fontweight() for name in ("lanczos", "bicubic")]
    assert weights == ["bold", "normal"]
    maps = [a.images[0] for a in drawn[0].axes if a.images and a.images[0].cmap.name == "magma"]
    assert np.allclose(maps[0].get_array(), np.abs(prediction - target)[crop])
    assert maps[0].get_clim() == maps[1].get_clim()
    assert Image.open("f.png").format == "PNG"


def test_best_and_worst_are_by_the_first_methods_lead(home, drawn):
    ours, theirs = (
        usbench.evaluate(method, TINY, conditions="x6").to_frame(samples=True).set_index("id")
        for method in ("lanczos", "bicubic")
    )
    by_lead = list((ours.ssim - theirs.ssim).sort_values(ascending=False).index)
    shown = usbench.figure(
        TINY, ["lanczos", "bicubic"], "x6", "f.pdf", best=2, worst=1, metrics="ssim"
    )
    assert [row.id for row in shown] == [*by_lead[:2], by_lead[-1]]
    assert f"{by_lead[-1]}, worst 1 of 4" in panels(drawn[0])
    pdf = Path("f.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf


@given(st.integers(0, 99), st.integers(0, 200), st.integers(0, 220))
def test_the_crop_keeps_off_text_and_blank_background(seed, top, left):
    image = speckle(seed, (240, 300))
    image[:, -40:] = 0
    image[top : top + 30, left : left + 40] = np.resize([0, 255, 255], 40)
    crop = tissue_crop(Scene(get_task(TINY), image, Extent(0, 300, 240, 0)))
    marked = np.zeros(image.shape, bool)
    marked[:, -40:] = marked[top : top + 30, left : left + 40] = True
    assert image[crop.pixels].shape == (60, 60)
    assert not marked[crop.pixels].any()


def test_rf_is_drawn_in_millimetres_with_spectra(drawn):
    (shown,) = usbench.figure("rf-tiny", ["identity"], "blind", "f.png", split="lite")
    whole, spectra = panels(drawn[0])[shown.id], drawn[0].axes[-1]
    assert whole.get_xlabel() == "x (mm)"
    # 128 lines 0.23 mm apart, and 1536 samples at 20.832 MHz and 1540 m/s.
    left, right, bottom, top = whole.images[0].get_extent()
    assert (right - left, bottom, top) == pytest.approx((29.44, 56.77, 0), abs=0.1)
    frequencies, power = spectra.lines[-1].get_data()
    assert spectra.get_xlabel() == "frequency (MHz)"
    assert frequencies[-1] == pytest.approx(20.832 / 2)
    assert 3.5 < frequencies[power.argmax()] < 6


def test_rf_of_unknown_geometry_is_not_given_millimetres(drawn, monkeypatch):
    monkeypatch.setattr(type(get_task("rf-tiny").targets), "scan", lambda targets: None)
    usbench.figure("rf-tiny", ["identity"], "blind", "f.png", split="lite", errors=True)
    labels = {label for axes in drawn[0].axes for label in (axes.get_xlabel(), axes.get_ylabel())}
    assert {"line", "sample"} <= labels
    assert not re.search("mm|MHz", " ".join(labels))


def test_a_label_stays_text_and_a_redrawn_figure_replaces_only_usbenchs_own(home, drawn):
    arguments = "figure", TINY, "bicubic", "--condition", "x2", "--label", r"$\oops$", "--out"
    for name in ("f.png", "f.png", "f.pdf", "f.pdf"):
        cli(*arguments, name)
    assert r"$\oops$" in panels(drawn[0])
    Path("scan.png").write_bytes(b"mine")
    assert "--overwrite" in cli(*arguments, "scan.png", ok=False).stderr
    assert Path("scan.png").read_bytes() == b"mine"


def test_a_folder_needs_only_the_rows_that_are_shown(home, drawn):
    Path("mine").mkdir()
    np.save("mine/benign-010-lite_x2.npy", target_of("benign-010-lite_x2", split="lite") + 1.0)
    (shown,) = usbench.figure(TINY, ["mine"], "x2", "f.png")
    assert shown.id == "benign-010-lite_x2"
    assert shown.scores["mine"]["psnr"] == pytest.approx(20 * np.log10(255), abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bicubik"], "Did you mean bicubic?"),
        (["bicubic", "--best", 1], "give two methods"),
        (["bicubic", "lanczos", "--best", 5], "only 4 rows"),
        (["bicubic", "--id", "nobody"], "has no id nobody"),
        (["bicubic", "--crop", 0, 0, 999, 9], "must lie within"),
        (["bicubic", "--crop", 0, 0, "nan", 9], "must lie within"),
        (["bicubic", "--crop", 0, 0, 1, 60], "4 times as high"),
        (["bicubic", "--out", "f.jpg"], ".png or .pdf"),
        (["wiener"], "is for rf tasks"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, message, home):
    failed = cli("figure", TINY, "--condition", "x2", "--out", "f.png", *arguments, ok=False)
    assert message in failed.stderr
    assert not list(Path().glob("f.*"))


def test_predictions_from_other_data_are_refused(home):
    cli("predict", "lanczos", TINY, "--condition", "x2")
    with planted(TINY, fingerprint="other", earlier=()), pytest.raises(usbench.UsbenchError) as e:
        usbench.figure(TINY, ["predictions"], "x2", "f.png")
    assert "other data" in str(e.value)
