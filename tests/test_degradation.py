import io
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from support import speckle
from usbench.randomness import stream
from usbench.tasks import BUILT_IN
from usbench.tasks.zoom import BLIND
from usbench.ultrasound.degradation import SHRINKS, Degradation, jpeg


@pytest.mark.parametrize(("name", "mode"), [("cubic", "bicubic"), ("linear", "bilinear")])
@given(st.integers(8, 90), st.integers(8, 90), st.sampled_from([1, 1.3, 2, 3.7, 4]))
def test_shrinks_without_antialiasing_are_torchs(name, mode, height, width, scale):
    image, shape = speckle(height, (height, width)), (int(height / scale), int(width / scale))
    batch = torch.tensor(image, dtype=torch.float64)[None, None]
    theirs = torch.nn.functional.interpolate(batch, shape, mode=mode)[0, 0].numpy()
    assert np.abs(SHRINKS[f"{name}-sampled"](image, shape) - theirs).max() < 1e-9


@given(st.integers(70, 95), st.integers(40, 90), st.integers(40, 90))
def test_jpeg_is_near_pillows(quality, height, width):
    image, file = speckle(quality, (height, width)), io.BytesIO()
    Image.fromarray(image).save(file, "jpeg", quality=quality)
    theirs = np.asarray(Image.open(file), float)
    # A codec's rounding tips a few coefficients to the next step.
    assert np.mean((jpeg(image, quality) - theirs) ** 2) < 0.2 * np.mean((image - theirs) ** 2)


def test_blind_draws_are_as_the_protocol_says():
    random = stream("draws")
    drawn = [Degradation.drawn(random) for _ in range(6000)]
    assert list(Counter(d.shrink for d in drawn).values()) == pytest.approx([1000] * 6, rel=0.1)
    kinds = Counter((bool(d.noise), bool(d.quality)) for d in drawn)
    assert list(kinds.values()) == pytest.approx([1500] * 4, rel=0.1)
    noises = [d.noise for d in drawn if d.noise]
    assert np.quantile(noises, [0, 0.5, 1]) == pytest.approx([1, 3, 5], abs=0.1)
    assert {d.quality for d in drawn} == {None, *range(70, 96)}


@pytest.mark.parametrize("name", SHRINKS)
def test_the_fingerprint_sees_every_shrink(name, monkeypatch):
    pattern = speckle(0, (83, 101))

    def inputs():
        random = stream("pattern", BLIND[0].name)
        return [BLIND[0].pair(pattern, random)[0].tobytes() for _ in range(BLIND[0].draws)]

    before = inputs()
    monkeypatch.setitem(SHRINKS, name, lambda image, shape: np.zeros(shape))
    assert inputs() != before


@pytest.mark.parametrize("task", BUILT_IN, ids=lambda task: task.name)
def test_no_easier_row_comes_before_a_harder_one(task):
    easiest_last = [
        "x10",
        "x8",
        "x6",
        "x4-blind",
        "x4",
        "x3",
        "x2-blind",
        "x2-noise5",
        "x2",
        "x1.9",
        "x1.8",
        "x1.7",
        "x1.6",
        "x1.4",
        "x1.2",
        "blind",
        "snr20",
        "snr30",
        "snr40",
        "clean",
    ]
    for split, conditions in task.splits.items():
        names = [key.condition.name for key in task.rows(split)[: len(conditions)]]
        assert names == sorted(names, key=easiest_last.index)
