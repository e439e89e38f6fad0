"""A probe and how it is fired, as data. `docs/simulator.md` describes every key."""

import math
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from usbench.plumbing.errors import UsbenchError, unknown
from usbench.plumbing.settings import Settings, read_settings
from usbench.simulation.pulses import Pulse
from usbench.simulation.units import check_frequency, check_length, check_range
from usbench.ultrasound.geometry import Grid

PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = ("wide", "narrow", "linear-128", "field-ii-cyst")

MAX_SAMPLES = 65_536
MAX_LINES = 4_096
MAX_FRAME_VALUES = 2**25
MAX_INTERNAL_SAMPLES = 50_000


class Probe(Settings, frozen=True):
    """A linear array along x, centred on the origin and facing +z."""

    elements: int
    pitch: float
    kerf: float
    height: float
    impulse_response: Pulse
    lens_focus: float | None = None
    rectangles: tuple[int, int] = (1, 10)
    curvature_correction: bool = True

    def __post_init__(self) -> None:
        check_range("elements", self.elements, 1, 2048)
        check_length("pitch", self.pitch, 5e-6, 5e-3)
        check_length("kerf", self.kerf, 0, 0.9 * self.pitch)
        check_length("height", self.height, 5e-6, 0.05)
        if self.lens_focus is not None:
            check_length("lens_focus", self.lens_focus, self.height, 1)
        for count in self.rectangles:
            check_range("rectangles", count, 1, 64)


class Aperture(Settings, frozen=True):
    """The elements that transmit, or receive, one line."""

    elements: int
    focus: float | tuple[float, ...] | Literal["dynamic"]
    zone_starts: tuple[float, ...] = ()
    f_number: float | None = None
    apodisation: Literal["hann", "uniform"] = "hann"

    def __post_init__(self) -> None:
        if self.focus == ():
            raise ValueError('focus is an empty list; give a depth, a list of them or "dynamic"')
        for depth in self.foci:
            if depth != math.inf:
                check_length("focus", depth, 1e-4, 1)
        for distance in self.zone_starts:
            check_length("zone_starts", distance, 0, 1)
        if len(self.zone_starts) != max(len(self.foci) - 1, 0):
            raise ValueError("zone_starts needs one distance for each focus after the first")
        if any(near >= far for near, far in pairwise(self.zone_starts)):
            raise ValueError("zone_starts must increase")
        if self.f_number is not None:
            check_range("f_number", self.f_number, 0.1, 100)

    @property
    def foci(self) -> tuple[float, ...]:
        """The focal depth of each zone. A dynamic focus has none."""
        if isinstance(self.focus, str):
            return ()
        return self.focus if isinstance(self.focus, tuple) else (self.focus,)


class Lines(Settings, frozen=True):
    count: int
    first: float
    spacing: float

    def __post_init__(self) -> None:
        check_range("count", self.count, 1, MAX_LINES)
        check_length("first", self.first, -0.5, 0.5)
        check_length("spacing", self.spacing, 1e-6, 0.01)


class FastSettings(Settings, frozen=True):
    """The volume that the fast engine tabulates, and the sizes of its sliding tables."""

    depths: tuple[float, float] | None = None
    half_thickness: float | None = None
    reach: float = 6.9e-3
    lead: float = 1.2e-3
    tail: float = 3e-3
    slabs: int = 12
    rank: int = 24
    depth_nodes: int = 6
    elevation_nodes: int = 20
    columns_per_line: int = 2

    def __post_init__(self) -> None:
        if self.depths:
            check_length("the first of depths", self.depths[0], 1e-4, 0.5)
            check_length("the second of depths", self.depths[1], 1.01 * self.depths[0], 0.5)
        for name in ("half_thickness", "reach", "lead", "tail"):
            if getattr(self, name) is not None:
                check_length(name, getattr(self, name), 1e-5, 0.05)
        check_range("slabs", self.slabs, 1, 256)
        check_range("depth_nodes", self.depth_nodes, 2, 32)
        check_range("elevation_nodes", self.elevation_nodes, 2, 32)
        check_range("rank", self.rank, 1, self.depth_nodes * self.elevation_nodes)
        check_range("columns_per_line", self.columns_per_line, 1, 16)


