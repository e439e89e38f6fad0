"""What a figure compares: methods that are run, and folders of predictions that are read."""

from pathlib import Path

from numpy.typing import NDArray

from usbench.data.rows import Row
from usbench.formats.arrays import ArrayError
from usbench.leaderboard.board import Board
from usbench.leaderboard.entries import Tier
from usbench.methods import Method, Model, method_names
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.scoring.evaluate import evaluate
from usbench.scoring.folder import prediction_files, task_folders
from usbench.scoring.results import UNNAMED, Result
from usbench.scoring.run_file import read_run
from usbench.scoring.runner import Runner
from usbench.scoring.score import conformed_prediction, score
from usbench.tasks.task import Task

Contender = str | Path | Method | Model


def is_folder(contender: Contender) -> bool:
    """An installed method's name means that method, even beside a folder of the same name."""
    if not isinstance(contender, str):
        return isinstance(contender, Path)
    if contender in method_names() or Path(contender).is_dir():
        return contender not in method_names()
    if ":" not in contender:
        raise unknown("method or folder", contender, method_names())
    return False


class Running:
    def __init__(self, method: str | Method | Model, task: Task, split: str, device: str | None):
        self._runner = Runner(method, task, split, device=device)
        self._method, self._task, self._device = method, task, device
        self.name = self._runner.identity.method

    def predict(self, row: Row) -> NDArray:
        self._runner.conditions([row.key.condition.name])
        return self._runner.predict(row).values

    def result(self, split: str, condition: str) -> Result:
        """An installed method's verified entry saves running it on the whole split."""
        for entry in Board.load(self._task, split).entries:
            result = entry.result
            if (
                entry.tier is Tier.VERIFIED
                and self._method == result.method in method_names()
                and result.model.weights_sha256 == self._runner.identity.weights_sha256
                and result.samples.has([condition])
            ):
                return result
        return evaluate(self._method, self._task, split, [condition], device=self._device)


class Folder:
    def __init__(self, path: Path, task: Task) -> None:
        folders = task_folders(path)
        if task not in folders:
            held = " and ".join(other.name for other in folders)
            raise UsbenchError(f"{path} holds predictions for {held}, not {task.name}.")
        self.path, self._task = folders[task], task
        self.files = prediction_files(self.path)
        run = read_run(self.path)
        if run and run.identity.fingerprint != task.lineage:
            raise UsbenchError(f"{self.path} was predicted from other data than {task.name}'s.")
        self.name = (run and run.provenance.method) or UNNAMED

    def predict(self, row: Row) -> NDArray:
        paths = self.files.get(row.key.id.lower(), [])
        if len(paths) != 1:
            count = "several files" if paths else "no file"
            raise UsbenchError(f"{self.path} has {count} for {row.key.id}.")
        try:
            return conformed_prediction(self._task, row.key, paths[0], row.target())[0]
        except ArrayError as error:
            raise UsbenchError(f"{paths[0]}: {error}.") from error

    def result(self, split: str, condition: str) -> Result:
        return score(self.path, split, [condition])[0]
