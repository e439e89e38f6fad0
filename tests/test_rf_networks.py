import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import ShortTimeFFT, get_window

from support import stirred
from usbench.simulation import with_excitation
from usbench_baselines.networks import filter_blend, rf_unet, spectrogram, tiny_vit
from usbench_baselines.networks.band import wide_log_spectrum
from usbench_baselines.networks.settings import RfUnetSettings, SwiftRfSettings, TinyVitSettings
from usbench_baselines.networks.spectrum_reader import BandReader, Survey
from usbench_baselines.training.curriculum import Curriculum, CurriculumSettings
from usbench_baselines.training.losses import Polar

SMALL = {
    "tiny-vit": TinyVitSettings(16, 2, 1, 1, corrections=True),
    "as published": TinyVitSettings(16, 2, 1, 1),
    "rf-unet": RfUnetSettings((8, 8, 8), fold=4),
    "swift-rf": SwiftRfSettings((0, -10), (8, 8), reader_widths=(8, 8)),
    "one probe": SwiftRfSettings((0, -10), (8, 8), beams=(1,)),
}


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_the_spectrogram_is_scipys():
    line = noise(1, 1, 1536, 1)
    polar = spectrogram.to_polar(line)
    assert polar.shape == (1, 2, 257, 49)
    stft = ShortTimeFFT(get_window("hamming", 64), 32, 1, mfft=512)
    # Torch counts time from the start of the 512 points, and SciPy from their centre.
    expected = stft.stft(line.flatten().numpy(), 0, 49) * (-1) ** np.arange(257)[:, None]
    assert np.abs(spectrogram.to_complex(polar)[0].numpy() - expected).max() < 1e-4


@given(st.integers(1, 3000), st.integers(1, 3))
def test_the_stft_patches_and_their_inverses_return_a_line(samples, lines):
    frames = noise(2, 1, samples, lines)
    polar = spectrogram.to_polar(frames)
    folded = spectrogram.from_patches(spectrogram.to_patches(polar), polar.shape)
    assert (spectrogram.from_polar(folded, frames.shape) - frames).abs().max() < 1e-5


def test_a_patch_is_eight_by_eight_of_magnitude_and_phase():
    maps = noise(1, 2, 257, 49)
    patches = spectrogram.to_patches(maps)
    assert patches.shape == (1, 33, 7, 128)
    assert torch.equal(patches[0, 3, 2], maps[0, :, 24:32, 16:24].flatten())


@pytest.mark.parametrize("training", [False, True])
def test_a_layer_is_pytorchs(training):
    layer, tokens = tiny_vit.Layer(16, 2, 32), noise(3, 20, 16)
    expected = torch.nn.TransformerEncoderLayer.forward(layer, tokens)
    with torch.set_grad_enabled(training):
        assert (layer.train(training)(tokens) - expected).abs().max() < 1e-5


def test_the_curriculum_is_algorithm_1():
    # Epoch means, and the weights that follow by hand from β = 0.9, λmin = 0.1 and λmax = 1.
    epochs = [
        ((10, 2), (1, 1, 0)),  # the baselines
        ((5, 2), (0.95, 1, 0.025)),  # smoothed 9.5, 2
        ((0.5, 4), (0.86, 1, 0.07)),  # 8.6, 2.2: the phase's ratio is capped
        ((0.6, 0), (0.78, 0.99, 0.115)),  # 7.8, 1.98
    ]
    curriculum, settings, step = Curriculum(), CurriculumSettings(epoch_steps=2), 0
    for (magnitude, phase), expected in epochs:
        before = dict(curriculum.weights)
        for share in (0.5, 1.5):
            assert curriculum.weights == before
            step += 1
            curriculum.observe(
                {"magnitude": share * magnitude, "phase": share * phase}, step, settings
            )
        assert list(curriculum.weights.values()) == pytest.approx(
            np.array(expected) / sum(expected)
        )
    for later in range(step + 1, 500):
        curriculum.observe({"magnitude": 0, "phase": 0}, later, settings)
    assert list(curriculum.weights.values()) == pytest.approx([1 / 12, 1 / 12, 10 / 12])


@pytest.mark.parametrize(("wrap", "phase_error"), [(False, 2 * np.pi - 0.1), (True, 0.1)])
def test_the_three_losses(wrap, phase_error):
    batch = {"target": noise(1, 1, 200, 2)}
    magnitude, phase = spectrogram.to_polar(batch["target"]).unbind(1)
    predicted = torch.stack([2 * magnitude, phase + 2 * np.pi - 0.1], 1)
    losses = Polar(CurriculumSettings(1), wrap)(lambda batch: predicted, batch, None)
    power = magnitude.square().mean().item()
    expected = [power, phase_error**2, power * abs(2 * np.exp(-0.1j) - 1) ** 2]
    expected.append((expected[0] + expected[1]) / 2)
    assert [value.item() for value in losses.values()] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("shape", [(1, 1), (70, 3), (333, 17), (5000, 2)])
