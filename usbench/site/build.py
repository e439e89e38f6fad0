"""Writing the site: one page with its own style, script and boards, and the files that it names."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from usbench.leaderboard.cells import LEAST_P
from usbench.leaderboard.view import View
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import write_bytes
from usbench.scoring.statistics import ALPHA
from usbench.site.content import about_task, board_content
from usbench.tasks import get_task
from usbench.version import __version__

_MARK = b'<meta name="generator" content="usbench">'
_OWN_FILES = r'"(pictures/[0-9a-f]{16}\.png|scores/[0-9a-f]{16}\.js)"'


def build_site(views: Sequence[View], folder: Path, overwrite: bool = False) -> Path:
    index, written = folder / "index.html", set()
    earlier = index.read_bytes() if index.exists() else _MARK
    if _MARK not in earlier and not overwrite:
        raise UsbenchError(f"{index} is not usbench's. Choose another folder, or pass --overwrite.")

    def save(pattern: str, content: bytes) -> str:
        """Named for its content, so that no browser shows a stale copy."""
        name = pattern.format(hashlib.sha256(content).hexdigest()[:16])
        write_bytes(folder / name, content)
        written.add(name)
        return name

    names = {view.board.task.name: view.names for view in views}
    data = {
        "alpha": ALPHA,
        "leastP": LEAST_P,
        "boards": [board_content(view, save) for view in views],
        "tasks": {task: about_task(get_task(task), only, save) for task, only in names.items()},
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader("usbench.site"), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = templates.get_template("index.html").render(data=data, version=__version__)
    write_bytes(index, page.encode())
    # What was taken off the site must not stay published beside it.
    if _MARK in earlier:
        for name in set(re.findall(_OWN_FILES, earlier.decode(errors="replace"))) - written:
            (folder / name).unlink(missing_ok=True)
    return index
