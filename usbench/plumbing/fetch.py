"""Downloading a file, up to a limit."""

import logging
from pathlib import Path

from tqdm import tqdm

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import naming
from usbench.plumbing.progress import say

TIMEOUT_SECONDS = 20
MAX_ARCHIVE_BYTES = 2 << 30
"""Ten times the largest published archive."""


def is_url(source: str | Path) -> bool:
    return str(source).startswith(("http://", "https://"))


class _LimitedBar(tqdm):
    """pooch shows a download's size and progress only to its bar."""

    def __bool__(self) -> bool:
        return True  # tqdm's is false when the server declares no size

    def update(self, n: float = 1) -> None:
        if max(self.total, self.n + n) > MAX_ARCHIVE_BYTES:
            raise OverflowError
        super().update(n)


def retrieve(url: str, archive: Path) -> None:
    """Download `url` to the path `archive`, unless that exists. The caller checks the content."""
    # Listing the tasks should not wait for an HTTP client to load.
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)  # or it logs each file's hash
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
