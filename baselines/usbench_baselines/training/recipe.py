"""A recipe: everything that decides a training run, as a TOML file."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from usbench.plumbing.errors import unknown
from usbench.plumbing.settings import Fraction, Settings, read_settings
from usbench_baselines.networks.settings import (
    LiifSettings,
    NetworkSettings,
    Positive,
    TinyVitSettings,
)
from usbench_baselines.training.losses import Loss, Polar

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
    """Weights of this network and task to train further: a file, or a run's folder."""

    def __post_init__(self) -> None:
        if isinstance(self.network, LiifSettings) != bool(self.pairs.get("queries")):
            raise ValueError("a LIIF network, and no other, needs `queries` under [pairs]")
        if isinstance(self.network, TinyVitSettings) != isinstance(self.loss, Polar):
            raise ValueError("the tiny ViT, and no other network, needs the `polar` loss")
        targets = self.pairs.get("targets", 1)
        if not isinstance(targets, int) or targets < 1:
            raise ValueError("`targets` under [pairs] must be a whole number above 0")

    @property
    def sampler_options(self) -> dict[str, Any]:
        return {name: value for name, value in self.pairs.items() if name != "targets"}


def recipe_path(method: str, name: str) -> Path:
    """A shipped recipe's name, or the user's own file."""
    shipped = {path.stem: path for path in sorted((RECIPES / method).glob("*.toml"))}
    if name not in shipped and not Path(name).is_file():
        raise unknown(f"file or {method} recipe", name, shipped)
    return shipped.get(name, Path(name))


def read_recipe(path: Path, task: str | None = None, steps: int | None = None) -> Recipe:
    recipe = read_settings(path, Recipe)
    schedule = msgspec.structs.replace(recipe.schedule, steps=steps or recipe.schedule.steps)
    return msgspec.structs.replace(recipe, task=task or recipe.task, schedule=schedule)
