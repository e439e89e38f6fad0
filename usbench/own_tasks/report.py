"""Telling the user what was made of their folder."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from usbench.own_tasks.reading import MASK
from usbench.own_tasks.survey import LEAK, OTHER_SIGNAL, OUTSIDE, Survey
from usbench.plumbing.errors import some
from usbench.signals import Signal

_LEFT_OUT = (MASK, OUTSIDE, LEAK, *OTHER_SIGNAL.values())
"""Reasons that are no fault of the file."""
_NAMED_FAULTS = 20
_FEW_GROUPS = 5
_FEW_SUBFOLDERS, _MANY_FILES = 10, 20


def describe(survey: Survey, most_frames: int) -> Iterator[str]:
    yield from _found(survey, most_frames)
    yield from _skipped(survey)
    yield from _grouped(survey)
    yield from (f"Warning: {doubt}" for doubt in _doubts(survey))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _unit(survey: Survey) -> str:
    return "RF frame" if survey.signal is Signal.RF else "image"


def _plain(text: str) -> str:
    """A terminal would obey an escape sequence in a file's name."""
    return text if text.isprintable() else ascii(text)


def _name(survey: Survey, file: Path) -> str:
    return _plain(str(file.relative_to(survey.folder)))


def _found(survey: Survey, most_frames: int) -> Iterator[str]:
    readings = [survey.readings[file] for file in survey.places]
    frames = [frame for reading in readings for frame in reading.frames]
    yield f"Found {_count(len(frames), _unit(survey))} in {_count(len(readings), 'file')}."
    if long := sum(reading.count > most_frames for reading in readings):
        yield (
            f"Took {most_frames} evenly spaced frames from {_count(long, 'longer file')}. "
            "--frames changes that."
        )
    if survey.signal is Signal.IMAGE:
        masked = 1 - fmean(frame.tissue for frame in frames)
        yield f"Masked {masked:.1%} of an average image as overlays or background."


def _skipped(survey: Survey) -> Iterator[str]:
    left_out, faults = defaultdict(list), []
    for file, why in survey.skipped.items():
        if why in _LEFT_OUT:
            left_out[why].append(_name(survey, file))
        else:
            faults.append(f"  {_name(survey, file)}: {_plain(why)}.")
    for why, names in left_out.items():
        yield f"Skipped {why} ({len(names):,}): {some(names, 3)}."
    if survey.found.skipped:
        yield f"Skipped {survey.found.summary}."
    if faults:
        yield f"Skipped {_count(len(faults), 'file')} that cannot be used:"
        yield from faults[:_NAMED_FAULTS]
    if len(faults) > _NAMED_FAULTS:
        yield f"  The table of files names the other {len(faults) - _NAMED_FAULTS:,}."


def _grouped(survey: Survey) -> Iterator[str]:
    readings = [survey.readings[file] for file in survey.places]
    digests = [d for reading in readings for d in {frame.digest for frame in reading.frames}]
    reasons = {
        "subfolder": len({place for place in survey.places.values() if place.subfolder}),
        "DICOM patient": len({reading.patient for reading in readings} - {None}),
        f"repeated {_unit(survey)}": sum(n > 1 for n in Counter(digests).values()),
    }
    listed = ", ".join(f"{reason} ({count:,})" for reason, count in reasons.items() if count)
    groups = _count(sum(map(len, survey.splits.values())), "group")
    yield f"Made {groups}, " + (f"joining files by {listed}." if listed else "one for each file.")
    if not (reasons["subfolder"] or reasons["DICOM patient"]):
        yield "  If a patient has several files, put them in a subfolder, or they may be split up."
    given = any(place.split for place in survey.places.values())
    yield "Splits, as you gave them:" if given else "Splits, 70/10/20 by group:"
    for split, members in survey.splits.items():
        frames = sum(len(survey.readings[file].frames) for group in members for file in group)
        yield f"  {split:<10} {_count(frames, _unit(survey))} in {_count(len(members), 'group')}"


def _doubts(survey: Survey) -> Iterator[str]:
    in_subfolders = [place for place in survey.places.values() if place.subfolder]
    splits_with = Counter(_plain(str(place.subfolder)) for place in sorted(set(in_subfolders)))
    few = 0 < len(splits_with) < _FEW_SUBFOLDERS
    if few and len(in_subfolders) >= _MANY_FILES * len(splits_with):
        yield (
            f"{len(in_subfolders):,} files are in only {_count(len(splits_with), 'subfolder')} "
            f"({some(splits_with, 3)}), each of which is taken for one patient. If they are "
            "classes or organs, remove the task and add it again with --group-depth 0 to group "
            "by file, or 2 to group by the folders inside them."
        )
    if shared := [name for name, splits in splits_with.items() if splits > 1]:
        yield (
            f"more than one split has a subfolder named {some(shared, 3)}. If that is one "
            "patient, scores will flatter a model that is trained here."
        )
    if (count := len(survey.splits["test"])) < _FEW_GROUPS:
        intervals = "no intervals" if count == 1 else "very wide intervals"
        yield f"test has only {_count(count, 'group')}, so scores will have {intervals}."
    if "train" not in survey.splits and not any(p.split for p in survey.places.values()):
        yield "one group cannot be split, so there is nothing to train on."
