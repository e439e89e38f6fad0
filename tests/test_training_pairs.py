import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage, stats
from torch.utils.data import DataLoader

import usbench
from support import TINY, planted
from usbench.tasks.zoom_patches import ZoomPatches

pytestmark = pytest.mark.usefixtures("built")


def test_pairs_are_training_patches_degraded_as_the_protocol_says():
    images = [row["target"].tobytes() for row in usbench.load(TINY, "train")]
    pairs = usbench.training_pairs(TINY, patch=16, augment=False, seed=0, length=40)
    for pair in pairs:
        target = pair["target"][0].astype(np.uint8)
        assert any(all(line.tobytes() in image for line in target) for image in images)
        assert np.array_equal(
            pair["input"][0], Image.fromarray(target).resize((16, 16), Image.BICUBIC)
        )
        assert pair["scale"] == len(target) / 16
    assert np.ptp([pair["scale"] for pair in pairs]) > 2


@pytest.mark.parametrize("focus", [0, 0.5, 1])
@pytest.mark.parametrize("mark", [np.s_[:8, :8], np.s_[-8:, -8:], np.s_[90:98, 140:148]])
def test_focus_is_the_share_of_patches_on_a_small_mark(focus, mark):
    image, random = np.zeros((200, 240), np.uint8), np.random.RandomState(0)
    image[mark] = random.randint(1, 256, (8, 8))
    sampler = ZoomPatches(patch=16, scale=2, focus=focus)
    patches = np.stack([sampler(image, random, random)["target"] for _ in range(200)])
    assert patches.any((1, 2, 3)).mean() == pytest.approx(focus, abs=0.15)


@pytest.mark.parametrize("upright", [0, 0.6, 1])
def test_upright_is_the_share_of_patches_that_are_not_augmented(upright):
    image, random = np.arange(64, dtype=np.uint8).reshape(8, 8), np.random.RandomState(0)
    sampler = ZoomPatches(patch=4, scale=2, upright=upright)
    same = [(sampler(image, random, random)["target"] == image).all() for _ in range(400)]
    assert np.mean(same) == pytest.approx(upright + (1 - upright) / 8, abs=0.06)


@pytest.mark.parametrize("varied", [0, 0.5, 1])
def test_varied_is_the_share_of_patches_that_are_no_plain_crop(varied):
    image, random = np.full((60, 40), 100, np.uint8), np.random.RandomState(0)
    sampler = ZoomPatches(patch=16, scale=2, varied=varied)
    pairs = [sampler(image, random, random) for _ in range(200)]
    changed = [(pair["target"] != 100).any() for pair in pairs]
    assert np.mean(changed) == pytest.approx(varied, abs=0.1)
    for pair in pairs:
        target = Image.fromarray(pair["target"][0].astype(np.uint8))
        assert np.array_equal(pair["input"][0], target.resize((16, 16), Image.BICUBIC))


