"""How scores, sizes and times read in a table. Each is rounded once, from its full value."""

import numpy as np

from usbench.methods import ModelInfo
from usbench.scoring.results import Result
from usbench.scoring.statistics import Interval
from usbench.tasks.task import Metric, Task

BLANK = "–"
LEAST_P = 1e-4


def label(metric: Metric) -> str:
    return f"{metric.name} ({metric.unit})" if metric.unit else metric.name


def show_number(value: float, metric: Metric, sign: str = "") -> str:
    return f"{value:{sign}z.{metric.decimals}f}"


def show_half(value: Interval, metric: Metric) -> str:
    """Half the interval's width, or nothing if there is no interval."""
    return "" if value.high is None else show_number(value.high - value.mean, metric)


def show(value: Interval | None, metric: Metric, sign: str = "") -> str:
    if value is None:
        return BLANK
    return f"{show_number(value.mean, metric, sign)} ±{show_half(value, metric)}".removesuffix(" ±")


def show_p(p: float | None) -> str:
    if p is None:
        return BLANK
    return f"<{LEAST_P}" if p < LEAST_P else f"{p:.4f}"


def show_sample(targets: int, groups: int) -> str:
    return f"n = {targets}" + (f" in {groups} groups" if groups != targets else "")


def show_size(parameters: int | None) -> str:
    if not parameters:
        return BLANK
    units = ((10**9, "B"), (10**6, "M"), (10**3, "K"), (1, ""))
    size, unit = next((size, unit) for size, unit in units if parameters >= 0.9995 * size)
    return _digits(parameters / size, 3) + unit


def show_hours(hours: float | None) -> str:
    return f"{_digits(hours, 2)} h" if hours else BLANK


def show_training(model: ModelInfo) -> str:
    parts = [
        f"{model.training_data} ({model.training_task})"
        if model.training_task
        else model.training_data,
        model.recipe and f"{model.recipe} recipe",
        model.steps and f"{model.steps:,} steps",
        model.training_scales and "×{:g} to ×{:g}".format(*model.training_scales),
        model.training_hours and show_hours(model.training_hours),
        model.training_hardware,
    ]
    return ", ".join(str(part) for part in parts if part) or BLANK


def seconds_of(result: Result, task: Task) -> float | None:
    return result.inference.seconds.get(task.timed_condition) if result.inference else None


def show_time(result: Result, task: Task) -> str:
    seconds = seconds_of(result, task)
    if not (result.inference and seconds):
        return BLANK
    time = f"{_digits(seconds, 2)} s" if seconds >= 0.1 else f"{_digits(1e3 * seconds, 2)} ms"
    return f"{time}, {result.inference.hardware}"


def _digits(value: float, count: int) -> str:
    """To `count` significant digits, but with every whole one and never an exponent."""
    if abs(value) >= 10 ** (count - 1):
        return f"{value:,.0f}"
    return np.format_float_positional(value, count, unique=False, fractional=False, trim="-")
