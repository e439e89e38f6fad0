"""Where weights are: those shipped in this folder, and those that a run writes."""

from pathlib import Path

from usbench.methods import ModelInfo, Training, TrainingData
from usbench.plumbing.errors import UsbenchError, command_line
from usbench.tasks import BUILT_IN
from usbench.tasks.task import Task

WEIGHTS = "model.safetensors"


def weights_path(method: str, given: Path | None) -> Path:
    if given is not None:
        return given / WEIGHTS if given.is_dir() else given
    shipped = Path(__file__).with_name(f"{method}.safetensors")
    if not shipped.exists():
        raise UsbenchError(
            f"No weights are shipped for {method}. Run usbench train-baseline {method}, "
            "and pass the result as --weights."
        )
    return shipped


def check_method(path: Path, held: str, wanted: str) -> None:
    if held != wanted:
        raise UsbenchError(f"{path} holds weights of {held}, not of {wanted}.")


def trained_on(task: Task) -> ModelInfo:
    """What can be said of any weights whose only training was on the task's train split."""
    data: TrainingData = "official" if task in BUILT_IN else "extra"
    return ModelInfo(training_data=data, training_task=task.name)


def run_folder(method: str, task: Task, request: Training) -> Path:
    return request.out or Path("runs", f"{method}-{task.name}")


def announce(method: str, task: Task, path: Path) -> None:
    scoring = command_line("evaluate", method, task.name, "--split", "lite", "--weights", path)
    print(f"Wrote {path}. To score it:\n  {scoring}")
