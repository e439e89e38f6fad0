"""swift-rf: Wiener filters for the frame's own spectrum and noise, blended place by place."""

import re

import torch
from torch import Tensor

from usbench.metrics.spectrum import fade
from usbench.ultrasound.geometry import Shape
from usbench_baselines.networks import filter_blend
from usbench_baselines.networks.band import USUAL, Band
from usbench_baselines.networks.filter_blend import (
    FilterBlend,
    cell_energies,
    central_lines,
    filtered,
    normalised,
)
from usbench_baselines.networks.spectrum_reader import (
    ZONES,
    BandReader,
    SnrReader,
    Survey,
    axial_cells,
)
from usbench_baselines.networks.tiles import in_tiles

_KNOWN_FILTER = re.compile(r"snr[\d.]+|clean")
"""The names of the conditions whose excitation is the usual one."""
_FADE = 12
"""In samples."""
_LEAST_LOG_RESPONSE, _LEAST_LOG_SNR = -25, -45
"""They keep products from overflow, and from subnormal numbers, which are slow."""


class SwiftRf(FilterBlend):
    """Each filter removes the noise for one brightness and depth, and undoes the excitation."""

    def __init__(
        self, levels: tuple[float, ...], widths: tuple[int, ...], reader_widths: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.band, self.snr = BandReader(4 * reader_widths[0]), SnrReader(levels, reader_widths)
        filters = [level for level in levels for _ in range(ZONES)]
        self.add_blend(filters, len(filters) + 4, widths)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        frames, amplitude = normalised(batch["input"])
        blind = batch.get("blind", frames.new_zeros(len(frames))).to(frames)
        with torch.autocast(frames.device.type, enabled=False):
            survey = Survey(frames[:, 0].mT)
        return amplitude * self._restore(frames, survey, self._band(survey, blind), blind)

    def predict(self, input: Tensor, shape: Shape, condition: str = "") -> Tensor:
        """Any `condition` but `snrN` and `clean` is blind."""
        frames, amplitude = normalised(input[None, None])
        blind = input.new_tensor([not _KNOWN_FILTER.fullmatch(condition)])
        whole = Survey(central_lines(frames))
        band = self._band(whole, blind)

        def restore(tile: Tensor) -> Tensor:
            survey = whole if tile.shape == frames.shape else Survey(tile[:, 0].mT)
            return self._restore(tile, survey, band._replace(noise=survey.noise), blind)

        tilings = filter_blend.AXIAL, filter_blend.LATERAL
        return amplitude[0, 0] * in_tiles(restore, frames[0, 0], *tilings)

    def _band(self, survey: Survey, blind: Tensor) -> Band:
        with torch.autocast(blind.device.type, enabled=False):
            centre, width, noise = self.band(survey)
        unknown = blind.view(-1, 1, 1) > 0
        return Band(centre.where(unknown, 1), width.where(unknown, USUAL), noise)

    def _restore(self, frames: Tensor, survey: Survey, band: Band, blind: Tensor) -> Tensor:
        lines, samples = frames.mT, frames.shape[2]
        # A line that stops in mid-echo ends in a broadband step, which the filters would amplify.
        faded = lines * lines.new_tensor(fade(samples, _FADE))
        snr = self.snr(survey, band, blind).clamp(min=_LEAST_LOG_SNR)

        def apply(spectrum: Tensor) -> Tensor:
            bins = spectrum.shape[3]
            undone = spectrum * _inverse(band, torch.linspace(0, 2, bins, device=lines.device))
            return undone * survey.spread(snr, bins).sigmoid()

        with torch.autocast(frames.device.type, enabled=False):
            candidates = filtered(faded, apply)
            with torch.no_grad():
                gains = snr.sigmoid() * _inverse(band, axial_cells(lines))
                clues = _clues(candidates, gains, survey, blind)
        return (self.blend(candidates, clues)[..., :samples] + (lines - faded)).mT


def _inverse(band: Band, frequencies: Tensor) -> Tensor:
    return (-band.log_response(frequencies).clamp(min=_LEAST_LOG_RESPONSE)).exp()[:, None]


def _steps(filters: Tensor) -> Tensor:
    """What each filter passes that the one for the next level does not."""
    steps = filters.clone()
    steps[:, :-ZONES] -= filters[:, ZONES:]
    return steps


def _clues(candidates: Tensor, gains: Tensor, survey: Survey, blind: Tensor) -> Tensor:
    """For each cell: each step's energy over what noise alone would give it, and its setting."""
    noise = survey.noise[:, None]
    expected = noise * (survey.mean(_steps(gains).square())[..., None, None] + 1e-4)
    ratios = (cell_energies(_steps(candidates)) / expected + 0.03).log() / 2
    middle = candidates.shape[1] // 2
    level = (cell_energies(candidates[:, middle : middle + 1]) + 1e-2 * noise).log() / 3
    depths = torch.linspace(-1.5, 1.5, level.shape[3], device=level.device)
    setting = noise.log() / 3 + 2, blind.view(-1, 1, 1, 1) - 0.5, depths
    return torch.cat(
        [ratios.clamp(max=6) - 0.5, level, *(each.expand_as(level) for each in setting)], 1
    )
