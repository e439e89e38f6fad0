"""The picture of a run: its loss, the weights of its terms, and its validation gain."""

from pathlib import Path

from matplotlib.figure import Figure

from usbench.plumbing.files import atomic_write
from usbench.tasks.task import Task
from usbench_baselines.training.checkpoint import State


def draw_curves(path: Path, state: State, task: Task) -> None:
    panels = {"training": state.training}
    if state.loss_weights:
        panels["weights of the losses"] = state.loss_weights
    panels[f"validation gain over {task.reference}, dB"] = state.validation
    figure = Figure((5 * len(panels), 3.5), layout="constrained")
    figure.suptitle(f"{state.identity.method} on {task.name}")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for name, points in curves.items():
            axes.plot(*zip(*points, strict=True), label=name, marker=".")
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
        if curves:
            axes.legend()
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
