"""The one error that a user's mistake raises, and the wording its messages share."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_NO_MEMORY = "out of memory|can't allocate memory|not enough memory|bad_alloc"


class UsbenchError(Exception):
    """Names the file, the cause and the next step. Anything else is a bug and keeps its trace."""


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    """Torch reports it, on the CPU and on MPS, as a plain `RuntimeError`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, RuntimeError) and not re.search(_NO_MEMORY, cause):
            raise
        raise UsbenchError(
            f"There is not enough memory{f' ({cause})' if cause else ''}. "
            "Close other programs, or use a smaller input, a smaller batch or another device."
        ) from error


def some(names: Iterable[str], limit: int = 8) -> str:
    """`a, b, c and 12 more`."""
    listed = list(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def command_line(*arguments: object) -> str:
    """A usbench command that can be pasted into this system's shell."""
    words = ["usbench", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def unknown(what: str, name: str, choices: Iterable[str]) -> UsbenchError:
    """The error for a name that is not among `choices`."""
    listed = list(choices)
    close = get_close_matches(name.lower(), listed, n=1)
    guess = f" Did you mean {close[0]}?" if close else ""
    return UsbenchError(f"There is no {what} '{name}'.{guess} Choose from: {', '.join(listed)}.")
