"""`make demo`: simulate the lite splits, run the quick baselines, and show boards and a picture."""

from pathlib import Path

from matplotlib.figure import Figure

import usbench
from usbench.cli.terminal import print_table
from usbench.data.rows import read_rows
from usbench.plumbing.files import atomic_write
from usbench.scoring.runner import Runner
from usbench.tasks import get_task

PICTURE = Path("demo/demo.png")
# The methods to run on each task, of which the last is pictured under the condition.
QUICK = {
    "rf-speckle": (("identity", "wiener", "wiener-2d"), "snr30"),
    "rf-resolution": (("identity", "wiener", "wiener-2d"), "snr30"),
    "zoom-sim": (("bicubic", "lanczos", "back-projection"), "x4"),
}
DETAIL = slice(120, 260), slice(30, 170)

figure = Figure((12.6, 3.9), layout="constrained")
panels = figure.subfigures(1, len(QUICK), wspace=0.04)
for (name, (methods, condition)), panel in zip(QUICK.items(), panels, strict=True):
    task = get_task(name)
    for method in methods:
        scores = usbench.evaluate(method, task, "lite").conditions[condition][task.rank_by.name]
        print(f"{method} on {name} at {condition}: {task.rank_by.name} {scores.mean:.2f} dB")
    print()
    for table in usbench.board(name, "lite").tables():
        print_table(table)

    (row,) = read_rows(task, "lite", task.rows("lite", condition)[:1])
    prediction = Runner(methods[-1], task, "lite").predict(row).values
    arrays = {"input": row.input(), methods[-1]: prediction, "target": row.target()}
    panel.suptitle(f"{name}, {condition}", fontweight="bold")
    columns = panel.subplots(2, 3, height_ratios=(1.7, 1)).T
    for (title, array), (whole, detail) in zip(arrays.items(), columns, strict=True):
        picture = task.signal.picture(array, row.target())
        for axes, part in ((whole, picture), (detail, picture[DETAIL])):
            axes.imshow(part, cmap="gray", vmin=0, vmax=255)
            axes.axis("off")
        whole.set_title(title, fontsize=10)

with atomic_write(PICTURE) as file:
    figure.savefig(file, format="png", dpi=130)
print(f"Saved {PICTURE}, with a detail below each picture.")
