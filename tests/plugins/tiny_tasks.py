"""A small zoom task in BUSI's file layout, plugged in as a user's would be."""

import os
from dataclasses import replace
from pathlib import Path

from usbench.tasks.fingerprint import earned_fingerprint
from usbench.tasks.public_images import PublicImages
from usbench.tasks.zoom import Zoom
from usbench.tasks.zoom_real import ZOOM_BUSI

_CONDITIONS = (Zoom(1.6), Zoom(2), Zoom(6), Zoom(2, noise=5))
_TASK = replace(
    ZOOM_BUSI,
    name="zoom-tiny",
    targets=PublicImages(
        manifest=Path(os.environ["TINY_MANIFEST"]),
        archive="Tiny.zip",
        urls=tuple(os.environ.get("TINY_URLS", "").split()),
        pages=("https://example.org/tiny",),
    ),
    splits={
        "train": (Zoom(2),),
        "validation": _CONDITIONS,
        "test": _CONDITIONS,
        "lite": (Zoom(2),),
    },
)
ZOOM_TINY = replace(_TASK, fingerprint=earned_fingerprint(_TASK))
