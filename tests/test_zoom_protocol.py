import os
import re
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import usbench
from support import speckle
from usbench.data import store
from usbench.data.audit import split_fault
from usbench.metrics.image import psnr, ssim
from usbench.plumbing.parallel import parallel_map
from usbench.tasks import BUILT_IN
from usbench.tasks.clinical_tasks import ZOOM_BUSI, ZOOM_USENHANCE
from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.image_source import open_source
from usbench.tasks.targets import RowKey, Target
from usbench.tasks.zoom import Zoom, measure
from usbench_baselines.interpolation import bicubic

BUSI = ZOOM_BUSI.targets.images.values()


@pytest.mark.parametrize("task", BUILT_IN, ids=lambda task: task.name)
def test_a_task_earns_its_fingerprint_and_has_safe_unique_ids(task):
    assert earned_fingerprint(task) == task.fingerprint
    ids = [key.id for split in task.splits for key in task.rows(split)]
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[a-z][a-z0-9_.-]+[a-z0-9]", row_id) for row_id in ids)


@pytest.mark.parametrize("identity", [lambda i: i.target.group, lambda i: i.pixel_hash])
def test_no_group_or_identical_image_crosses_splits(identity):
    splits = defaultdict(set)
    for image in BUSI:
        splits[identity(image)].add(image.split)
    assert max(map(len, splits.values())) == 1


def test_busi_groups_are_the_published_ones(real_data):
    text = (real_data / "busi/dataset_comment_list.csv").read_text("utf-8-sig")
    published = [re.findall(r"\w+ \(\d+\)", line.split(";")[1]) for line in text.splitlines()[1:]]
    ours = defaultdict(list)
    for image in BUSI:
        ours[image.target.group].append(image.file.split("/")[1].removesuffix(".png"))
    assert sorted(map(sorted, ours.values())) == sorted(map(sorted, published))


def test_busi_split_is_stratified():
    groups = Counter((i.target.subset, i.split) for i in BUSI if i.target.name == i.target.group)
    for subset in ("benign", "malignant", "normal"):
        train, validation, test = (groups[subset, s] for s in ("train", "validation", "test"))
        assert test / (train + validation + test) == pytest.approx(0.2, abs=0.01)
        assert validation / (train + validation) == pytest.approx(0.1, abs=0.01)


def test_lite_is_crops_of_distinct_test_groups():
    for task, count in ((ZOOM_BUSI, 32), (ZOOM_USENHANCE, 40)):
        lite = task.targets.listing("lite")
        assert len({target.group for target in lite}) == len(lite) == count
        images = [task.targets.image_of(target) for target in lite]
        assert all(image.split == "test" and min(image.target.shape) >= 240 for image in images)
    assert set(Counter(target.subset for target in lite).values()) == {8}


def test_identical_usenhance_images_share_a_group():
    images = ZOOM_USENHANCE.targets.images
    assert images["liver-0838"].target.group == images["liver-0841"].target.group


def test_bicubic_reproduces_the_busi_table(real_data):
    expected = {1.6: 40.27, 1.7: 39.48, 1.8: 38.79, 1.9: 38.14, 2: 37.46, 3: 33.40, 4: 30.89}
    expected |= {6: 28.00, 8: 26.36, 10: 25.34}

    def scores(image):
        whole = opened.grey(image)
        pairs = (RowKey(image.target, Zoom(scale)).pair(whole) for scale in expected)
        return [psnr(bicubic(x, shape=y.shape, condition=""), y, 255) for x, y in pairs]

    with open_source(real_data / "busi") as opened:
        table = list(parallel_map(scores, BUSI))
    assert len(table) == 780
    assert np.mean(table, axis=0) == pytest.approx(list(expected.values()), abs=0.02)


@pytest.fixture
def real_home(real_data, monkeypatch):
    """Shared, since each task takes half a minute to build."""
    monkeypatch.setenv("USBENCH_HOME", os.environ["USBENCH_HOME"] + " real")


@pytest.mark.parametrize("task", [ZOOM_BUSI, ZOOM_USENHANCE], ids=lambda task: task.name)
def test_the_real_tasks_match_their_committed_digests(task, real_data, real_home):
    usbench.download(task, source=real_data)
    for split in task.splits:
        assert split_fault(task, split, store.shard_paths(task, split), ordered=True) is None


def test_bicubic_reproduces_the_usenhance_table(real_data, real_home):
    usbench.download("zoom-usenhance", source=real_data)
    result = usbench.evaluate("bicubic", "zoom-usenhance", conditions=["x1.6", "x2"])
    expected = {"breast": (33.30, 31.02), "thyroid": (37.16, 34.13), "carotid": (36.83, 33.86)}
    for organ, figures in expected.items():
        ours = [metrics["psnr"].mean for metrics in result.subsets[organ].values()]
        assert ours == pytest.approx(figures, abs=0.02)


@given(
    height=st.integers(11, 70),
    width=st.integers(11, 70),
    noise=st.sampled_from([0.01, 1, 30, 300]),
    flat=st.booleans(),
)
def test_psnr_and_ssim_agree_with_scikit_image(height, width, noise, flat):
    target = np.full((height, width), 255, np.uint8) if flat else speckle(width, (height, width))
    prediction = target + np.random.default_rng(height).normal(0, noise, target.shape)
    prediction = prediction.astype(np.float32)
    mask = speckle(height, target.shape) > 70
    mask[5, 5] = True
    ours = measure(prediction, target, {}, lambda _: mask)
    clipped, truth = prediction.clip(0, 255).astype(float), target.astype(float)
    mean, similarities = structural_similarity(
        truth,
        clipped,
        gaussian_weights=True,
        use_sample_covariance=False,
        data_range=255,
        full=True,
    )
    theirs = {
        "psnr": peak_signal_noise_ratio(truth, clipped, data_range=255),
        "ssim": mean,
        "tissue_psnr": 10 * np.log10(255**2 / np.square(clipped - truth)[mask].mean()),
        "tissue_ssim": similarities[5:-5, 5:-5][mask[5:-5, 5:-5]].mean(),
    }
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_a_perfect_prediction_scores_the_cap():
    image = speckle(0, (20, 30))
    assert (psnr(image, image, 255), ssim(image, image, 255)) == (100, pytest.approx(1))


@pytest.mark.parametrize(
    ("side", "scale", "small", "cropped"),
    [
        (256, 1.6, 160, 256),
        (471, 2, 235, 470),
        (33, 1.1, 30, 33),
        (26, 1.7, 15, 26),
        (99, 10, 9, 90),
    ],
)
def test_zoom_crops_from_the_top_left_and_shrinks(side, scale, small, cropped):
    whole = speckle(1, (side, side))
    degraded, target = Zoom(scale).pair(whole, None)
    assert np.array_equal(target, whole[:cropped, :cropped])
    assert np.array_equal(degraded, Image.fromarray(target).resize((small, small), Image.BICUBIC))


def test_noise_is_five_grey_levels_and_fixed_for_a_row():
    grey = np.full((400, 400), 128, np.uint8)
    one, other = (RowKey(Target(name, name, grey.shape), Zoom(2, 5)) for name in "ab")
    assert one.pair(grey)[0].std() == pytest.approx(5, abs=0.08)
    assert np.array_equal(one.pair(grey)[0], one.pair(grey)[0])
    assert not np.array_equal(one.pair(grey)[0], other.pair(grey)[0])
