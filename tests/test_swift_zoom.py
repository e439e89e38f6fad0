import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from support import speckle, stirred
from usbench_baselines.networks import swift_zoom
from usbench_baselines.networks.settings import Residual, SwiftZoomSettings, Unet

SMALL = [SwiftZoomSettings(Residual(2), 8, mirror_above=4), SwiftZoomSettings(Unet((8,)), 8)]


def image(shape):
    return torch.tensor(speckle(0, shape), dtype=torch.float32)


@given(st.integers(1, 40), st.integers(1, 40), st.floats(1, 10))
def test_pillow_shrinks_the_output_back_to_the_input(height, width, scale):
    network, input = stirred(SMALL[0]), image((height, width))
    # Without the channel that estimates the input's rounding.
    network.head.weight[0], network.head.bias[0] = 0, 0
    output = network.predict(input, (round(height * scale), round(width * scale)))
    shrunk = Image.fromarray(output.numpy()).resize((width, height), Image.BICUBIC)
    assert np.abs(np.asarray(shrunk) - input.numpy()).max() < 0.01


@pytest.mark.parametrize("settings", SMALL)
@pytest.mark.parametrize("scale", [1, 1.05, 1.7, 2, 9.3])
def test_tiles_leave_no_seams(settings, scale, monkeypatch):
    network, input = stirred(settings), image((131, 150))
    shape = round(131 * scale), round(150 * scale)
    whole = network.predict(input, shape)
    monkeypatch.setattr(swift_zoom, "TILE", 100)
    seen = []
    network.stem.register_forward_pre_hook(lambda _, batch: seen.append(max(batch[0].shape)))
    assert (network.predict(input, shape) - whole).abs().max() < 0.01
    assert len(seen) >= 4
    assert max(seen) <= 100


@pytest.mark.parametrize(("scale", "mirrored"), [(4, False), (4.1, True)])
def test_large_scales_average_the_four_mirror_images(scale, mirrored):
    plain, input = stirred(SwiftZoomSettings(Residual(2), 8)), image((20, 30))
    shape, mirrors = (round(20 * scale), round(30 * scale)), [(), (0,), (1,), (0, 1)]
    outputs = torch.stack([plain.predict(input.flip(axes), shape).flip(axes) for axes in mirrors])
    expected = outputs.mean(0) if mirrored else outputs[0]
    assert (stirred(SMALL[0]).predict(input, shape) - expected).abs().max() < 1e-3


def test_training_and_inference_compute_the_same_function():
    network, input = stirred(SMALL[0]), image((28, 28))
    batch = {"input": input[None, None], "scale": torch.tensor([2.5])}
    assert (network.train()(batch)[0, 0] - network.predict(input, (70, 70))).abs().max() < 1e-3
