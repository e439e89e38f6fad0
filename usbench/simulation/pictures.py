"""B-mode pictures of RF frames."""

from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from usbench.simulation.frames import with_depth_gain
from usbench.simulation.scan import Scan, benchmark_scan
from usbench.ultrasound.envelope import BMODE_RANGE_DB, analytic_signal, log_compress
from usbench.ultrasound.geometry import Grid
from usbench.ultrasound.grey import WHITE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

BENCHMARK_DEPTHS = (5e-3, 55e-3)
BENCHMARK_PIXEL = 0.115e-3
_FEWEST_ROWS = 400


class _Raster(NamedTuple):
    """A frame's grid, and the centres and the side of its picture's pixels."""

    grid: Grid
    rows: NDArray
    columns: NDArray
    pixel: float


def bmode_picture(
    frame: NDArray, reference: NDArray | None = None, grid: Grid | None = None
) -> NDArray[np.uint8]:
    """Square pixels, from black at 60 dB below the peak to white at it.

    `frame` is samples × lines. The peak is the picture's own, or that of the `reference` frame's
    picture. `grid` says where the samples lie, as a scan's `grid` does. Without one they are as
    far apart as the benchmark's, and a frame of the benchmark's size shows 5 to 55 mm.
    """
    raster = _raster(frame.shape, grid)
    pixels = _scan_convert(frame, raster)
    peak = (pixels if reference is None else _scan_convert(reference, raster)).max()
    return np.rint(WHITE * log_compress(pixels / (peak or 1))).astype(np.uint8)


def draw_bmode(
    axes: Axes, frame: NDArray, reference: NDArray | None = None, grid: Grid | None = None
) -> AxesImage:
    """Draw `bmode_picture(frame, reference, grid)` on matplotlib's `axes`, in millimetres."""
    axes.set(xlabel="x (mm)", ylabel="depth (mm)")
    picture, extent = bmode_picture(frame, reference, grid), bmode_extent(frame.shape, grid)
    return axes.imshow(picture, cmap="gray", vmin=0, vmax=WHITE, extent=extent)


def bmode_extent(shape: tuple[int, ...], grid: Grid | None) -> tuple[float, float, float, float]:
    """The left, right, bottom and top of the picture of a frame of `shape`, in millimetres."""
    _, rows, columns, pixel = _raster(shape, grid)
    centres = np.array([columns[0], columns[-1], rows[-1], rows[0]])
    left, right, bottom, top = 1e3 * (centres + np.array([-1, 1, 1, -1]) * pixel / 2)
    return left, right, bottom, top


def save_bmode(file: BinaryIO, kind: str, scan: Scan, rf: NDArray, lines: slice) -> None:
    """Write a figure of `rf`, which an engine gave for these `lines`. `kind` is its format."""
    from matplotlib.figure import Figure

    order = np.argsort(scan.line_positions[lines])
    grid = Grid(scan.sample_depths, scan.line_positions[lines][order])
    # Amplitudes may be on any scale, and the gain is far from 1.
    frame = with_depth_gain(scan, rf[:, order] / (np.abs(rf).max() or 1)).astype(np.float64)
    figure = Figure(figsize=(7, 7), layout="compressed")
    image = draw_bmode(figure.subplots(), frame / (np.abs(frame).max() or 1), grid=grid)
    bar = figure.colorbar(image, label="dB")
    bar.set_ticks(
        np.linspace(0, WHITE, 4).tolist(),
        labels=[f"{n:.0f}" for n in np.linspace(-BMODE_RANGE_DB, 0, 4)],
    )
    figure.savefig(file, format=kind, dpi=150, bbox_inches="tight")


def _raster(shape: tuple[int, ...], grid: Grid | None) -> _Raster:
    scan, (samples, lines) = benchmark_scan(), shape
    if grid is None and shape == (scan.samples, scan.lines.count):
        grid, pitch = scan.grid, scan.lines.spacing
        pixel, (top, bottom) = BENCHMARK_PIXEL, BENCHMARK_DEPTHS
    else:
        grid = grid or Grid(
            np.arange(samples, dtype=np.float64) * scan.sample_spacing,
            (np.arange(lines) - (lines - 1) / 2) * scan.lines.spacing,
        )
        step = np.ptp(grid.depths) / (samples - 1) if samples > 1 else scan.sample_spacing
        pitch = np.ptp(grid.lines) / (lines - 1) if lines > 1 else 8 * step
        top, bottom = grid.depths[0], grid.depths[0] + samples * step
        pixel = max(min(pitch / 2, (bottom - top) / _FEWEST_ROWS), min(step, pitch))
    rows = np.arange(top + pixel / 2, bottom, pixel)
    columns = np.arange(grid.lines[0] + (pixel - pitch) / 2, grid.lines[-1] + pitch / 2, pixel)
    return _Raster(grid, rows, columns, pixel)


def _scan_convert(frame: NDArray, raster: _Raster) -> NDArray:
    lines = raster.grid.lines
    if len(lines) > 1:
        to_columns = CubicSpline(lines, np.eye(len(lines)))(raster.columns)
    else:
        to_columns = np.ones((len(raster.columns), 1))
    # Lines are interpolated before detection: an envelope has a wider band than its signal.
    amplitude = np.abs(analytic_signal(frame) @ to_columns.T)
    return np.column_stack(
        [np.interp(raster.rows, raster.grid.depths, column) for column in amplitude.T]
    )
