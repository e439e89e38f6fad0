"""The picture of a run: its loss, and its validation gain."""

from pathlib import Path

from matplotlib.figure import Figure

from usbench.files import atomic_write
from usbench.tasks.task import Task
from usbench_baselines.training.checkpoint import State


def draw_curves(path: Path, state: State, task: Task) -> None:
    figure = Figure((10, 3.5), layout="constrained")
    figure.suptitle(f"{state.identity.method} on {task.name}")
    panels = {
        "training": state.training,
        f"validation gain over {task.reference}, dB": state.validation,
    }
    for axes, (title, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, points in curves.items():
            axes.plot(*zip(*points, strict=True), label=name, marker=".")
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
        if curves:
            axes.legend()
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
