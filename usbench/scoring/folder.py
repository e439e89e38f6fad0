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
    tasks = all_tasks()
    inside = {
        tasks[child.name.lower()]: child
        for child in sorted(path.iterdir())
        if child.is_dir() and child.name.lower() in tasks
    }
    if inside:
        return inside
    if named := tasks.get(path.absolute().name.lower()):
        return {named: path}
    if (run := read_run(path)) and run.identity.task in tasks:
        return {tasks[run.identity.task]: path}
    ids = prediction_files(path, {*SUFFIXES, *_OTHER_ARRAY_SUFFIXES}).keys()
    matches = {
        task: sum(key.id in ids for split in task.splits for key in task.rows(split))
        for task in tasks.values()
    }
    if any(matches.values()):
        return {max(matches, key=matches.__getitem__): path}
    example = next(iter(tasks.values()))
    raise UsbenchError(
        f"{path} holds no predictions. They are named {path / 'TASK' / 'ID.npy'}, such as "
        f"{example.name}/{example.rows('test')[0].id}.npy; the tasks are {', '.join(tasks)}."
    )


def match_files(
    task: Task, folder: Path, split: str | None, conditions: Sequence[str], problems: Problems
) -> Submission:
    """Infer the split from the ids, and note each id that is missing, extra or doubled."""
    files = prediction_files(folder)
    unreadable = prediction_files(folder, _OTHER_ARRAY_SUFFIXES)
    ids_of = {name: {key.id for key in task.rows(name)} for name in task.splits}
    present = files.keys() | unreadable.keys()
    split = split or max(ids_of, key=lambda name: (len(ids_of[name] & present), name == "test"))
    keys = task.rows(split, conditions)

    for row_id, paths in files.items():
        if row_id not in ids_of[split]:
            other = next((name for name, ids in ids_of.items() if row_id in ids), None)
            detail = f"from {other}" if other else ""
            problems.add(f"extra: not ids of the {split} split", paths[0].name, detail)
    matched = {}
    answered = dict.fromkeys(key.condition.name for key in keys if key.id in present)
    for key in keys:
        paths = files.get(key.id, [])
        if len(paths) == 1:
            matched[key] = paths[0]
        elif paths:
            problems.add("doubled: one id has several files", " and ".join(p.name for p in paths))
        elif key.id in unreadable:
            cause = f"not a format that is scored; save as {', '.join(SUFFIXES)}"
            problems.add(cause, unreadable[key.id][0].name)
        elif key.condition.name in answered or not answered:
            problems.add(f"missing from the {split} split", key.id)
        else:
            flags = " ".join(f"--condition {name}" for name in answered)
            problems.add(f"missing whole conditions; to score the others, add {flags}", key.id)
    return Submission(split, [c.name for c in task.conditions(split, conditions)], matched)
