"""The before-and-after picture."""

from pathlib import Path

from numpy.typing import NDArray

from usbench.plumbing.files import atomic_write


def draw_comparison(path: Path, before: NDArray, after: NDArray) -> None:
    """Values run from 0 to 1. Images have a channel axis, and B-mode frames have none."""
    # Matplotlib is slow to import, and most runs draw nothing.
    from matplotlib.figure import Figure

    figure = Figure((12, 6.4), layout="constrained")
    figure.supxlabel("For research, not for diagnosis")
    panels = {"before": before, "after": after}
    for axes, (title, picture) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        # Nothing says how far apart a frame's lines are.
        aspect = "auto" if picture.ndim == 2 else "equal"
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1, aspect=aspect)
        axes.set_title(title)
        axes.axis("off")
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=160)
