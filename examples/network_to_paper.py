"""From a ×4 network to a paper's table, significance statement and figure."""

from pathlib import Path

from torch import nn

import usbench

TASK, SPLIT, RIVALS = "zoom-sim", "lite", ["bicubic", "lanczos"]


class Ours(nn.Module):  # Put your trained network here.
    def forward(self, image):
        return nn.functional.interpolate(image, scale_factor=4, mode="bicubic")


model = usbench.from_torch(Ours(), value_range=(0, 1), scale=4)
results = [usbench.evaluate(rival, TASK, SPLIT, ["x4", "x4-blind"]) for rival in RIVALS]
ours = usbench.evaluate(model, TASK, SPLIT)  # on each condition that fits ×4

table = usbench.board(TASK, SPLIT, methods=[*results, ours], conditions=["x4", "x4-blind"])
Path("table.tex").write_text(table.to_latex(), encoding="utf-8")
print(usbench.compare(ours, *results, conditions=["x4"]))
usbench.figure(TASK, [model, *RIVALS], "x4", "figure.pdf", split=SPLIT, best=1, errors=True)
