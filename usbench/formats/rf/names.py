"""Finding the RF and its frequencies among a file's variables, by the names that people use."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from usbench.formats.arrays import ArrayError
from usbench.formats.container import Container, Header
from usbench.formats.rf.layout import LEAST_LINE_SAMPLES
from usbench.plumbing.errors import some

# Each list runs from the surest names to the least sure, in lower case and without underscores.
_RF = [
    "rf",
    r"(bf|beamformed|post|raw)?(rf|iq|bf|beamformed)(data|frames?|lines|signals?|ima?ge?|mat)?\d*",
    r"(data|signals?|frames?)\d*",
]
_FREQUENCY = "(f|freq|frequency)"
_UNIT = "(hz|mhz)?"
_FREQUENCIES = {
    "fs": [
        "fs",
        f"(fs|fsamp(le|ling)?|(decim)?samp(le|ling)?({_FREQUENCY}|rate)){_UNIT}",
        "(rf|iq|rx)fs|fs(rf|iq)",
    ],
    "fc": [
        f"((de)?mod(ulation)?{_FREQUENCY}|fdemod|carrier{_FREQUENCY}?){_UNIT}",
        "fc",
        f"(fc|f0|fcent(er|re)|cent(er|re|ral){_FREQUENCY}){_UNIT}",
    ],
}
_MOST_MEGAHERTZ = 2000
"""No ultrasound is this slow in hertz."""


class Stated(NamedTuple):
    name: str
    value: float
    unit: float
    """In Hz."""


def choose_arrays(headers: dict[str, Header], variable: str | None) -> list[str]:
    """The name of the RF, or a name for each element of the struct array or cell that holds it."""
    groups = defaultdict(list)
    for name, header in headers.items():
        if (header.is_numeric or header.is_complex) and math.prod(header.shape) > 1:
            groups[_without_indices(name)].append(name)
    shapes = {group: headers[names[0]].shape for group, names in groups.items()}

    def listed(found: list[str]) -> str:
        return some(f"{group}: {' × '.join(map(str, shapes[group]))}" for group in found)

    if variable is not None:
        if variable in groups or any(variable in names for names in groups.values()):
            return groups.get(variable, [variable])
        raise ArrayError(f"it has no array called {variable}", listed(list(groups)) or "nor any")
    if not groups:
        held = some(f"{name}: {header.kind}" for name, header in headers.items())
        raise ArrayError("it holds no array of numbers", held or "nothing")
    long = [group for group, shape in shapes.items() if max(shape) >= LEAST_LINE_SAMPLES]
    # Beside a frame, a vector is an axis of times or positions.
    frames = [group for group in long if math.prod(shapes[group]) > max(shapes[group])]
    found = _named(list(groups), _RF[:1]) or _named(frames or long, _RF) or frames or long
    if len(found := found or list(groups)) > 1:
        raise ArrayError("several arrays could be the RF; name one with --variable", listed(found))
    return groups[found[0]]


class Frequencies:
    """A file's sampling rates, if `which` is `fs`, or its centre frequencies, if it is `fc`."""

    def __init__(self, file: Container, which: str) -> None:
        self._patterns = _FREQUENCIES[which]
        scalars = [
            name
            for name, header in file.headers.items()
            if header.is_numeric and math.prod(header.shape) == 1
        ]
        names = _named(scalars, ["|".join(self._patterns)])
        self._values = {name: float(file.load(name).item()) for name in names}
        self._within = defaultdict(list)
        for name in names:
            for struct in _enclosing(name):
                self._within[struct].append(name)

    def of(self, array: str) -> Stated | None:
        """The nearest to `array` among the structs that hold it, unless several disagree."""
        nearest = next(filter(None, map(self._within.get, _enclosing(array))), [])
        names = _named(nearest, self._patterns)
        values = {self._values[name] for name in names}
        if len(values) != 1 or not 0 < (value := values.pop()) < math.inf:
            return None
        return Stated(names[0], value, 1e6 if value < _MOST_MEGAHERTZ else 1)


def _named(names: list[str], patterns: list[str]) -> list[str]:
    """Those that match the first pattern that any matches."""
    words = {name: name.rpartition(".")[2].replace("_", "").lower() for name in names}
    for pattern in map(re.compile, patterns):
        if found := [name for name in names if pattern.fullmatch(words[name])]:
            return found
    return []


def _enclosing(name: str) -> list[str]:
    """The structs that hold it from the inside out, and then "" for the file."""
    return [*(name[: dot.start()] for dot in reversed([*re.finditer(r"\.", name)])), ""]


def _without_indices(name: str) -> str:
    return re.sub(r"\(\d+\)|\{\d+\}", "", name)
