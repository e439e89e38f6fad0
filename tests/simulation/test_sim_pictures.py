"""B-mode pictures of frames other than the benchmark's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from usbench.randomness import stream
from usbench.simulation import bmode_picture, draw_bmode
from usbench.ultrasound.geometry import Grid


@given(samples=st.integers(1, 2500), lines=st.integers(1, 40))
def test_a_frame_of_any_size_has_a_picture_on_its_references_scale(samples, lines):
    frame = stream("pictures").standard_normal((samples, lines))
    assert bmode_picture(frame).max() == 255
    assert bmode_picture(frame / 10, reference=frame).max() == 255 * 40 / 60


@pytest.mark.parametrize(
    "grid",
    [
        Grid(np.arange(1536) * 1540 / (2 * 20.832e6), np.arange(-64, 64) * 0.23e-3),
        Grid(np.arange(900) * 55e-6, 2e-3 + np.arange(30) * 0.25e-3),
    ],
)
def test_a_drawn_echo_lies_where_it_is_in_millimetres(grid):
    z, x = grid.depths[:, None] - 31e-3, grid.lines - 6e-3
    frame = np.exp(-((z / 0.4e-3) ** 2) - (x / 0.6e-3) ** 2) * np.cos(z * 2 * np.pi / 0.2e-3)
    image = draw_bmode(Figure().subplots(), frame, grid=None if len(x) == 128 else grid)
    left, right, bottom, top = image.get_extent()
    picture = np.asarray(image.get_array())
    row, column = (np.argwhere(picture > 128).mean(axis=0) + 0.5) / picture.shape
    assert top + row * (bottom - top) == pytest.approx(31, abs=0.03)
    assert left + column * (right - left) == pytest.approx(6, abs=0.03)
