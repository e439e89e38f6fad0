"""Progress and remarks, on standard error so that standard output stays parseable."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress[T](
    items: Iterable[T],
    label: str,
    total: int | None = None,
    unit: str = "row",
    done: int = 0,
    quiet: bool = False,
) -> tqdm:
    """Iterate over `items`, with a bar once it has taken a second. A log gets few updates."""
    interval = 0.1 if sys.stderr.isatty() else 10
    bar = tqdm(
        items,
        label,
        total,
        leave=False,
        unit=unit,
        delay=1,
        mininterval=interval,
        initial=done,
        smoothing=0,
        disable=quiet,
    )
    if not quiet:
        bar.last_print_t -= interval  # so that a log's first update does not wait as well
    return bar


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
