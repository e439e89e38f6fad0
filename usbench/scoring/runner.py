"""Running a method on rows, one at a time, as every command that predicts does."""

import hashlib
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import numpy as np

from usbench.data.rows import Row
from usbench.formats.arrays import ArrayError
from usbench.methods import Method, Model, get_method
from usbench.methods.calling import Prediction, call_model
from usbench.methods.code_digest import code_digest
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.hardware import describe_hardware
from usbench.randomness import seed_of
from usbench.scoring.results import Inference, Provenance
from usbench.scoring.run_file import RunIdentity
from usbench.tasks.targets import RowKey
from usbench.tasks.task import Task


class Runner:
    def __init__(
        self,
        method: str | Method | Model,
        task: Task,
        split: str,
        weights: str | Path | None = None,
        device: str | None = None,
        seed: int = 0,
    ) -> None:
        found = get_method(method)
        found.check_suits(task)
        self._loaded, self._task = found.ready(weights, device), task
        self.identity = RunIdentity(
            found.name, self._loaded.info.weights_sha256, task.name, split, task.lineage, seed
        )
        self.hardware = describe_hardware(self._loaded.device)
        info, code = self._loaded.info, code_digest(found)
        known = code and (info.weights_sha256 or info.parameters == 0)
        facts = msgspec.json.encode((code, self.identity, self._loaded.device))
        self.proof = hashlib.sha256(facts).hexdigest()[:32] if known else None
        """Equal only for runs that predict alike. None if the code or the weights are not known."""

    def conditions(self, names: Iterable[str] = ()) -> list[str]:
        """Those asked for, or else all of the split's that the model can run on."""
        return self._loaded.conditions(self._task, self.identity.split, names)

    def predict(self, row: Row) -> Prediction:
        key = row.key
        with _seeded(seed_of("model", self.identity.seed, key.id)):
            try:
                return call_model(
                    self._loaded,
                    self._task.signal,
                    row.input(),
                    key.shape,
                    key.condition.name,
                    row.target(),
                )
            except ArrayError as error:
                raise UsbenchError(f"{self.identity.method} on {key.id}: {error}.") from error

    def provenance(
        self, seconds: Mapping[RowKey, float], earlier: Inference | None = None
    ) -> Provenance:
        """`earlier` gives the times of conditions that were finished before a resume."""
        by_condition = defaultdict(list)
        for key, taken in seconds.items():
            by_condition[key.condition.name].append(taken)
        medians = dict(earlier.seconds) if earlier and earlier.hardware == self.hardware else {}
        medians |= {name: round(statistics.median(t), 6) for name, t in by_condition.items()}
        inference = Inference(self.hardware, medians)
        return Provenance(self.identity.method, self._loaded.info, inference)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed by row, so that a resumed run equals a whole one, then give the caller's state back."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
            stack.enter_context(torch.random.fork_rng(gpus))
            torch.default_generator.manual_seed(seed)
            if gpus:
                torch.cuda.manual_seed_all(seed)
            if torch.backends.mps.is_available():
                stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
                torch.mps.manual_seed(seed)
        yield
