"""Remake the tiny ViT paper's figures 2 and 3 from our validation phantoms, for the docs."""

from pathlib import Path

from matplotlib.figure import Figure

import usbench
from usbench.methods import get_method
from usbench.signals import Signal

PICTURE = Path(__file__).parents[1] / "docs/tiny-vit.png"
PHANTOMS = {"rf-speckle": "cyst phantom", "rf-resolution": "point phantom"}

model = get_method("tiny-vit").load(None, None)
figure = Figure((12.6, 4), layout="constrained")
for (task, title), panel in zip(PHANTOMS.items(), figure.subfigures(1, 2), strict=True):
    row = next(row for row in usbench.load(task, "validation") if row["condition"] == "clean")
    prediction = model(row["input"], shape=row["target"].shape, condition="clean")
    frames = {"target": row["target"], "tiny-vit": prediction, "input": row["input"]}
    panel.suptitle(f"{title}, clean", fontweight="bold")
    for axes, (name, frame) in zip(panel.subplots(1, 3), frames.items(), strict=True):
        axes.imshow(Signal.RF.picture(frame, row["target"]), "gray", vmin=0, vmax=255)
        axes.set_title(name, fontsize=10)
        axes.axis("off")
figure.savefig(PICTURE, dpi=130)
