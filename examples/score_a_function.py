"""Score a function of your own."""

from scipy.ndimage import zoom

import usbench


def spline(input, *, shape, condition):
    factors = shape[0] / input.shape[0], shape[1] / input.shape[1]
    return zoom(input, factors, order=5, mode="reflect", grid_mode=True)


print(usbench.evaluate(spline, "zoom-sim", split="lite"))
