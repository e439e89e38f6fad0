"""`run.json`: what made a folder of predictions, and whether it finished."""

from pathlib import Path

import msgspec

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import write_bytes
from usbench.scoring.results import Provenance

RUN_FILE = "run.json"


class RunIdentity(msgspec.Struct, frozen=True):
    """Predictions may share a folder only if all of this is the same."""

    method: str
    weights_sha256: str | None
    task: str
    split: str
    fingerprint: str
    seed: int


class Run(msgspec.Struct, frozen=True):
    identity: RunIdentity
    provenance: Provenance
    complete: bool
    format_version: int = 1

    def write(self, folder: Path) -> None:
        write_bytes(folder / RUN_FILE, msgspec.json.format(msgspec.json.encode(self)))


def read_run(folder: Path) -> Run | None:
    path = folder / RUN_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Run)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsbenchError(
            f"{path} is damaged or not usbench's ({error}). Remove it, or choose another folder."
        ) from error
