"""MATLAB's usual files, -v6 and -v7.

SciPy cannot list a file that holds a string or a table, give the size of a struct's field without
loading it, or write back what it does not understand. So the elements are walked here, and those
that do not change are copied as bytes.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from usbench.formats.container import Container, Header, field_name

MAX_ARRAYS = 200_000
_HEADER_BYTES, _SUBSYSTEM = 128, slice(116, 124)
_INT8, _INT32, _UINT32, _MATRIX, _COMPRESSED = 1, 5, 6, 14, 15
_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_CLASSES = ["empty", "cell", "struct", "object", "char", "sparse", "double", "single", "int8"]
_CLASSES += ["uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "function", "opaque"]
_COMPLEX, _LOGICAL = 0x800, 0x200
_CHUNK = 1 << 20


class _Place(NamedTuple):
    variable: int
    """Where its top-level variable starts in the file. The rest count inflated bytes from there."""
    start: int
    end: int
    parents: tuple[int, ...]


class _Reader:
    """Reads one top-level variable forwards, inflating it on the way."""

    def __init__(self, file: BinaryIO, start: int, order: str) -> None:
        self._file, self._order, self.position = file, order, 0
        file.seek(start)
        kind, size = struct.unpack(f"{order}II", file.read(8))
        self.next_variable = start + 8 + size
        self._inflater = zlib.decompressobj() if kind == _COMPRESSED else None
        if not self._inflater:
            file.seek(start)

    def resume(self, file: BinaryIO, offset: int) -> None:
        """Go on in the same file, opened again."""
        self._file = file
        file.seek(offset)

    def read(self, count: int) -> bytearray:
        data = bytearray()
        while len(data) < count:
            wanted = min(count - len(data), _CHUNK)
            if inflater := self._inflater:
                stored = inflater.unconsumed_tail or self._file.read(1 << 16)
                part = inflater.decompress(stored, wanted)
                ended = not part and (inflater.eof or not stored)
            else:
                part = self._file.read(wanted)
                ended = not part
            if ended:
                raise EOFError("it ends within a variable")
            data += part
        self.position += count
        return data

    def skip_to(self, position: int) -> None:
        while self.position < position:
            self.read(min(position - self.position, _CHUNK))

    def check_sum(self) -> None:
        """zlib notices damage only once it has seen the end."""
        while (inflater := self._inflater) and not inflater.eof:
            stored = inflater.unconsumed_tail or self._file.read(1 << 16)
            if not inflater.decompress(stored, _CHUNK) and not stored:
                raise EOFError("it ends within a variable")

    def tag(self) -> tuple[int, int]:
        return struct.unpack(f"{self._order}II", self.read(8))

    def values(self, most: int = _CHUNK) -> NDArray:
        """The next element, which may not take more than `most` bytes."""
        tag = self.read(8)
        kind, size = struct.unpack(f"{self._order}II", tag)
        if kind >> 16:  # up to four bytes fit in the tag itself
            kind, data = kind & 0xFFFF, tag[4 : 4 + (kind >> 16)]
        elif size > most:
            raise ValueError("an element is larger than its array")
        else:
            data = self.read(size)
            self.read(-size % 8)
        return np.frombuffer(data, self._order + _TYPES.get(kind, "u1"))

    def describe(self) -> tuple[str, Header]:
        """The name and header that follow a matrix's tag."""
        flags = int(self.values()[0])
        kind = _CLASSES[flags & 0xFF]
        shape = () if kind == "opaque" else tuple(self.values().tolist())
        name = _text(self.values())
        if kind == "opaque":
            self.values()  # the type system, before the class
            kind = f"{_text(self.values())} object"
        elif flags & _LOGICAL:
            kind = "logical"
        elif flags & _COMPLEX and kind != "sparse":
            kind = f"complex {kind}"
        return name, Header(shape, kind)


