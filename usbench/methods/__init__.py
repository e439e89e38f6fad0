"""Finding a method by name and loading it as a model."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec
from numpy.typing import NDArray

from usbench.methods.signatures import signature
from usbench.plumbing.errors import UsbenchError, unknown
from usbench.signals import Signal
from usbench.tasks.task import Task
from usbench.ultrasound.geometry import Shape

TrainingData = Literal["official", "extra", "none"]


class Model(Protocol):
    def __call__(self, input: NDArray, *, shape: Shape, condition: str) -> Any:
        """From a float32 input to an array of `shape`, both in the task's own units."""


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    """What the boards show beside a score, so that a short run isn't taken for a paper's."""

    training_data: TrainingData | None = None
    """`official` is one of the benchmark's train splits alone; anything more is `extra`."""
    training_task: str | None = None
    """Every task that the weights were trained on, the earliest first, as `first + second`."""
    parameters: int | None = None
    recipe: str | None = None
    steps: int | None = None
    training_hours: float | None = None
    training_hardware: str | None = None
    training_scales: tuple[float, float] | None = None
    weights_sha256: str | None = None


@dataclass(frozen=True)
class Loaded:
    """A model that can say what it is."""

    model: Model
    info: ModelInfo = field(default_factory=ModelInfo)
    device: str = "cpu"
    scale: float | None = None
    """The only scale that it enlarges by, if it has just one."""

    def __call__(self, input: NDArray, *, shape: Shape, condition: str) -> Any:
        return self.model(input, shape=shape, condition=condition)

    def conditions(self, task: Task, split: str, names: Iterable[str] = ()) -> list[str]:
        """The names of the conditions to run: those asked for, or else all that fit its scale."""
        asked = names if isinstance(names, str) else list(names)
        chosen = [condition.name for condition in task.conditions(split, asked)]
        fitting = _at_scale(task, split, self.scale)
        if not fitting or (asked and not set(chosen) <= set(fitting)):
            fit = f"only {', '.join(fitting)}" if fitting else "no condition"
            raise UsbenchError(
                f"A model of scale {self.scale:g} fits {fit} of {task.name} {split}."
            )
        return [name for name in chosen if name in fitting]


def _at_scale(task: Task, split: str, scale: float | None) -> list[str]:
    return [c.name for c in task.conditions(split) if scale in (None, getattr(c, "scale", 1))]


@dataclass(frozen=True)
class Training:
    """What `usbench train-baseline` asks of a method."""

    task: str | None = None
    recipe: str = "cpu"
    steps: int | None = None
    out: Path | None = None
    device: str | None = None
    seed: int = 0
    overwrite: bool = False
    start_from: str | None = None
    """Weights to train further: the method's own name for those shipped, or a file or folder."""


@dataclass(frozen=True)
class Method:
    """What an entry point in the group `usbench.methods` names, unless it is a plain model."""

    name: str
    load: Callable[[Path | None, str | None], Loaded]
    """From the user's weights and device, where given."""
    signal: Signal | None = None
    """The kind of task it is for; None for any."""
    train: Callable[[Training], None] | None = None
    scale: float | None = None
    """That of its model, if it is known without loading."""

    @classmethod
    def of(
        cls, name: str, model: Model, signal: Signal | None = None, info: ModelInfo | None = None
    ) -> Method:
        """A method that is one function, with no weights to load."""

        def load(weights: Path | None, device: str | None) -> Loaded:
            if weights is not None:
                raise UsbenchError(f"{name} takes no weights, so {weights} would be ignored.")
            return model if isinstance(model, Loaded) else Loaded(model, info or ModelInfo())

        return cls(name, load, signal, scale=model.scale if isinstance(model, Loaded) else None)

    def ready(self, weights: str | Path | None, device: str | None) -> Loaded:
        """Loaded, and checked to be callable as a model."""
        loaded = self.load(None if weights is None else Path(weights), device)
        _check_signature(self.name, loaded.model)
        return loaded

    def suits(self, task: Task) -> bool:
        return self.signal in (None, task.signal)

    def fits(self, task: Task, split: str) -> bool:
        """Whether the task has this split, with a condition that the method can run on."""
        return (
            self.suits(task) and split in task.splits and bool(_at_scale(task, split, self.scale))
        )

    def check_suits(self, task: Task) -> None:
        if not self.suits(task):
            raise UsbenchError(
                f"{self.name} is for {self.signal} tasks, and {task.name} is not one."
            )


def _check_signature(name: str, model: Model) -> None:
    try:
        signature(model).bind(None, shape=None, condition=None)
    except TypeError as error:
        raise UsbenchError(
            f"{name} must be callable as model(input, *, shape, condition): {error}."
        ) from error
    if hasattr(model, "forward") and hasattr(model, "state_dict"):
        raise UsbenchError(f"{name} is a torch module. Wrap it: usbench.from_torch(module).")


def method_names() -> list[str]:
    return sorted(entry_points(group="usbench.methods").names)


def get_method(method: str | Method | Model) -> Method:
    """From a registered name, `package.module:function`, or a model itself."""
    if isinstance(method, Method):
        return method
    if not isinstance(method, str):
        model = method.model if isinstance(method, Loaded) else method
        return Method.of(getattr(model, "__name__", type(model).__name__), method)
    if ":" in method:
        found = _import(method)
    elif method in method_names():
        found = entry_points(group="usbench.methods")[method].load()
    else:
        raise unknown("method", method, [*method_names(), "or package.module:function"])
    if isinstance(found, Method):
        return found
    if not callable(found):
        raise UsbenchError(f"{method} is a {type(found).__name__}, not a function.")
    return Method.of(method, found)


def _import(name: str) -> Any:
    module_name, _, attribute = name.rpartition(":")
    if module_name.endswith(".py") or not all(map(str.isidentifier, module_name.split("."))):
        raise UsbenchError(f"Write {name} as package.module:function, without a path or .py.")
    # As `python -m` does, so that a file in the working folder needs no packaging.
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # the user's module is there, and its own import failed
        raise UsbenchError(f"No module {module_name} is installed or in {Path.cwd()}.") from error
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ValueError) as error:
        raise UsbenchError(f"{module.__file__} has no '{attribute}'.") from error
