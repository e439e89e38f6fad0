"""What all files of named arrays have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from numpy.typing import NDArray


class Header(NamedTuple):
    shape: tuple[int, ...]
    kind: str
    """A NumPy type's name or a MATLAB class."""

    @property
    def is_numeric(self) -> bool:
        """Whether it holds real numbers."""
        return self.kind.startswith(("float", "int", "uint", "double", "single"))

    @property
    def is_complex(self) -> bool:
        return self.kind.startswith("complex")


class Container(ABC):
    """Opening one reads only its headers, and nothing is ever unpickled."""

    path: Path
    headers: dict[str, Header]
    """Arrays in structs and cells have the names that MATLAB gives them: `scans(2).rf{1}`."""
    frames_last = False
    """Whether the format itself says that a third axis counts frames."""

    @abstractmethod
    def load(self, name: str) -> NDArray: ...

    @abstractmethod
    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        """Write a copy to `file`, in which the arrays in `changed` are replaced or added."""


def field_name(parent: str, field: str, index: int, count: int) -> str:
    """For element `index`, from 0, of a struct array of `count` elements."""
    return f"{parent}.{field}" if count == 1 else f"{parent}({index + 1}).{field}"
