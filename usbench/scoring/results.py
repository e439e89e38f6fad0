"""The result of one method on one split, and the file that holds it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from usbench.methods import ModelInfo
from usbench.plumbing.errors import UsbenchError
from usbench.scoring.statistics import Interval, interval
from usbench.tasks import all_tasks
from usbench.tasks.task import Task
from usbench.version import __version__

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
MAX_FILE_BYTES = 16 << 20
UNNAMED = "predictions"
"""The name of a result whose method usbench did not run."""

Scores = Mapping[str, float]
Summary = dict[str, dict[str, Interval]]
"""Condition → metric → mean and interval."""


class Inference(msgspec.Struct, frozen=True):
    hardware: str
    seconds: dict[str, float]
    """The median for a row of each condition."""


class Provenance(msgspec.Struct, frozen=True):
    """What made some predictions, as far as usbench saw."""

    method: str | None = None
    model: ModelInfo = ModelInfo()
    inference: Inference | None = None


class Samples(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """Row `{targets[i]}_{condition}` scored `scores[condition][metric][i]`."""

    targets: list[str]
    groups: list[str]
    subsets: list[str]
    scores: dict[str, dict[str, list[float]]]

    def has(self, conditions: Iterable[str]) -> bool:
        return all(condition in self.scores for condition in conditions)

    def values(self, conditions: Iterable[str], metric: str) -> NDArray:
        """Each target's mean over `conditions`."""
        chosen = [self._arrays[condition][metric] for condition in conditions]
        return np.add.reduce(chosen) / len(chosen)

    @cached_property
    def _arrays(self) -> dict[str, dict[str, NDArray]]:
        """A large site asks for each of these dozens of times."""
        return {
            condition: {metric: np.array(values) for metric, values in metrics.items()}
            for condition, metrics in self.scores.items()
        }

    def select(self, subset: str) -> Samples:
        kept = [index for index, name in enumerate(self.subsets) if name == subset]

        def pick(values: Sequence[Any]) -> list[Any]:
            return [values[index] for index in kept]

        scores = {
            condition: {metric: pick(values) for metric, values in metrics.items()}
            for condition, metrics in self.scores.items()
        }
        return Samples(pick(self.targets), pick(self.groups), pick(self.subsets), scores)

    def summary(self) -> Summary:
        return {
            condition: {name: interval(values, self.groups) for name, values in metrics.items()}
            for condition, metrics in self.scores.items()
        }

    def subset_summaries(self) -> dict[str, Summary]:
        return {name: self.select(name).summary() for name in sorted(set(self.subsets)) if name}


class Result(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format_version: int
    name: str
    method: str | None
    """What `usbench predict` calls it, if usbench ran it."""
    task: str
    split: str
    protocol_version: int
    fingerprint: str
    usbench_version: str
    prediction_dtypes: list[str]
    """Integer types mean that the predictions were rounded."""
    model: ModelInfo
    inference: Inference | None
    conditions: Summary
    subsets: dict[str, Summary]
    samples: Samples

    def __repr__(self) -> str:
        lines = [f"{self.name} on {self.task} ({self.split})"]
        for condition, metrics in self.conditions.items():
            means = "  ".join(f"{name} {value.mean:#.4g}" for name, value in metrics.items())
            lines.append(f"  {condition:<10} {means}")
        if self.lacking:
            lines.append(f"  not scored: {' '.join(self.lacking)}")
        return "\n".join(lines)

    @property
    def lacking(self) -> list[str]:
        """The conditions of its split that it has no scores for."""
        task = all_tasks().get(self.task)
        conditions = task.under(self.protocol_version).splits.get(self.split, ()) if task else ()
        return [c.name for c in conditions if c.name not in self.conditions]

    def to_dict(self, samples: bool = False) -> dict[str, Any]:
        fields = msgspec.to_builtins(self)
        if not samples:
            del fields["samples"]
        return fields

    def to_frame(self, samples: bool = False) -> pd.DataFrame:
        """A row for each condition and metric, with its `mean`, `low` and `high`.

        With `samples`, a row for each id, with its group, its subset and a column for each metric.
        """
        import pandas as pd

        about, each = {"task": self.task, "split": self.split, "method": self.name}, self.samples
        if not samples:
            return pd.DataFrame(
                about | {"condition": condition, "metric": metric} | msgspec.structs.asdict(value)
                for condition, metrics in self.conditions.items()
                for metric, value in metrics.items()
            ).astype({"low": float, "high": float})
        frames = []
        for condition, scores in each.scores.items():
            ids = [f"{target}_{condition}" for target in each.targets]
            row = {"condition": condition, "id": ids, "group": each.groups, "subset": each.subsets}
            frames.append(pd.DataFrame(about | row | scores))
        return pd.concat(frames, ignore_index=True)

    def to_json(self) -> bytes:
        """One field a line, which keeps a pull request small and its header readable."""
        encode = msgspec.json.encode
        lines = (encode(name) + b": " + encode(value) for name, value in self.to_dict(True).items())
        return b"{\n" + b",\n".join(lines) + b"\n}\n"


def make_result(
    task: Task,
    split: str,
    conditions: Sequence[str],
    scores: Mapping[str, Scores],
    dtypes: Iterable[str],
    provenance: Provenance,
) -> Result:
    """From the scores of each row, by id."""
    targets = task.targets.listing(split)
    table: dict[str, dict[str, list[float]]] = {
        c.name: {} for c in task.conditions(split, conditions)
    }
    for key in task.rows(split, conditions):
        columns = table[key.condition.name]
        for metric in task.metrics:
            # Eight digits keep files small; the means are taken from what is stored.
            columns.setdefault(metric.name, []).append(float(f"{scores[key.id][metric.name]:.8g}"))
    samples = Samples(
        [target.name for target in targets],
        [target.group for target in targets],
        [target.subset for target in targets],
        table,
    )
    return Result(
        format_version=FORMAT_VERSION,
        name=provenance.method or UNNAMED,
        method=provenance.method,
        task=task.name,
        split=split,
        protocol_version=task.protocol_version,
        fingerprint=task.fingerprint,
        usbench_version=__version__,
        prediction_dtypes=sorted(set(dtypes)),
        model=provenance.model,
        inference=provenance.inference,
        conditions=samples.summary(),
        subsets=samples.subset_summaries(),
        samples=samples,
    )


class _Versioned(msgspec.Struct):
    format_version: int


def read_result(path: Path) -> Result:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsbenchError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB, too large for a result.")
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Versioned).format_version > FORMAT_VERSION:
            raise UsbenchError(f"{path} was written by a newer usbench. Upgrade to read it.")
        return msgspec.json.decode(content, type=Result)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsbenchError(f"{path} is not a result file: {error}") from error
