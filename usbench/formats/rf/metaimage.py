"""MetaImage, as ITK and the PLUS toolkit write it: lines of `Key = value`, and then the samples."""

import math
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from usbench.formats.arrays import ArrayError
from usbench.formats.container import Container, Header

_TYPES = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"}
_TYPES |= {"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8"}
_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}
_BYTE_ORDER = ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
_OF_THE_OLD_SAMPLES = (*_BYTE_ORDER, "CompressedDataSize", "HeaderSize", "ElementMin", "ElementMax")
_OWN = re.compile(r"^(NDims|Element|Compressed|HeaderSize|DimSize)|_Frame\d")
"""Fields of the format itself, or of one frame."""
_NUMBER = re.compile(r"\d+\.?\d*(e[+-]?\d+)?", re.IGNORECASE)


class MetaImage(Container):
    """The samples are called `rf`, with their axes in the order of `DimSize`."""

    frames_last = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fields: dict[str, str] = {}
        with path.open("rb") as file:
            while "ElementDataFile" not in self._fields:
                line = file.readline(1 << 16).decode("latin-1")
                if line.isspace():
                    continue
                key, value = line.split("=", 1)
                self._fields[key.strip()] = value.strip()
            self._header_bytes = file.tell()
        fields = self._fields
        if fields.get("ElementNumberOfChannels", "1") != "1":
            raise ArrayError("RF in a MetaImage must have one channel")
        if re.match("RF_I", fields.get("UltrasoundImageType", "")):
            raise ArrayError("interleaved IQ; save it as a complex array in a .mat or .npz file")
        if fields.get("BinaryData", "True").lower() != "true":
            raise ArrayError("its samples are text; save them as binary")
        order = ">" if any(fields.get(key, "").lower() == "true" for key in _BYTE_ORDER) else "<"
        self._dtype = np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_")])
        numbers = (key for key, value in fields.items() if _NUMBER.fullmatch(value))
        self.headers = {key: Header((), "float64") for key in numbers if not _OWN.search(key)}
        self.headers["rf"] = Header(tuple(map(int, fields["DimSize"].split())), self._dtype.name)

    @property
    def data_file(self) -> Path:
        name = self._fields["ElementDataFile"]
        if name.upper() == "LOCAL":
            return self.path
        if Path(name).name != name or not self.path.with_name(name).is_file():
            raise ArrayError("its ElementDataFile must be one file in the same folder", name)
        return self.path.with_name(name)

    def load(self, name: str) -> NDArray:
        if name != "rf":
            return np.array(float(self._fields[name]))
        shape = self.headers[name].shape
        size = math.prod(shape) * self._dtype.itemsize
        with self.data_file.open("rb") as file:
            skipped = int(self._fields.get("HeaderSize", 0))
            if skipped < 0:
                file.seek(max(0, self.data_file.stat().st_size - size))
            else:
                file.seek(skipped or (self._header_bytes if self.data_file == self.path else 0))
            if self._fields.get("CompressedData", "").lower() == "true":
                # With room to spare, so that zlib reaches its checksum.
                data = zlib.decompressobj().decompress(file.read(), size + 1)
            else:
                data = file.read(size)
        if len(data) < size:
            raise EOFError(f"it has {len(data):,} of {size:,} bytes")
        return np.frombuffer(data, self._dtype).reshape(shape, order="F")

    def save(self, file: BinaryIO, changed: Mapping[str, NDArray]) -> None:
        rf = changed["rf"]
        fields = {k: v for k, v in self._fields.items() if k not in _OF_THE_OLD_SAMPLES}
        fields |= {key: repr(value.item()) for key, value in changed.items() if key != "rf"}
        fields |= {"CompressedData": "False", _BYTE_ORDER[0]: "False"}
        fields["ElementType"] = "MET_FLOAT" if rf.dtype == np.float32 else "MET_DOUBLE"
        del fields["ElementDataFile"]
        fields["ElementDataFile"] = "LOCAL"  # it must come last
        file.write("".join(f"{k} = {v}\n" for k, v in fields.items()).encode("latin-1"))
        file.write(np.ascontiguousarray(rf.T, rf.dtype.newbyteorder("<")).data)
