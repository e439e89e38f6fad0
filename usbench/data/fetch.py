"""Getting a task's public images, from the user's copy or from the network."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pooch
import requests

from usbench.data.source import Source, open_source
from usbench.errors import UsbenchError
from usbench.progress import say
from usbench.tasks.public_images import ListedImage, PublicImages

TIMEOUT_SECONDS = 20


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


def _retrieve(url: str, archive: Path) -> None:
    # Mirrors repack the archive, so the pixels are checked and not the file, whose hash pooch logs.
    pooch.get_logger().setLevel(logging.WARNING)
    say(f"Fetching {url}")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS, chunk_size=1 << 18)
    try:
        pooch.retrieve(url, None, archive.name, archive.parent, downloader=downloader)
    except requests.HTTPError as error:
        raise UsbenchError(f"{error}.") from error
    except requests.RequestException as error:
        raise UsbenchError(f"{url} did not answer in full ({type(error).__name__}).") from error
