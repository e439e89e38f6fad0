"""The one error that a user's mistake raises, and the wording its messages share."""

import os
import shlex
import subprocess
from collections.abc import Iterable
from difflib import get_close_matches


class UsbenchError(Exception):
    """Names the file, the cause and the next step. Anything else is a bug and keeps its trace."""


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
