"""The grey levels of a B-mode image."""

import numpy as np

WHITE = 255
LUMA = np.array([19595, 38470, 7471])
"""Pillow's weights of red, green and blue, in 65536ths, by which the targets became grey."""
