"""The before-and-after picture."""

from typing import BinaryIO

from numpy.typing import NDArray


def draw_comparison(file: BinaryIO, before: NDArray, after: NDArray) -> None:
    """Of two images with a channel axis, whose values run from 0 to 1."""
    # Matplotlib is slow to import, and most runs draw nothing.
    from matplotlib.figure import Figure

    figure = Figure((12, 6.4), layout="constrained")
    figure.supxlabel("For research, not for diagnosis")
    panels = {"before": before, "after": after}
    for axes, (title, picture) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.axis("off")
    figure.savefig(file, format="png", dpi=160)
