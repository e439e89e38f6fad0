"""The tiny ViT's view of an RF line: magnitude and phase by frequency and time, in patches."""

import torch
from torch import Tensor
from torch.nn import functional

POINTS, WINDOW, HOP = 512, 64, 32
PATCH = 8


def to_polar(frames: Tensor) -> Tensor:
    """From batch × 1 × samples × lines to (batch · lines) × 2 × frequencies × times."""
    lines = frames.mT.flatten(0, 2)
    spectra = torch.stft(
        lines, POINTS, HOP, WINDOW, _window(lines), pad_mode="constant", return_complex=True
    )
    # Adding zero turns −0 into +0, so that a real bin's phase is the same on every machine.
    return torch.stack([spectra.abs(), torch.atan2(spectra.imag + 0.0, spectra.real + 0.0)], 1)


def to_complex(polar: Tensor) -> Tensor:
    """A predicted magnitude may be negative, which `torch.polar` does not allow."""
    magnitude, phase = polar.unbind(1)
    return torch.complex(magnitude * phase.cos(), magnitude * phase.sin())


def from_polar(polar: Tensor, shape: torch.Size) -> Tensor:
    """The frames of this `shape` whose spectrograms are nearest to `polar`."""
    batch, _, samples, count = shape
    real, imaginary = torch.view_as_real(to_complex(polar)).unbind(-1)
    # The first and last bins of a real line are real. A CPU ignores the rest, and cuFFT may not.
    spectra = torch.complex(real, functional.pad(imaginary[:, 1:-1], (0, 0, 1, 1)))
    lines = torch.istft(spectra, POINTS, HOP, WINDOW, _window(polar), length=samples)
    return lines.view(batch, 1, count, samples).mT


def to_patches(maps: Tensor) -> Tensor:
    """From lines × 2 × frequencies × times to lines × rows × columns × 128, padded with zeros."""
    padded = functional.pad(maps, (0, -maps.shape[3] % PATCH, 0, -maps.shape[2] % PATCH))
    return functional.pixel_unshuffle(padded, PATCH).permute(0, 2, 3, 1)


def from_patches(patches: Tensor, shape: torch.Size) -> Tensor:
    return functional.pixel_shuffle(patches.permute(0, 3, 1, 2), PATCH)[..., : shape[2], : shape[3]]


def _window(like: Tensor) -> Tensor:
    return torch.hamming_window(WINDOW, dtype=like.dtype, device=like.device)