class MatFile(Container):
    def __init__(self, path: Path) -> None:
        self.path, self.headers = path, {}
        self._places: dict[str, _Place] = {}
        self._variables: list[range] = []
        self._paused: tuple[int, _Reader, int] | None = None
        with path.open("rb") as file:
            self._header = file.read(_HEADER_BYTES)
            self._order = {b"IM": "<", b"MI": ">"}[self._header[126:]]
            start, size = _HEADER_BYTES, path.stat().st_size
            while start < size:
                reader = _Reader(file, start, self._order)
                if reader.next_variable > size:
                    raise EOFError("it ends within a variable")
                self._index(reader, start, "", ())
                self._variables.append(range(start, reader.next_variable))
                start = reader.next_variable

    def _index(self, reader: _Reader, variable: int, name: str, parents: tuple[int, ...]) -> None:
        start, (_, size) = reader.position, reader.tag()
        own_name, header = reader.describe() if size else ("", Header((0, 0), "double"))
        if not (name := name or own_name):
            return  # the contents of strings, tables and other objects
        if len(self.headers) >= MAX_ARRAYS:
            raise ValueError(f"over the limit of {MAX_ARRAYS:,} arrays")
        self.headers[name] = header
        self._places[name] = _Place(variable, start, start + 8 + size, parents)
        for member in _members(reader, name, header):
            self._index(reader, variable, member, (*parents, start))
        if parents:
            reader.skip_to(start + 8 + size)
        elif header.kind in ("cell", "struct"):
            reader.check_sum()

    def load(self, name: str) -> NDArray:
        place = self._places[name]
        with self.path.open("rb") as file:
            reader = self._reader_before(place, file)
            reader.skip_to(place.start + 8)
            _, header = reader.describe()
            most = 8 * math.prod(header.shape)
            # MATLAB stores whole numbers in the smallest type that holds them.
            values = reader.values(most).astype(header.kind.split()[-1], copy=False)
            if header.is_complex:
                values = values.astype(np.result_type(values, np.complex64))
                values.imag = reader.values(most)
            if not place.parents:
                reader.check_sum()
            self._paused = place.variable, reader, file.tell()
        return values.reshape(header.shape, order="F")

    def _reader_before(self, place: _Place, file: BinaryIO) -> _Reader:
        """The last one used, if it can go on: a struct array is then inflated only once."""
        if self._paused:
            variable, reader, offset = self._paused
            if variable == place.variable and reader.position <= place.start:
                reader.resume(file, offset)
                return reader
        return _Reader(file, place.variable, self._order)

    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        header = bytearray(self._header)
        (subsystem,) = struct.unpack(f"{self._order}Q", header[_SUBSYSTEM])
        file.write(header)
        for name in sorted(changed.keys() - self._places.keys()):
            file.write(self._matrix(name, changed[name]))
        places = {self._places[name]: name for name in changed if name in self._places}
        with self.path.open("rb") as source:
            for variable in self._variables:
                if variable.start == subsystem:
                    header[_SUBSYSTEM] = struct.pack(f"{self._order}Q", file.tell())
                matrices = {
                    place: self._matrix("" if place.parents else name, changed[name])
                    for place, name in places.items()
                    if place.variable == variable.start
                }
                if matrices:
                    self._splice(_Reader(source, variable.start, self._order), file, matrices)
                else:
                    source.seek(variable.start)
                    for position in variable[::_CHUNK]:
                        file.write(source.read(min(_CHUNK, variable.stop - position)))
        file.seek(0)
        file.write(header)

    def _splice(self, reader: _Reader, file: BinaryIO, matrices: dict[_Place, bytes]) -> None:
        """Copy a variable, with new matrices in some places and new sizes for what holds them."""
        growth: dict[int, int] = {}
        for place, matrix in matrices.items():
            for parent in place.parents:
                growth[parent] = growth.get(parent, 0) + len(matrix) - (place.end - place.start)
        replaced = {place.start: matrix for place, matrix in matrices.items()}
        end = 0
        for start in sorted(growth | replaced):
            file.write(reader.read(start - reader.position))
            kind, size = reader.tag()
            end = max(end, start + 8 + size)
            if start in replaced:
                file.write(replaced[start])
                reader.skip_to(start + 8 + size)
            else:
                file.write(self._tag(kind, size + growth[start]))
        file.write(reader.read(end - reader.position))
        reader.check_sum()

    def _matrix(self, name: str, array: NDArray) -> bytes:
        """`array` holds floats or complex numbers."""
        kind, stored = ("single", 7) if array.real.dtype == np.float32 else ("double", 9)
        parts = [array.real, array.imag] if np.iscomplexobj(array) else [array]
        flags = _CLASSES.index(kind) | (_COMPLEX if len(parts) == 2 else 0)
        elements: list[tuple[int, ArrayLike]] = [(_UINT32, [flags, 0])]
        elements += [(_INT32, np.atleast_2d(array).shape)]
        elements += [(_INT8, list(name.encode())), *((stored, part) for part in parts)]
        body = io.BytesIO()
        body.seek(8)
        for code, values in elements:
            data = np.asarray(values, self._order + _TYPES[code]).tobytes("F")
            body.writelines([self._tag(code, len(data)), data, bytes(-len(data) % 8)])
        size = body.tell() - 8
        body.seek(0)
        body.write(self._tag(_MATRIX, size))
        return body.getvalue()

    def _tag(self, kind: int, size: int) -> bytes:
        if size >= 2**32:
            raise OverflowError("a variable would pass 4 GB")
        return struct.pack(f"{self._order}II", kind, size)


def _members(reader: _Reader, name: str, header: Header) -> Iterator[str]:
    """The names of the matrices in a cell or a struct, in the order in which they follow."""
    count = math.prod(header.shape)
    if header.kind == "cell":
        yield from (f"{name}{{{index + 1}}}" for index in range(count))
    elif header.kind == "struct":
        length = int(reader.values()[0])
        fields = [_text(row) for row in reader.values().reshape(-1, length or 1)]
        for index in range(count if fields else 0):
            yield from (field_name(name, field, index, count) for field in fields)


def _text(values: NDArray) -> str:
    return values.tobytes().partition(b"\0")[0].decode(errors="replace")
