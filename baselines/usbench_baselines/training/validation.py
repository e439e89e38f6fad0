"""The gain over the task's reference on a few validation rows, while a network trains."""

from collections import defaultdict
from statistics import fmean

from usbench.data.rows import read_rows
from usbench.methods import Model, get_method
from usbench.methods.calling import call_model
from usbench.tasks.public_images import central_crop
from usbench.tasks.task import Task
from usbench_baselines.training.recipe import Validation


class Validator:
    def __init__(self, task: Task, settings: Validation) -> None:
        self._task = task
        targets = task.targets.listing("validation")
        spread = set(targets[:: max(1, len(targets) // settings.targets)][: settings.targets])
        keys = [key for key in task.rows("validation", settings.conditions) if key.target in spread]
        self._rows = []
        for row in read_rows(task, "validation", keys):
            input, target = row.input(), row.target()
            if settings.crop:
                height, width = (min(side, settings.crop) for side in target.shape)
                input, target = row.key.pair(central_crop(target, (height, width)))
            self._rows.append((row.key, (input, target), row.details))
        self._reference = self._scores(get_method(task.reference).load(None, None))

    def gains(self, model: Model) -> dict[str, float]:
        return {name: mean - self._reference[name] for name, mean in self._scores(model).items()}

    def _scores(self, model: Model) -> dict[str, float]:
        scores = defaultdict(list)
        task = self._task
        for key, (input, target), details in self._rows:
            name = key.condition.name
            output = call_model(model, task.signal, input, target.shape, name).values
            scores[name].append(task.scores(key, output, target, details)[task.rank_by.name])
        return {condition: fmean(values) for condition, values in scores.items()}
