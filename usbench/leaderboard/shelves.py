"""The folders that hold result files: the project's, and the user's own."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import WINDOWS_DEVICES, home, locked, sha256_of, write_bytes
from usbench.tasks import installed_tasks

_VERIFIED = "verified.json"


@dataclass(frozen=True)
class Shelf:
    """`TASK/SPLIT/NAME.json` for each entry, and the hashes of those that were verified."""

    folder: Path

    def path_for(self, task: str, split: str, name: str, protocol: int | None = None) -> Path:
        """The name is the user's text, so only its letters and digits reach the path.

        With a `protocol`, it is the path to use when the plain one holds another protocol's entry.
        """
        stem = "-".join(re.findall("[a-z0-9]+", name.lower()))[:48]
        if stem != name or re.fullmatch(WINDOWS_DEVICES, stem):
            stem = f"{stem or 'entry'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        return self.folder / task / split / f"{stem}{f'.v{protocol}' if protocol else ''}.json"

    def paths(self, task: str = "*", split: str = "*") -> list[Path]:
        return sorted(self.folder.glob(f"{task}/{split}/[!.]*.json"))

    def verified_hashes(self) -> dict[Path, str]:
        path = self.folder / _VERIFIED
        try:
            listed = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            return {}
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UsbenchError(f"{path} is damaged ({error}). Restore or remove it.") from error
        return {self.folder / name: digest for name, digest in listed.items()}

    def set_verified(self, path: Path, verified: bool) -> None:
        if not verified and path not in self.verified_hashes():
            return
        with locked(self.folder):
            hashes = self.verified_hashes() | {path: sha256_of(path)}
            if not verified:
                del hashes[path]
            listed = {p.relative_to(self.folder).as_posix(): hashes[p] for p in sorted(hashes)}
            content = msgspec.json.format(msgspec.json.encode(listed)) + b"\n"
            write_bytes(self.folder / _VERIFIED, content)


def checkout_shelf() -> Shelf | None:
    """`leaderboards/` of the usbench checkout that the working folder is in."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "leaderboards" / _VERIFIED).exists() and (folder / "usbench").is_dir():
            return Shelf(folder / "leaderboards")
    return None


def local_shelf() -> Shelf:
    return Shelf(home() / "leaderboards")


def writable_shelf(task: str) -> Shelf:
    """Entries on a task of the user's own stay in their data folder, even inside a checkout."""
    return (checkout_shelf() if task in installed_tasks() else None) or local_shelf()


def project_shelf() -> Shelf:
    # A wheel carries `leaderboards/` inside the package; an editable install has it beside.
    in_wheel = Path(__file__).with_name("shipped")
    installed = in_wheel if in_wheel.is_dir() else Path(__file__).parents[2] / "leaderboards"
    return checkout_shelf() or Shelf(installed)


def shelves() -> list[Shelf]:
    return list(dict.fromkeys([project_shelf(), local_shelf()]))
