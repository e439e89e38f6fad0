from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.fft import dctn

from support import ROOT, TINY, cli, speckle, stirred
from usbench.methods import get_method
from usbench_baselines.networks import swift_zoom
from usbench_baselines.networks.gates import Gates, gated
from usbench_baselines.networks.settings import Residual, SwiftZoomSettings, Unet
from usbench_baselines.trained import as_model
from usbench_baselines.training.losses import LogMse

SMALL = [SwiftZoomSettings(Residual(2), 8, mirror_above=4), SwiftZoomSettings(Unet((8,)), 8)]
PLAIN = Residual(2, closing_conv=False)
GATED = SwiftZoomSettings(PLAIN, 8, gate_width=8)
RELEASED = ROOT / "tests/released/swift-zoom"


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


@pytest.mark.parametrize("settings", [*SMALL, GATED])
@pytest.mark.parametrize("scale", [1, 1.05, 1.7, 2, 9.3])
def test_tiles_leave_no_seams(settings, scale, monkeypatch):
    network, input = stirred(settings), image((171, 190))
    shape = round(171 * scale), round(190 * scale)
    whole = network.predict(input, shape)
    monkeypatch.setattr(swift_zoom, "TILE", 160)
    seen = []
    network.stem.register_forward_pre_hook(lambda _, batch: seen.append(max(batch[0].shape)))
    assert (network.predict(input, shape) - whole).abs().max() < 0.01
    assert len(seen) >= 4
    assert max(seen) <= 160


@pytest.mark.parametrize(("scale", "mirrored"), [(4, False), (4.1, True)])
def test_large_scales_average_the_four_mirror_images(scale, mirrored):
    plain, input = stirred(SwiftZoomSettings(Residual(2), 8)), image((20, 30))
    shape, mirrors = (round(20 * scale), round(30 * scale)), [(), (0,), (1,), (0, 1)]
    outputs = torch.stack([plain.predict(input.flip(axes), shape).flip(axes) for axes in mirrors])
    expected = outputs.mean(0) if mirrored else outputs[0]
    assert (stirred(SMALL[0]).predict(input, shape) - expected).abs().max() < 1e-3


@pytest.mark.parametrize(
    ("condition", "blind"),
    [("x2.5", 0), ("x2", 0), ("x2.5-blind", 1), ("x2-noise5", 1), ("", 1)],
)
def test_inference_computes_what_training_does_for_the_condition(condition, blind):
    network, input = stirred(GATED), image((28, 28))
    batch = {
        "input": input.expand(2, 1, -1, -1),
        "scale": torch.tensor([2.5, 2.5]),
        "blind": torch.tensor([0.0, 1.0]),
    }
    trained = network.train()(batch)[:, 0].numpy()
    model = as_model(network.eval(), torch.device("cpu"))
    output = model(input.numpy(), shape=(70, 70), condition=condition)
    assert np.abs(output - trained[blind]).max() < 1e-3
    assert np.abs(output - trained[1 - blind]).max() > 0.1


@given(st.integers(1, 20), st.integers(1, 20), st.floats(1, 10), st.sampled_from([0, 90, 255]))
def test_gates_take_a_blank_image_of_any_size(height, width, scale, grey):
    shape = round(height * scale), round(width * scale)
    assert stirred(GATED).predict(torch.full((height, width), 1.0 * grey), shape).isfinite().all()


def test_the_gates_read_the_transform_that_jpeg_uses():
    block = image((8, 8))
    read = (Gates(4, 4, 1).cosines * block).sum((1, 2, 3)).view(8, 8)
    assert read.numpy() == pytest.approx(dctn(block.numpy(), norm="ortho"), abs=1e-2)


@pytest.mark.parametrize("gradient", [False, True])
def test_a_gain_covers_its_own_cell(gradient):
    features, gains = torch.randn(2, 3, 13, 17), torch.rand(2, 2, 3, 3)
    spread = np.kron(gains.permute(0, 3, 1, 2).numpy(), np.ones((8, 8), "f"))
    expected = features * torch.tensor(spread[..., :13, :17])
    with torch.set_grad_enabled(gradient):
        assert torch.equal(gated(features, gains), expected)


def test_gates_refuse_an_encoder_that_they_would_run_wrongly():
    for encoder in (Unet((8,)), Residual(2), Residual(2, 0.1, closing_conv=False)):
        with pytest.raises(ValueError, match="gate_width needs"):
            SwiftZoomSettings(encoder, 8, gate_width=8)


@pytest.mark.parametrize("name", ["residual", "unet"])
def test_released_weights_give_what_they_gave(name):
    """0.1.0 wrote each file of weights, and its outputs for `input` at each scale."""
    stored, model = np.load(RELEASED / "outputs.npz"), load(RELEASED / f"{name}.safetensors")
    for scale in ("x1.7", "x5"):
        expected = stored[f"{name}-{scale}"]
        for condition in (scale, f"{scale}-blind"):
            output = model(stored["input"], shape=expected.shape, condition=condition)
            assert np.abs(output - expected).max() < 1e-2


def load(path):
    return get_method("swift-zoom").load(path, "cpu")


def test_released_weights_gain_gates_and_keep_what_they_learned(built):
    Path("tune.toml").write_text(
        'extends = "wide"\nnetwork = { channels = 4, encoder = { blocks = 1 } }\n'
        "pairs = { patch = 12 }\nschedule = { steps = 1, learning_rate = 1e-12 }\n"
        'validation = { conditions = ["x2"] }'
    )
    tune = "train-baseline", "swift-zoom", "--recipe", "tune.toml", "--task", TINY, "--out", "run"
    cli(*tune, "--start-from", RELEASED / "residual.safetensors")
    stored, model = np.load(RELEASED / "outputs.npz"), load(Path("run"))
    expected = stored["residual-x1.7"]
    known, blind = (
        model(stored["input"], shape=expected.shape, condition=name) for name in ("x1.7", "")
    )
    assert np.abs(known - expected).max() < 1e-2 < np.abs(blind - expected).max()


def test_the_loss_weighs_pixels_outside_tissue_as_told():
    mask = torch.tensor([[1.0, 1, 0, 0]])
    batch = {"target": torch.zeros(1, 4), "mask": mask}
    loss = LogMse(floor=1, outside_tissue=0.1)(lambda _: 10 - 8 * mask, batch, None)["loss"]
    assert loss == pytest.approx(10 * np.log10((2 * 4 + 2 * 0.1 * 100) / 4 + 1))


@pytest.mark.parametrize(("share", "extra"), [(0.5, 0), (2, 3 * (6.02 + 0.15))])
def test_the_loss_counts_again_what_is_lost_to_bicubic(share, extra):
    """The network's error is a `share` of that of Pillow's bicubic filter."""
    target = image((32, 32))
    input = torch.tensor(np.asarray(Image.fromarray(target.numpy()).resize((16, 16))))
    bicubic = np.asarray(Image.fromarray(input.numpy()).resize((32, 32), Image.BICUBIC))
    output = target + share * (torch.tensor(bicubic) - target)
    batch = {"input": input[None, None], "target": target[None, None]}
    plain, wary = (
        LogMse(1e-6, harm=harm)(lambda _: output[None, None], batch, None)["loss"]
        for harm in (0, 3)
    )
    assert wary - plain == pytest.approx(extra, abs=0.01)
