"""Laying a comparison out, two columns of a journal wide. Lengths are in inches."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import BinaryIO

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from usbench.figures.crops import Crop
from usbench.figures.scenes import Extent, RfScene, Scene
from usbench.ultrasound.envelope import BMODE_RANGE_DB
from usbench.ultrasound.grey import WHITE

CREATOR = "usbench figure"
_WIDTH = 7.16
_GAP, _CAPTION, _AXIS, _SPECTRUM = 0.05, 0.3, 0.42, 1.15
_IN_A_ROW = 5
_FONT = 7
_BOX = "#ffb020"
_STYLE = {
    "font.size": _FONT,
    "axes.linewidth": 0.5,
    "lines.linewidth": 1,
    # Journals refuse the default, Type 3 fonts.
    "pdf.fonttype": 42,
    # Names are users' text.
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Panel:
    name: str
    array: NDArray
    scores: str = ""
    best: bool = False


@dataclass(frozen=True)
class Strip:
    """One row of the task, with a panel for each method."""

    title: str
    scene: Scene
    crop: Crop
    input: NDArray
    methods: Sequence[Panel]

    @property
    def panels(self) -> list[Panel]:
        return [Panel("input", self.input), *self.methods, Panel("target", self.scene.target)]


class _Page:
    """A figure whose axes are placed from its top left, and whose height follows from them."""

    def __init__(self) -> None:
        self.figure = Figure((_WIDTH, 1))

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        # The figure stays an inch high, and saving widens it to all that was drawn.
        return self.figure.add_axes((left / _WIDTH, 1 - top - height, width / _WIDTH, height))


def draw(strips: Sequence[Strip], errors: bool, footer: str, file: BinaryIO, form: str) -> None:
    """`form` is `png` or `pdf`."""
    with matplotlib.style.context(["default", _STYLE]):
        page, top = _Page(), 0.0
        for strip in strips:
            top = _draw_strip(page, strip, errors, top) + 2 * _GAP
        page.figure.text(0.5, 1 - top, footer, ha="center", va="top", color="0.3")
        metadata = {"Creator": CREATOR} | ({"CreationDate": None} if form == "pdf" else {})
        page.figure.savefig(
            file, format=form, dpi=300, bbox_inches="tight", pad_inches=0.02, metadata=metadata
        )


def _draw_strip(page: _Page, strip: Strip, errors: bool, top: float) -> float:
    """Returns where it ends."""
    scene, panels, crop = strip.scene, strip.panels, strip.crop
    is_rf, whole = isinstance(scene, RfScene), scene.picture(scene.target)
    rows = 1 if errors or len(panels) <= _IN_A_ROW else 2
    columns = -(-len(panels) // rows)
    axis = _AXIS if is_rf else 0
    below = rows - 1 + errors

    # The whole picture is as high as all that stands beside it, unless that would make it too wide.
    aspect = whole.shape[0] / whole.shape[1]
    room = _WIDTH - 2 * axis - (columns + 1) * _GAP
    fixed = (rows - 1) * _CAPTION + errors * _GAP + (_SPECTRUM + axis / 2 if is_rf else 0)
    side = (room - fixed / aspect) / (columns + (1 + below) * crop.aspect / aspect)
    side = max(side, 0.55 * room / columns)
    whole_width, high = room - columns * side, side * crop.aspect
    top += _CAPTION

    axes = page.axes(axis, top, whole_width, whole_width * aspect)
    _show(axes, whole, scene.extent, is_rf, "antialiased")
    left, upper, width, height = crop.box
    axes.add_patch(Rectangle((left, upper), width, height, fill=False, color=_BOX, linewidth=1))
    _caption(axes, strip.title, whole_width)
    if isinstance(scene, RfScene):
        axes.set(xlabel=scene.axis_labels[0], ylabel=scene.axis_labels[1])
    start = 2 * axis + whole_width + 2 * _GAP

    def cell(column: int, down: float) -> Axes:
        return page.axes(start + column * (side + _GAP), top + down, side, high)

    for place, panel in enumerate(panels):
        row, column = divmod(place, columns)
        axes = cell(column, row * (high + _CAPTION))
        _show(axes, scene.picture(panel.array)[crop.pixels], crop.extent, is_rf and not column)
        axes.set_xticks([])
        _caption(axes, panel.name, side, panel.scores, panel.best)
    end = rows * high + (rows - 1) * _CAPTION
    if errors:
        _draw_errors(strip, [cell(column, end + _GAP) for column in range(1, columns)])
        end += _GAP + high
    if isinstance(scene, RfScene):
        axes = page.axes(start, top + end + axis / 2, _WIDTH - start, _SPECTRUM)
        _draw_spectra(axes, scene, panels)
        end += axis / 2 + _SPECTRUM
    return top + max(end, whole_width * aspect) + axis


def _show(
    axes: Axes, picture: NDArray, extent: Extent, ticks: bool, interpolation: str = "none"
) -> AxesImage:
    if not ticks:
        axes.set(xticks=[], yticks=[])
    return axes.imshow(
        picture,
        "gray",
        vmin=0,
        vmax=WHITE,
        extent=extent,
        aspect="auto",
        interpolation=interpolation,
    )


def _caption(axes: Axes, name: str, width: float, scores: str = "", bold: bool = False) -> None:
    """Above the axes, in type small enough for `width`."""
    for line, text in enumerate((scores, textwrap.shorten(name, 60, placeholder="…"))):
        weight = "bold" if bold and not line else "normal"
        drawn = axes.annotate(
            text, (0.5, 1), (0, 3 + 9 * line), "axes fraction", "offset points", ha="center"
        )
        drawn.set_fontweight(weight)
        inches = drawn.get_window_extent().width / axes.figure.dpi
        drawn.set_fontsize(_FONT * min(1, width / (inches or 1)))


def _draw_errors(strip: Strip, cells: Sequence[Axes]) -> None:
    """Under each method, on one colour scale, which stands under the target."""
    maps = [strip.scene.error(panel.array)[strip.crop.pixels] for panel in strip.methods]
    if isinstance(strip.scene, RfScene):
        limits, unit = (-BMODE_RANGE_DB, 0.0), "error (dB)"
    else:
        limits, unit = (0, max(1.0, float(np.percentile(maps, 99.5)))), "error (grey)"
    for axes, values in zip(cells, maps, strict=False):
        image = _show(axes, values, strip.crop.extent, ticks=False)
        image.set(cmap="magma", clim=limits)
    cells[-1].axis("off")
    bar = cells[-1].inset_axes((0, 0.04, 0.1, 0.92))
    cells[-1].figure.colorbar(image, bar, label=unit)


def _draw_spectra(axes: Axes, scene: RfScene, panels: Sequence[Panel]) -> None:
    colours = cycle(matplotlib.color_sequences["tab10"])
    looks = [("0.55", "-"), *((next(colours), "-") for _ in panels[2:]), ("black", ":")]
    lines = [
        axes.plot(*scene.spectrum(panel.array), color=colour, linestyle=style)[0]
        for panel, (colour, style) in zip(panels, looks, strict=True)
    ]
    axes.set(xlabel=scene.axis_labels[2], ylabel="power (dB)", xlim=(0, scene.sampling_rate / 2))
    names = [panel.name for panel in panels]
    axes.legend(lines, names, loc="lower center", ncols=2, frameon=False, fontsize=6)
