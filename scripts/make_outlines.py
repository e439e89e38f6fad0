"""Write `usbench/simulation/outlines/`: regions traced from scikit-image's CC0 photographs.

The files are committed, so phantoms do not depend on scikit-image's version. Changing them changes
the protocol of every simulated task.
"""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color, data, measure, transform

from usbench.simulation.phantoms import OUTLINE_FOLDER, PHOTOGRAPHS

SIDE = 512
SMOOTHING = 9
SMALLEST_REGION = 250


def regions(photograph: np.ndarray) -> np.ndarray:
    """Number the darkest and the brightest patches from 1, and leave the rest 0."""
    grey = color.rgb2gray(photograph) if photograph.ndim == 3 else photograph / 255
    grey = transform.resize(grey, (SIDE, SIDE), order=3)
    # Without its slow shading, a photograph breaks into lesion-sized patches, not two halves.
    detail = ndimage.gaussian_filter(grey, SMOOTHING) - ndimage.gaussian_filter(grey, SIDE / 8)
    dark, bright = np.quantile(detail, (0.27, 0.73))
    labels = measure.label((detail < dark) + 2 * (detail > bright))
    labels[np.bincount(labels.ravel())[labels] < SMALLEST_REGION] = 0
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape).astype(np.uint8)


if __name__ == "__main__":
    for names in PHOTOGRAPHS.values():
        for name in names:
            picture = Image.fromarray(regions(getattr(data, name)()))
            picture.save(OUTLINE_FOLDER / f"{name}.png", optimize=True)