class Scan(Settings, frozen=True):
    sound_speed: float
    sampling_rate: float
    samples: int
    probe: Probe
    excitation: Pulse
    transmit: Aperture
    receive: Aperture
    lines: Lines
    oversampling: int = 8
    attenuation_db_cm_mhz: float = 0.0
    fast: FastSettings = FastSettings()

    def __post_init__(self) -> None:
        check_range("sound_speed", self.sound_speed, 200, 20_000, "; it is in metres a second")
        check_frequency("sampling_rate", self.sampling_rate)
        check_range("samples", self.samples, 1, MAX_SAMPLES)
        check_range("samples × lines.count", self.samples * self.lines.count, 1, MAX_FRAME_VALUES)
        check_range("oversampling", self.oversampling, 1, 64)
        hint = "; it is in dB/cm/MHz, and about 0.5 in soft tissue"
        check_range("attenuation_db_cm_mhz", self.attenuation_db_cm_mhz, 0, 5, hint)
        check_frequency("sampling_rate × oversampling", self.internal_rate)
        check_range("transmit.elements", self.transmit.elements, 1, self.probe.elements)
        check_range("receive.elements", self.receive.elements, 1, self.probe.elements)
        pulses = {"excitation": self.excitation, "impulse_response": self.probe.impulse_response}
        for name, pulse in pulses.items():
            if pulse.frequency >= self.sampling_rate / 2:
                raise ValueError(f"sampling_rate must be over twice the frequency of {name}")
            self._check_duration(name, pulse.duration)
        self._check_duration("the path across the aperture", self.aperture_size / self.sound_speed)
        half_array = self.probe.elements * self.probe.pitch / 2
        if np.abs(self.line_positions).max() > half_array * (1 + 1e-9):
            raise ValueError(
                f"lines run from {self.line_positions[0]:g} to {self.line_positions[-1]:g} m, "
                f"past the ends of the probe at ±{half_array:g} m"
            )

    def _check_duration(self, name: str, duration: float) -> None:
        length = duration * self.internal_rate
        hint = "; change sampling_rate or oversampling"
        check_range(f"the length of {name} in samples", length, 1, MAX_INTERNAL_SAMPLES, hint)

    @property
    def aperture_size(self) -> float:
        """No two points of an active aperture are farther apart than this."""
        elements = max(self.transmit.elements, self.receive.elements)
        return elements * self.probe.pitch + self.probe.height

    @property
    def wavelength(self) -> float:
        return self.sound_speed / self.excitation.frequency

    @property
    def attenuation(self) -> float:
        """In nepers for each metre of path and each hertz."""
        return self.attenuation_db_cm_mhz * math.log(10) / 20 / (1e-2 * 1e6)

    @property
    def deepest_heard(self) -> float:
        """The echo of a deeper scatterer begins after the last sample."""
        probe, last = self.probe, self.samples * self.sample_spacing
        pulse = self.excitation.duration + 2 * probe.impulse_response.duration
        # Focusing fires the outer elements early, and a lens brings their ends forward.
        early = 0.0
        for aperture in (self.transmit, self.receive):
            half, focus = aperture.elements * probe.pitch / 2, min(aperture.foci, default=last)
            early += half**2 / (math.hypot(half, focus) + focus) + probe.pitch
            early += probe.height**2 / (4 * probe.lens_focus) if probe.lens_focus else 0
        return last + early / 2 + pulse * self.sound_speed / 4

    @property
    def internal_rate(self) -> float:
        """The rate at which spatial impulse responses are computed."""
        return self.sampling_rate * self.oversampling

    @property
    def sample_spacing(self) -> float:
        """The depth between one sample and the next."""
        return self.sound_speed / (2 * self.sampling_rate)

    @property
    def sample_depths(self) -> NDArray[np.float64]:
        return np.arange(self.samples, dtype=np.float64) * self.sample_spacing

    @property
    def line_positions(self) -> NDArray[np.float64]:
        return self.lines.first + np.arange(self.lines.count, dtype=np.float64) * self.lines.spacing

    @property
    def grid(self) -> Grid:
        return Grid(self.sample_depths, self.line_positions)

    def first_element(self, aperture: Aperture, line_position: float) -> int:
        """Where the aperture nearest to a line starts. It may overhang the array."""
        ideal = line_position / self.probe.pitch + (self.probe.elements - aperture.elements) / 2
        # Ties go the same way on every line, whatever their rounding errors.
        return int(np.floor(ideal + 0.5 + 1e-6))


def load_scan(name: str | Path) -> Scan:
    """A preset by name, or a TOML file."""
    return read_settings(scan_path(name), Scan)


def scan_path(name: str | Path) -> Path:
    if name in PRESETS:
        return PRESET_FOLDER / f"{name}.toml"
    path = Path(name)
    if not path.suffix and not path.exists():
        raise UsbenchError(f"{unknown('scan', str(name), PRESETS)} Or give a TOML file.")
    return path


@cache
def benchmark_scan() -> Scan:
    return load_scan("wide")


@cache
def is_benchmark(scan: Scan) -> bool:
    return scan in (benchmark_scan(), load_scan("narrow"))
