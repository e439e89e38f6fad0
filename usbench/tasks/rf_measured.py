"""The RF task on frames from real scanners."""

from usbench.tasks import rf
from usbench.tasks.projected import CHECKS
from usbench.tasks.public_frames import PublicFrames, PublishedFrame
from usbench.tasks.targets import Target
from usbench.tasks.task import About

_GITHUB = "https://raw.githubusercontent.com"
_FRAMES = (
    PublishedFrame(
        Target("measured-beef", "measured-beef", (645, 241)),
        url=f"{_GITHUB}/KitwareMedical/ITKUltrasound/66acb1bf7f5743338a99f40f3e4d001b05cf7c2e"
        "/examples/EyeRoundOverChuck_5.0MHz_20V.mha",
        sha256="c576f766a277b5cfacfcc63644602f7beddca0a244ece6363e411fcdb2cf2d87",
        depths=(300, 1100),
        centre=0.1713,
    ),
    PublishedFrame(
        Target("measured-alpinion", "measured-alpinion", (1421, 384)),
        url=f"{_GITHUB}/AbdelrahmanZayed/PCA-GLUE_Ultrasound_Elastography"
        "/3dfcd5edf706d069eb29ef2d2faead1a9590b847/248_layer0_idx248_BDATA_BF.mat",
        sha256="9f6cd49f67916f633d67a77bbd3fff6ffc1b1388e80f86a79221676218fa8b96",
        depths=(200, 2100),
        centre=0.1589,
    ),
    PublishedFrame(
        Target("measured-verasonics", "measured-verasonics", (1227, 160)),
        url=f"{_GITHUB}/Ouwen/MimickNet/a3cd4e972aa7a33c1fa2948f884ad9af5154611e"
        "/examples/sample_data/phantom.mat",
        sha256="791bd248bd8c93e65b18c7ba1ca04d789ad8573501b980b6b51e15e3c87b73ef",
        depths=(320, 2200),
        centre=0.1387,
    ),
    PublishedFrame(
        Target("measured-ultrasonix", "measured-ultrasonix", (1280, 256)),
        url=f"{_GITHUB}/ricky-hu/Acoustic-Shadowing/c621b9b2dac10515f4b42aa9928570997d4d7e66"
        "/Matlab/b8s/phant1.rf",
        sha256="e496d546cf023b9e5d751296f27f37e4c649fe547506f8559af4ccd329744230",
        depths=(300, 2300),
        centre=0.1359,
    ),
)

RF_MEASURED = rf.task_on_frames(
    name="rf-measured",
    about=About(
        summary="Bandwidth recovery on RF from four real scanners; no training split",
        purpose="Test whether a method survives a real probe's spectrum, beam and noise.",
        provenance=(
            "One published frame from each of four scanners: a sector scan of beef from "
            "ITKUltrasound, and phantoms on an Alpinion (by its file's naming), a Verasonics "
            "convex probe (as IQ) and an Ultrasonix. None shows a person. Each is filtered about "
            "its own band, resampled so that the band lies where the simulated frames' does, "
            "cropped to the depths that have echoes, and evened out in depth. Frames keep their "
            "own sizes."
        ),
        licence=(
            "ITKUltrasound's frame is Apache-2.0. MimickNet's software is too, but does not "
            "mention its sample, and the other two state no licence. So usbench ships only their "
            "addresses and hashes, and the rows are not ours to republish."
        ),
        limits=(
            "Four frames show whether a method survives real data. They cannot separate close "
            "methods, and their intervals are rough. `blind` is only four draws of its band.",
            "Inputs are filtered copies of the targets, not scans with a narrower excitation. A "
            "target includes its scanner's own noise.",
            "Never tune on these frames: there is no other split to check the result on.",
        ),
        citations=(
            "Kitware. ITKUltrasound. https://github.com/KitwareMedical/ITKUltrasound",
            "Zayed and Rivaz, IEEE TUFFC 2020. "
            "https://github.com/AbdelrahmanZayed/PCA-GLUE_Ultrasound_Elastography",
            "Huang et al., IEEE TMI 39(6) 2020. https://github.com/Ouwen/MimickNet",
            "Hu et al., University of British Columbia. "
            "https://github.com/ricky-hu/Acoustic-Shadowing",
            rf.PAPER,
        ),
    ),
    targets=PublicFrames(_FRAMES, CHECKS / "rf-measured.csv"),
    splits=("test",),
    fingerprint="0b6689e7e3e39c18",
)
