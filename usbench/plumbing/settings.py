"""TOML files that users type, read into typed and checked values."""

import tomllib
from pathlib import Path
from typing import Annotated

import msgspec

from usbench.plumbing.errors import UsbenchError

Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of what such files hold. A `ValueError` from `__post_init__` reaches the user."""


def read_settings[T](path: Path, kind: type[T]) -> T:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), kind)
    except UnicodeDecodeError as error:
        raise UsbenchError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise UsbenchError(f"{path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UsbenchError(f"{path}: {error}") from error
