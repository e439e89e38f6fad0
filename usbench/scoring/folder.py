"""Matching the files of a predictions folder to the rows of a task."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from usbench.formats.arrays import SUFFIXES
from usbench.plumbing.errors import UsbenchError
from usbench.scoring.problems import Problems
from usbench.scoring.run_file import read_run
from usbench.tasks import all_tasks
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task

_OTHER_ARRAY_SUFFIXES = {".jpg", ".jpeg", ".bmp", ".npz", ".pt", ".pth", ".pkl", ".h5", ".webp"}


@dataclass(frozen=True)
class Submission:
    split: str
    conditions: list[str]
    files: dict[RowKey, Path]


def prediction_files(folder: Path, suffixes: Collection[str] = SUFFIXES) -> dict[str, list[Path]]:
    """By id, in lower case. Hidden files include macOS's `._ID.png` companions."""
    files = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            files[path.stem.lower()].append(path)
    return dict(files)


def task_folders(path: Path) -> dict[Task, Path]:
    """The tasks that `path` has a folder for, or the one whose folder it is."""
    if not path.is_dir():
        raise UsbenchError(f"{path} is not a folder. Give the folder that holds the predictions.")
    tasks = {name.lower(): task for name, task in all_tasks().items()}
    inside = {
        tasks[child.name.lower()]: child
        for child in sorted(path.iterdir())
        if child.is_dir() and child.name.lower() in tasks
    }
    if inside:
        return inside
    if named := tasks.get(path.absolute().name.lower()):
        return {named: path}
    if (run := read_run(path)) and run.identity.task.lower() in tasks:
        return {tasks[run.identity.task.lower()]: path}
    ids = prediction_files(path, {*SUFFIXES, *_OTHER_ARRAY_SUFFIXES}).keys()
    matches = {
        task: sum(key.id.lower() in ids for split in task.splits for key in task.rows(split))
        for task in tasks.values()
    }
    if any(matches.values()):
        return {max(matches, key=matches.__getitem__): path}
    example = next(iter(tasks.values()))
    raise UsbenchError(
        f"{path} holds no predictions. They are named {path / 'TASK' / 'ID.npy'}, such as "
        f"{example.name}/{example.rows('test')[0].id}.npy; the tasks are {', '.join(tasks)}."
    )


def _ids_by_split(task: Task) -> dict[str, set[str]]:
    return {split: {key.id.lower() for key in task.rows(split)} for split in task.splits}


def split_held(task: Task, folder: Path) -> str:
    """The split that most of the folder's files are named for."""
    return split_of(task, prediction_files(folder, {*SUFFIXES, *_OTHER_ARRAY_SUFFIXES}))


def split_of(task: Task, ids: Collection[str]) -> str:
    """The split that has the most of these lower-case `ids`."""
    ids_of = _ids_by_split(task)
    return max(ids_of, key=lambda name: (len(ids_of[name].intersection(ids)), name == "test"))


def match_files(
    task: Task, folder: Path, split: str | None, conditions: Sequence[str], problems: Problems
) -> Submission:
    """Infer the split and conditions from the ids, and note each id missing, extra or doubled."""
    files = prediction_files(folder)
    unreadable = prediction_files(folder, _OTHER_ARRAY_SUFFIXES)
    ids_of, present = _ids_by_split(task), files.keys() | unreadable.keys()
    split = split or split_of(task, present)
    held = {key.condition.name for key in task.rows(split) if key.id.lower() in present}
    names = [condition.name for condition in task.conditions(split, conditions or held)]

    for row_id, paths in files.items():
        if row_id not in ids_of[split]:
            other = next((name for name, ids in ids_of.items() if row_id in ids), None)
            detail = f"from {other}" if other else ""
            problems.add(f"extra: not ids of the {split} split", paths[0].name, detail)
    matched = {}
    for key in task.rows(split, names):
        paths = files.get(key.id.lower(), [])
        if len(paths) == 1:
            matched[key] = paths[0]
        elif paths:
            problems.add("doubled: one id has several files", " and ".join(p.name for p in paths))
        elif others := unreadable.get(key.id.lower()):
            cause = f"not a format that is scored; save as {', '.join(SUFFIXES)}"
            problems.add(cause, others[0].name)
        else:
            problems.add(f"missing from the {split} split", key.id)
    return Submission(split, names, matched)
