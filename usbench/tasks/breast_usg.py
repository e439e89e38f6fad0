"""The zoom task on BrEaST, whose images come from four makes of scanner."""

from usbench.tasks import zoom
from usbench.tasks.public_images import MANIFESTS, PublicImages
from usbench.tasks.task import About

_ARCHIVE = "BrEaST-Lesions_USG-images_and_masks-Dec-15-2023.zip"

ZOOM_BREAST_USG = zoom.zoom_task(
    name="zoom-breast-usg",
    about=About(
        summary="Zoom on breast images from four makes of scanner; no training split",
        purpose="Test whether a zoom model works on scanners that it was not trained for.",
        provenance=(
            "The 256 images of BrEaST (Breast-Lesions-USG) in The Cancer Imaging Archive, one for "
            "each patient, from Hitachi, Esaote, Samsung and Philips scanners. A quarter of each "
            "class is in `validation`."
        ),
        licence=(
            "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/), by Pawłowska et al. We made "
            "their images 8-bit grey, ignoring transparency, and cropped and shrank them."
        ),
        licence_id="cc-by-4.0",
        limits=(
            "The dataset's table does not say which scanner made an image, so results are broken "
            "down by class alone. Only four images are `normal`.",
            "About a quarter of the images show JPEG's blocks.",
            zoom.SYNTHETIC_INPUTS,
        ),
        citations=(
            "Pawłowska et al. Scientific Data 11 (2024) 148, doi:10.1038/s41597-024-02984-z.",
            "The data: The Cancer Imaging Archive, doi:10.7937/9WKK-Q141.",
        ),
    ),
    fingerprint="dc86d46dca991ce1",
    targets=PublicImages(
        manifest=MANIFESTS / "breast-usg.csv",
        archive=_ARCHIVE,
        urls=(f"https://www.cancerimagingarchive.net/wp-content/uploads/{_ARCHIVE}",),
        pages=("https://www.cancerimagingarchive.net/collection/breast-lesions-usg/",),
        split_digests={
            "validation": "f0372b313ecccf8bdcf1d88df30b4c46",
            "test": "3b2830503fdbdf6dedfeb390825317b9",
            "lite": "2c25277ef41b5792a70c8b1abfaea7f6",
        },
        shareable=True,
    ),
    splits={split: zoom.SPLITS[split] for split in ("validation", "test", "lite")},
    subsets=("class", "benign, malignant or normal"),
)
