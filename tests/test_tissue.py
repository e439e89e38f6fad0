import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

import usbench
from support import TINY, cli, speckle
from usbench.plumbing.parallel import parallel_map
from usbench.tasks import get_task
from usbench.tasks.image_source import open_source
from usbench.tasks.zoom import Zoom
from usbench.ultrasound.tissue import tissue
from usbench_baselines.interpolation import bicubic


def grown(mask, reach):
    return ndimage.binary_dilation(mask, np.ones((3, 3)), reach)


def slow_tissue(image):
    """The rule as the protocol words it."""
    grey = image.astype(int)
    marks = np.zeros(grey.shape, bool)
    marks[:, 1:-1] = abs(grey[:, :-2] - 2 * grey[:, 1:-1] + grey[:, 2:]) > 100
    for turn, contrast, length in ((np.asarray, 16, 49), (np.transpose, 8, 21)):
        lines = turn(grey)
        ridge = np.pad(
            lines[1:-1] >= np.maximum(lines[:-2], lines[2:]) + contrast, [(1, 1), (0, 0)]
        )
        marks |= turn(ndimage.binary_opening(ridge, np.ones((1, length))))
    marks[1:8] |= ndimage.binary_opening(abs(grey[1:8] - grey[:7]) >= 32, np.ones((1, 49)))
    overlays = ~grown(~grown(marks, 8 + 12), 12)
    regions, count = ndimage.label(
        ndimage.maximum_filter(grey, 9) == ndimage.minimum_filter(grey, 9)
    )
    blank = np.zeros_like(marks)
    for region in (regions == number for number in range(1, count + 1)):
        if region.mean() >= 0.01 and region.sum() > region[1:-1, 1:-1].sum():
            blank |= region
    kept = ~overlays & ~grown(blank, 12)
    return kept if kept.mean() >= 0.1 else np.ones_like(kept)


def smooth(seed, shape):
    return ndimage.gaussian_filter(speckle(seed, shape), 1)


@given(st.integers(0, 999), st.integers(11, 150), st.integers(11, 150))
def test_the_mask_follows_its_definition(seed, height, width):
    random, picture = np.random.default_rng(seed), Image.fromarray(smooth(seed, (height, width)))
    draw = ImageDraw.Draw(picture)
    for style in random.choice(["fill", "outline"], random.integers(4)):
        corners = np.sort(random.integers(-20, 160, (2, 2)), axis=0).ravel().tolist()
        draw.rectangle(corners, **{style: int(random.choice([0, 130, 255]))})
    assert np.array_equal(tissue(np.asarray(picture)), slow_tissue(np.asarray(picture)))


def test_text_boxes_and_background_go_and_a_black_cyst_stays():
    picture = Image.fromarray(smooth(0, (300, 400)))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, 0, 40, 300), fill=0)
    draw.text((300, 20), "LEFT BREAST", fill=255)
    draw.rectangle((100, 150, 300, 280), outline=200)
    image = np.array(picture)
    cyst = np.hypot(*(np.mgrid[:300, :400] - np.array([70, 150])[:, None, None]))
    image = (image * np.clip((cyst - 25) / 10, 0, 1)).astype(np.uint8)
    mask = tissue(image)
    assert not (mask[:, :45].any() or mask[20:30, 300:360].any() or mask[147:154, 100:300].any())
    assert mask[35:105, 115:185].all() and mask[170:260, 120:280].all()


def test_a_row_with_almost_no_tissue_is_scored_whole():
    image = np.zeros((200, 200), np.uint8)
    image[80:130, 80:130] = smooth(0, (50, 50))
    assert tissue(image).all()


def test_users_get_the_mask_that_scores_a_row(built):
    row = usbench.load(TINY)[0]
    mask = usbench.tissue_mask(TINY, row["target"])
    shape, name = mask.shape, row["condition"]
    error = bicubic(row["input"], shape=shape, condition=name) - row["target"].astype(float)
    scored = usbench.evaluate("bicubic", TINY).samples.scores[name]["tissue_psnr"][0]
    assert scored == pytest.approx(10 * np.log10(255**2 / np.mean(error[mask] ** 2)))
    cli("export", TINY, "--out", "out", "--masks")
    assert np.array_equal(Image.open(f"out/{TINY}/masks/{row['id']}.png"), 255 * mask)
    assert usbench.tissue_mask("zoom-sim", np.indices((50, 50)).sum(0) % 2 * 255).all()
    for task, target, cause in (
        (TINY, row["target"] / 255, "0 to 255"),
        ("rf-tiny", mask, "no tissue"),
    ):
        with pytest.raises(usbench.UsbenchError, match=cause):
            usbench.tissue_mask(task, target)


def test_pasting_in_the_true_overlays_gains_nothing_in_tissue(real_data):
    task = get_task("zoom-busi")

    def gains(listed):
        small, target = Zoom(2).pair(opened.grey(listed), None)
        plain = bicubic(small, shape=target.shape, condition="x2").astype(np.float32)
        # Found another way than the mask finds them: small marks far brighter than what is around.
        marks = ndimage.white_tophat(target, 3) > 80
        pasted = np.where(grown(marks, 3), target, plain)
        before, after = (task.measure(each, target, {}) for each in (plain, pasted))
        return [after[name] - before[name] for name in ("psnr", "tissue_psnr")]

    images = map(task.targets.image_of, task.targets.listing("validation"))
    with open_source(real_data / "busi") as opened:
        whole, in_tissue = np.mean(list(parallel_map(gains, images)), axis=0)
    assert whole > 1
    assert in_tissue < 0.05
