"""Finding the results that `usbench compare` sets side by side."""

from collections.abc import Sequence
from pathlib import Path

from usbench.leaderboard.board import Board
from usbench.leaderboard.entries import protocol_fault, sample_fault
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.scoring.results import Result, read_result
from usbench.scoring.score import score
from usbench.tasks import all_tasks, get_task


def paired_results(
    first: str, second: str, tasks: Sequence[str] = (), split: str | None = None
) -> list[tuple[Result, Result, Board]]:
    """Both results, and the board, for each task and split that the two have in common."""
    boards = [
        Board.load(task, name)
        for task in map(get_task, tasks or all_tasks())
        for name in task.splits
        if split in (None, name)
    ]
    ours, theirs = _results(first, boards), _results(second, boards)
    pairs = [
        (ours[key], theirs[key], board)
        for board in boards
        if (key := (board.task.name, board.split)) in ours.keys() & theirs.keys()
        and ours[key].conditions.keys() & theirs[key].conditions.keys()
    ]
    if not pairs:
        raise UsbenchError(f"{first} and {second} have no task, split and condition in common.")
    return pairs


def _results(what: str, boards: Sequence[Board]) -> dict[tuple[str, str], Result]:
    results = [entry.result for board in boards if (entry := board.find(what))]
    if not results and Path(what).is_dir():
        results = score(what)
    elif not results and Path(what).is_file():
        result = read_result(Path(what))
        task = get_task(result.task)
        task.conditions(result.split)
        if fault := protocol_fault(result, task) or sample_fault(result, task, result.split):
            raise UsbenchError(f"{what}: {fault}.")
        results = [result]
    elif not results:
        names = sorted({entry.result.name for board in boards for entry in board.entries})
        raise unknown("entry, file or folder", what, names)
    return {(result.task, result.split): result for result in results}