def test_any_frame_and_silence_give_finite_output(name, shape):
    network = stirred(SMALL[name])
    for frame in (noise(*shape), torch.zeros(shape)):
        output = network.predict(frame, shape)
        assert output.shape == shape
        assert output.isfinite().all()


@pytest.mark.parametrize("name", ["tiny-vit", "rf-unet"])
def test_an_untrained_correction_returns_a_long_input(name):
    frame = noise(4000, 9)
    with torch.no_grad():
        assert (SMALL[name].build().eval().predict(frame, frame.shape) - frame).abs().max() < 1e-4


def test_the_unets_tiles_leave_no_seams(monkeypatch):
    network, frame = stirred(SMALL["rf-unet"]), noise(900, 150)
    whole = network.predict(frame, frame.shape)
    monkeypatch.setattr(rf_unet, "TILE", 100)
    assert (network.predict(frame, frame.shape) - whole).abs().max() < 1e-4


def narrow_frame(centre, width, noise_rms, shape=(1536, 128)):
    """Gaussian speckle with the wide band's spectrum, smooth across the lines."""
    gains = (wide_log_spectrum(torch.fft.rfftfreq(shape[0]) * 4) / 2).exp()[:, None]
    beam = (-((torch.fft.fftfreq(shape[1]) / 0.12) ** 2)).exp()
    wide = torch.fft.irfft2(torch.fft.rfft2(noise(*shape), dim=(1, 0)) * gains * beam, dim=(1, 0))
    narrow = torch.tensor(with_excitation(wide.numpy(), centre, width), dtype=torch.float32)
    return narrow / narrow.std() + noise_rms * noise(*shape).flip(0)


@pytest.mark.parametrize(("centre", "width"), [(0.9, 0.3), (1.1, 0.7), (1, 0.6), (1.05, 0.45)])
@pytest.mark.parametrize("noise_rms", [0.01, 0.1])
def test_the_band_and_noise_are_found(centre, width, noise_rms):
    band = BandReader(8).requires_grad_(False)(
        Survey(narrow_frame(centre, width, noise_rms).T[None])
    )
    assert band.centre.item() == pytest.approx(centre, abs=0.015)
    assert band.width.item() == pytest.approx(width, abs=0.02)
    assert band.noise.item() == pytest.approx(noise_rms**2, rel=0.2)


@pytest.mark.parametrize("lines", [128, 2100])
def test_the_noise_is_found_in_a_frame_of_any_width(lines):
    network, found = SMALL["swift-rf"].build().eval().requires_grad_(False), []
    network.band.register_forward_hook(lambda _, __, band: found.append(band.noise.item()))
    frame = narrow_frame(1, 1, 0.003, (512, lines))
    network.predict(frame, frame.shape)
    assert found == [pytest.approx(0.003**2, rel=0.2)]


@pytest.mark.parametrize("name", ["swift-rf", "one probe"])
@pytest.mark.parametrize("factor", [1e-25, -3, 1e25])
def test_swift_rf_is_indifferent_to_amplitude(name, factor):
    network, frame = stirred(SMALL[name]), narrow_frame(1, 0.5, 0.03, (512, 32))
    expected = network.predict(frame, frame.shape)
    error = network.predict(factor * frame, frame.shape) / factor - expected
    assert error.norm() < 1e-4 * expected.norm()


@pytest.mark.parametrize("condition", ["snr30", "blind"])
def test_swift_rf_predicts_as_it_trains(condition):
    network, frame = stirred(SMALL["swift-rf"]), narrow_frame(1, 0.5, 0.03, (512, 32))
    trained = network({"input": frame[None, None], "blind": torch.tensor([condition == "blind"])})
    assert torch.equal(network.predict(frame, frame.shape, condition), trained[0, 0])


def test_only_a_sparse_frames_band_is_drawn_far_onto_the_usual_one():
    dense = narrow_frame(1, 0.66, 0.001)
    sparse = dense * (torch.arange(128) // 4 == 7) * 32**0.5
    estimator = (
        SwiftRfSettings((0,), (8, 8), beams=(1,), usual_kurtosis=10)
        .build()
        .band.requires_grad_(False)
    )
    widths = estimator(torch.stack([dense.T, sparse.T])).width.flatten()
    assert widths.tolist() == pytest.approx([0.66, 0.6], abs=0.015)


def test_the_seams_of_fixed_filters_are_far_below_their_error(monkeypatch):
    network = SMALL["one probe"].build().eval().requires_grad_(False)
    frame = narrow_frame(1, 0.5, 0.03, (6000, 300))
    tiled = network.predict(frame, frame.shape)
    monkeypatch.setattr(filter_blend, "AXIAL", filter_blend.Tiling(6000))
    monkeypatch.setattr(filter_blend, "LATERAL", filter_blend.Tiling(300))
    assert 0 < (network.predict(frame, frame.shape) - tiled).abs().max() < 0.01 * tiled.std()


@pytest.mark.parametrize("given", [{}, {"beams": (1,), "reader_widths": (8, 8)}])
def test_swift_rfs_filters_are_either_read_or_fixed(given):
    with pytest.raises(ValueError, match="reader_widths"):
        SwiftRfSettings((0,), (8, 8), **given)
