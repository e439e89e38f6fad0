"""A recipe: everything that decides a training run, as a TOML file."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from usbench.plumbing.errors import UsbenchError, unknown
from usbench.plumbing.settings import Fraction, Settings, read_settings
from usbench_baselines.networks.settings import (
    LiifSettings,
    NetworkSettings,
    Positive,
    TinyVitSettings,
)
from usbench_baselines.training.losses import LogMse, Loss, Polar

RECIPES = Path(__file__).parents[1] / "recipes"

Count = Annotated[int, Meta(ge=1)]
Beta = Annotated[float, Meta(ge=0, lt=1)]


class Schedule(Settings, frozen=True):
    """AdamW, which is Adam when there is no weight decay."""

    steps: Count
    batch: Count
    """Over all processes."""
    learning_rate: Positive
    warmup_steps: Annotated[int, Meta(ge=0)] = 0
    halve_at: tuple[Fraction, ...] = ()
    """Fractions of the run."""
    cooldown: Fraction = 0
    """The last fraction of the run, over which the rate falls in a line to zero."""
    betas: tuple[Beta, Beta] = (0.9, 0.999)
    weight_decay: Annotated[float, Meta(ge=0)] = 0
    clip_norm: Positive | None = None
    muon: bool = False
    """Train the convolutions' kernels with Muon, at the same rate."""
    muon_linear: bool = False
    """Train with Muon the linear layers that have over four inputs and over four outputs."""

    def rate(self, step: int) -> float:
        """For the step that follows `step` finished ones."""
        done = step / self.steps
        warm = min(1, (step + 1) / (self.warmup_steps + 1))
        cool = min(1, (1 - done) / self.cooldown) if self.cooldown else 1
        return self.learning_rate * warm * cool / 2 ** sum(done >= at for at in self.halve_at)


class Validation(Settings, frozen=True):
    """A quick look at the `validation` split. It is shown, and decides nothing."""

    every: Count
    conditions: Annotated[tuple[str, ...], Meta(min_length=1)]
    targets: Count = 8
    crop: Annotated[int, Meta(ge=32)] | None = None
    """Of images, use only a central square of this side."""


class Recipe(Settings, frozen=True):
    task: str
    network: NetworkSettings
    pairs: dict[str, Any]
    """The options of `usbench.training_pairs`."""
    loss: Loss
    schedule: Schedule
    validation: Validation
    start_from: str | None = None
    """Weights of this network to train further: the method's name, a file or a run's folder."""

    def __post_init__(self) -> None:
        if isinstance(self.network, LiifSettings) != bool(self.pairs.get("queries")):
            raise ValueError("a LIIF network, and no other, needs `queries` under [pairs]")
        if isinstance(self.network, TinyVitSettings) != isinstance(self.loss, Polar):
            raise ValueError("the tiny ViT, and no other network, needs the `polar` loss")
        targets = self.pairs.get("targets", 1)
        if not isinstance(targets, int) or targets < 1:
            raise ValueError("`targets` under [pairs] must be a whole number above 0")
        if self.pairs.get("mask") and not isinstance(self.loss, LogMse):
            raise ValueError("only the `log-mse` loss uses `mask` under [pairs]")

    @property
    def sampler_options(self) -> dict[str, Any]:
        return {k: value for k, value in self.pairs.items() if k not in ("targets", "mask")}


def recipe_path(method: str, name: str, folder: Path = Path()) -> Path:
    """A shipped recipe, as NAME or METHOD/NAME, or else a file, which is looked for in `folder`."""
    shipped = sorted(RECIPES.glob("*/*.toml"))
    own = {path.stem: path for path in shipped if path.parent.name == method}
    named = own | {f"{path.parent.name}/{path.stem}": path for path in shipped}
    if name not in named and not (folder / name).is_file():
        raise unknown(f"file or {method} recipe", name, own)
    return named.get(name, folder / name)


def read_recipe(
    path: Path, task: str | None = None, steps: int | None = None, method: str = ""
) -> Recipe:
    """`task` and `steps` replace the file's. A user's file extends the recipes of `method`."""
    try:
        recipe = msgspec.convert(_tables(path, method), Recipe)
    except msgspec.ValidationError as error:
        raise UsbenchError(f"{path}: {error}") from error
    schedule = msgspec.structs.replace(recipe.schedule, steps=steps or recipe.schedule.steps)
    return msgspec.structs.replace(recipe, task=task or recipe.task, schedule=schedule)


def _tables(path: Path, method: str, extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The file's values, over those of the recipe that it `extends`."""
    if path.resolve() in extended_by:
        raise UsbenchError(f"{path} extends itself, directly or through other recipes.")
    tables = read_settings(path, dict[str, Any])
    if "extends" not in tables:
        return tables
    method = path.parent.name if path.is_relative_to(RECIPES) else method
    try:
        base = recipe_path(method, str(tables.pop("extends")), path.parent)
    except UsbenchError as error:
        raise UsbenchError(f"{path}, under `extends`: {error}") from error
    return _merged(_tables(base, method, (*extended_by, path.resolve())), tables)


def _merged(base: Any, changes: Any) -> Any:
    """Tables merge key by key, except that one of another `kind` starts afresh."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if "kind" in changes and changes["kind"] != base.get("kind"):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
