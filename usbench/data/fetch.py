"""Getting a task's public images, from the user's copy or from the network."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pooch
import requests
from tqdm import tqdm

from usbench.data.source import Source, open_source
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import naming
from usbench.plumbing.progress import say
from usbench.tasks.public_images import ListedImage, PublicImages

TIMEOUT_SECONDS = 20
MAX_ARCHIVE_BYTES = 2 << 30
"""Ten times the largest published archive."""


@contextmanager
def verified_source(
    task_name: str,
    public: PublicImages,
    images: Sequence[ListedImage],
    source: str | Path | None,
    scratch: Path,
) -> Iterator[Source]:
    """A source that holds all of `images`. Archives stay in `scratch` for a rerun to use."""
    if source is not None and not str(source).startswith(("http://", "https://")):
        with open_source(Path(source).expanduser()) as opened:
            opened.verify(images)
            yield opened
        return

    failures = []
    for url in public.urls if source is None else [str(source)]:
        archive = scratch / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.zip"
        with ExitStack() as stack:
            try:
                _retrieve(url, archive)
                opened = stack.enter_context(open_source(archive, f"The file at {url}"))
                opened.verify(images)
            except UsbenchError as error:
                failures.append(f"  {error}")
            else:
                yield opened
                return
        archive.unlink(missing_ok=True)
    lines = [
        "No source gave the images.",
        *failures,
        f"Get {public.archive} with a browser, from",
        *(f"  {page}" for page in public.pages),
        "and then run",
        f"  usbench download {task_name} --source {public.archive}",
    ]
    raise UsbenchError("\n".join(lines))


class _LimitedBar(tqdm):
    """pooch shows a download's size and progress only to its bar."""

    def __bool__(self) -> bool:
        return True  # tqdm's is false when the server declares no size

    def update(self, n: float = 1) -> None:
        if max(self.total, self.n + n) > MAX_ARCHIVE_BYTES:
            raise OverflowError
        super().update(n)


def _retrieve(url: str, archive: Path) -> None:
    # Mirrors repack the archive, so the pixels are checked and not the file, whose hash pooch logs.
    pooch.get_logger().setLevel(logging.WARNING)
    say(f"Fetching {url}")
    bar = _LimitedBar(total=1, unit="B", unit_scale=True, leave=False)
    downloader = pooch.HTTPDownloader(progressbar=bar, timeout=TIMEOUT_SECONDS, chunk_size=1 << 18)
    try:
        with bar, naming(archive):
            pooch.retrieve(url, None, archive.name, archive.parent, downloader=downloader)
    except OverflowError as error:
        raise UsbenchError(f"{url} is over the limit of {MAX_ARCHIVE_BYTES >> 30} GiB.") from error
    except requests.HTTPError as error:
        raise UsbenchError(f"{error}.") from error
    except requests.RequestException as error:
        raise UsbenchError(f"{url} did not answer in full ({type(error).__name__}).") from error
