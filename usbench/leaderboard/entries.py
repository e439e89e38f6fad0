"""Reading the result files on the shelves, and checking that each is what it says."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import msgspec

from usbench.leaderboard.shelves import Shelf
from usbench.metrics import DB_CAP
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import sha256_of
from usbench.scoring.results import Result, Summary, read_result
from usbench.tasks.task import Task

MAX_NAME_LENGTH = 80
_LARGEST_SCORE = 1e38


class Tier(StrEnum):
    VERIFIED = "verified"
    SELF_REPORTED = "self-reported"


@dataclass(frozen=True)
class Entry:
    result: Result
    tier: Tier = Tier.SELF_REPORTED
    path: Path | None = None


def read_entries(task: Task, split: str, shelves: Iterable[Shelf]) -> tuple[list[Entry], list[str]]:
    """The entries under any of the task's protocols, and why each other file is not one."""
    entries, apart = [], []
    for shelf in shelves:
        hashes = shelf.verified_hashes()
        for path in shelf.paths(task.name, split):
            try:
                result = read_result(path)
            except UsbenchError as error:
                apart.append(str(error).replace(str(path), path.name))
                continue
            if fault := result_fault(result, task, split):
                apart.append(f"{path.name}: {fault}")
            else:
                tier = Tier.VERIFIED if hashes.get(path) == sha256_of(path) else Tier.SELF_REPORTED
                entries.append(Entry(result, tier, path))
    return entries, [ascii(why) if _has_control_characters(why) else why for why in apart]


def name_fault(name: str) -> str | None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        return f"a name needs 1 to {MAX_NAME_LENGTH} characters"
    if _has_control_characters(name):
        return "a name cannot hold line breaks or other control characters"
    return None


def result_fault(result: Result, task: Task, split: str) -> str | None:
    """Why the result cannot be ranked under the protocol that it names, if it cannot."""
    version = task.under(result.protocol_version)
    return _protocol_fault(result, version) or _sample_fault(result, version, split)


def _protocol_fault(result: Result, task: Task) -> str | None:
    if (result.protocol_version, result.fingerprint) == (task.protocol_version, task.fingerprint):
        return None
    return (
        f"scored under protocol {result.protocol_version} with fingerprint {result.fingerprint!r}, "
        f"not protocol {task.protocol_version} with {task.fingerprint!r}"
    )


def _sample_fault(result: Result, task: Task, split: str) -> str | None:
    """Why the result is not a score for each row of its conditions, if it is not."""
    if (result.task, result.split) != (task.name, split):
        return f"it is for {result.task!r} {result.split!r}, not {task.name} {split}"
    if fault := name_fault(result.name):
        return fault
    # Boards print these in terminals, which obey escape sequences.
    texts = [*msgspec.structs.astuple(result.model), result.inference and result.inference.hardware]
    if any(isinstance(text, str) and _has_control_characters(text) for text in texts):
        return "its description holds control characters"
    samples, targets = result.samples, task.targets.listing(split)
    expected = [[getattr(t, field) for t in targets] for field in ("name", "group", "subset")]
    if [samples.targets, samples.groups, samples.subsets] != expected:
        return f"its ids or groups are not those of the {split} split"
    if not samples.scores or samples.scores.keys() - {c.name for c in task.conditions(split)}:
        return f"its conditions are not those of the {split} split"
    decibels = [metric.name for metric in task.metrics[:1] if metric.unit == "dB"]
    for condition, metrics in samples.scores.items():
        if metrics.keys() != {metric.name for metric in task.metrics}:
            return f"{condition} does not have the task's metrics"
        if any(len(values) != len(targets) for values in metrics.values()):
            return f"{condition} does not have one score for each id"
        for name, values in metrics.items():
            if max(map(abs, values)) > (DB_CAP if name in decibels else _LARGEST_SCORE):
                return f"{condition} has a {name} that the scorer never gives"
    return None


def summary_fault(result: Result) -> str | None:
    """Boards use only the samples, but people read the file's means too."""
    stated = dict(_figures({"": result.conditions} | result.subsets))
    derived = dict(_figures({"": result.samples.summary()} | result.samples.subset_summaries()))
    for label in stated | derived:
        a, b = stated.get(label, math.nan), derived.get(label, math.nan)
        if not math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12):
            return f"the {label} is {a:.10g}, but its samples give {b:.10g}"
    return None


def _figures(summaries: dict[str, Summary]) -> Iterator[tuple[str, float]]:
    for subset, summary in summaries.items():
        for condition, metrics in summary.items():
            for metric, interval in metrics.items():
                for name, value in msgspec.structs.asdict(interval).items():
                    if value is not None:
                        yield ascii(f"{subset} {condition} {metric} {name}".strip()), value


def _has_control_characters(text: str) -> bool:
    return any(unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") for c in text)