def test_a_varied_patch_keeps_its_mask_in_place(monkeypatch):
    monkeypatch.setattr("usbench.tasks.zoom_patches._GRAIN_SHARE", 0)
    squares = np.uint8((np.indices((120, 150)) // 13).sum(0) % 2)
    sampler, random = ZoomPatches(patch=16, scale=2, varied=1), np.random.RandomState(0)
    for _ in range(30):
        pair = sampler(80 + 80 * squares, random, random, squares)
        assert np.corrcoef(pair["target"].ravel(), pair["mask"].ravel())[0, 1] > 0.9


def test_scrambling_keeps_the_spectrum_and_makes_speckle_more_gaussian():
    random = np.random.RandomState(0)
    spikes = ndimage.gaussian_filter(random.exponential(size=(64, 64)) ** 3, (0.7, 1.5))
    image = (120 + 9 * (spikes - spikes.mean()) / spikes.std()).round().astype(np.uint8)
    sampler = ZoomPatches(patch=32, scale=2, augment=False, scrambled=1)
    targets = np.concatenate([sampler(image, random, random)["target"] for _ in range(50)])
    for axis in (-1, -2):
        assert np.diff(targets, axis=axis).std() == pytest.approx(
            np.diff(image.astype(float), axis=axis).std(), rel=0.05
        )
    assert (targets.mean(), targets.std()) == pytest.approx((image.mean(), image.std()), rel=0.03)
    assert stats.skew(targets, None) < 0.6 * stats.skew(image.astype(float), None)

    with_text = np.arange(64 * 64).reshape(64, 64) > 0
    assert np.array_equal(sampler(image, random, random, with_text)["target"][0], image)


def test_queries_are_target_pixels_at_their_coordinates():
    dense = usbench.training_pairs(TINY, patch=16, scale=2.5, queries=1600, seed=1)[0]
    rows, columns = ((dense["coordinates"] + 1) * 20 - 0.5).round().astype(int).T
    rebuilt = np.zeros((40, 40), np.uint8)
    rebuilt[rows, columns] = dense["target"]
    assert np.array_equal(
        dense["input"][0], Image.fromarray(rebuilt).resize((16, 16), Image.BICUBIC)
    )


def test_a_plain_data_loader_stacks_fresh_batches():
    loader = DataLoader(
        usbench.training_pairs(TINY, patch=16, length=16), batch_size=4, shuffle=True
    )
    first, second = (torch.cat([batch["input"] for batch in loader]) for _ in range(2))
    assert first.shape == (16, 1, 16, 16)
    assert not torch.equal(first, second)


def test_a_seed_gives_the_same_batches_in_spawned_workers():
    pairs = usbench.training_pairs(TINY, patch=16, length=8, seed=3)
    here = list(DataLoader(pairs, batch_size=4))
    there = list(DataLoader(pairs, batch_size=4, num_workers=1, multiprocessing_context="spawn"))
    assert all(torch.equal(a["target"], b["target"]) for a, b in zip(here, there, strict=True))


def test_a_corrupt_cache_heals(home):
    expected = usbench.training_pairs(TINY, patch=16, seed=0)[0]["target"]
    (cached,) = home.rglob("*.raw")
    cached.write_bytes(b"\1" * cached.stat().st_size)
    assert np.array_equal(usbench.training_pairs(TINY, patch=16, seed=0)[0]["target"], expected)


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (TINY, {"patch": 200}, "large enough"),
        (TINY, {"scale": (4, 1)}, "rising order"),
        (TINY, {"patches": 3}, "unknown field `patches`"),
        ("zoom-usenhance", {}, "no train split"),
    ],
)
def test_impossible_pairs_are_explained(task, options, cause):
    with pytest.raises(usbench.UsbenchError, match=cause):
        usbench.training_pairs(task, **options)[0]


def test_a_cell_is_the_size_of_a_target_pixel():
    pair = usbench.training_pairs(TINY, patch=16, scale=2.5, queries=7, seed=1)[0]
    assert pair["cell"] == pytest.approx(np.full((7, 2), 2 / 40))


@pytest.mark.parametrize("share", [True, 0.5])
def test_blind_pairs_come_at_any_scale_and_say_so(share):
    pairs = list(usbench.training_pairs(TINY, patch=16, blind=share, seed=0, length=200))
    known = [
        np.array_equal(
            pair["input"][0],
            Image.fromarray(pair["target"][0].astype(np.uint8)).resize((16, 16), Image.BICUBIC),
        )
        for pair in pairs
    ]
    assert all(same or pair["blind"] for same, pair in zip(known, pairs, strict=True))
    # One blind pair in 24 is drawn with the known degradation.
    assert np.mean(known) == pytest.approx(1 - share * 23 / 24, abs=0.08)
    assert np.ptp([pair["scale"] for pair in pairs]) > 2


@pytest.mark.parametrize("queries", [None, 50])
def test_a_pairs_mask_is_cut_and_turned_with_its_target(queries):
    with planted(TINY, mask=lambda target: target > 80):
        pairs = usbench.training_pairs(
            TINY, patch=16, mask=True, queries=queries, seed=0, length=20
        )
    assert all(np.array_equal(pair["mask"], pair["target"] > 80) for pair in pairs)
