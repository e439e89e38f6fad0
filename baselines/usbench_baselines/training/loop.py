"""The steps of a training run."""

import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn

from usbench.data.pairs import TrainingPairs
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.progress import progress, say
from usbench.randomness import seed_of
from usbench.tasks.task import Task
from usbench_baselines.devices import has_fast_bfloat16
from usbench_baselines.trained import as_model
from usbench_baselines.training.batches import load_batches
from usbench_baselines.training.checkpoint import CURVE, Curves, State, restore, save_checkpoint
from usbench_baselines.training.cluster import Cluster
from usbench_baselines.training.curves import draw_curves
from usbench_baselines.training.losses import Batch
from usbench_baselines.training.optimiser import Optimiser
from usbench_baselines.training.validation import Validator
from usbench_baselines.weights import WEIGHTS

CHECKPOINT_SECONDS = 60
_CURVE_POINTS = 200


class Loop:
    def __init__(
        self, task: Task, state: State, saved: dict[str, Tensor], folder: Path, cluster: Cluster
    ) -> None:
        self.task, self.state, self.folder, self.cluster = task, state, folder, cluster
        self.recipe, self.schedule = state.identity.recipe, state.identity.recipe.schedule
        torch.manual_seed(seed_of("weights", state.identity.seed))
        self.network = self.recipe.network.build().to(cluster.device)
        self.optimiser = Optimiser(self.network, self.schedule)
        if saved:
            restore(saved, self.network, self.optimiser)
        self._wrapped = cluster.wrap(self.network)
        self._mixed = has_fast_bfloat16(cluster.device)
        self._recent: dict[str, list[float]] = defaultdict(list)

    def run(self, pairs: TrainingPairs) -> None:
        """To the last step. Ctrl-C saves a checkpoint, and then raises KeyboardInterrupt."""
        state, steps, leads = self.state, self.schedule.steps, self.cluster.leads
        validates = leads and "validation" in self.task.splits
        validator = Validator(self.task, self.recipe.validation) if validates else None
        batches = load_batches(pairs, self.schedule.batch, range(state.step, steps), self.cluster)
        bar = progress(batches, "Training", steps, "step", state.step, quiet=not leads)
        saved_at = ticked = time.monotonic()
        with _interruptions() as interrupted:
            for batch in bar:
                state.loading_seconds += time.monotonic() - ticked
                stop = self._step(batch, interrupted)
                state.seconds += time.monotonic() - ticked
                if state.step % math.ceil(steps / _CURVE_POINTS) == 0:
                    self._record(state.training, {k: fmean(v) for k, v in self._recent.items()})
                    bar.set_postfix(loss=state.training["loss"][-1][1], refresh=False)
                    self._recent.clear()
                    self._record(state.loss_weights, self.recipe.loss.weights(state.loss))
                due = state.step % self.recipe.validation.every == 0 or state.step == steps
                if validator and due:
                    self._validate(validator)
                if leads and (due or stop or time.monotonic() - saved_at > CHECKPOINT_SECONDS):
                    self._save()
                    saved_at = time.monotonic()
                if stop:
                    say(
                        f"Stopped at step {state.step}. Run the same command to resume, "
                        "leaving out any --overwrite."
                    )
                    raise KeyboardInterrupt
                ticked = time.monotonic()

    def _step(self, batch: Batch, interrupted: threading.Event) -> bool:
        """Returns whether any process was interrupted."""
        state, device = self.state, self.cluster.device
        torch.manual_seed(seed_of("step", state.identity.seed, state.step, self.cluster.rank))
        # A network is never told the condition.
        batch = {k: v.to(device, non_blocking=True) for k, v in batch.items() if k != "condition"}
        with torch.autocast(device.type, torch.bfloat16, self._mixed):
            figures = self.recipe.loss(self._wrapped, batch, state.loss)
        self.network.zero_grad()
        figures["loss"].backward()
        limit = self.schedule.clip_norm or math.inf
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), limit)
        flag = norm.new_tensor(interrupted.is_set())
        shared = torch.stack([flag, norm, *figures.values()]).detach()
        stop, *values = self.cluster.mean(shared).tolist()
        if not all(map(math.isfinite, values)):
            raise UsbenchError(
                f"The loss or its gradient is NaN or infinite at step {state.step + 1}. The last "
                f"good checkpoint, if any, is kept in {self.folder}. Try a lower learning_rate."
            )
        self.optimiser.step(self.schedule.rate(state.step))
        state.step += 1
        means = dict(zip(figures, values[1:], strict=True))
        for name, value in means.items():
            self._recent[name].append(value)
        state.loss = self.recipe.loss.after(state.loss, means, state.step)
        return stop > 0

    def _validate(self, validator: Validator) -> None:
        gains = validator.gains(as_model(self.network.eval(), self.cluster.device))
        self.network.train()
        if not all(map(math.isfinite, gains.values())):
            raise UsbenchError(
                f"The network gives NaN or infinity at step {self.state.step}. The last good "
                f"checkpoint, if any, is kept in {self.folder}. Try a lower learning_rate."
            )
        self._record(self.state.validation, gains)
        listed = ", ".join(f"{name} {gain:+.2f} dB" for name, gain in gains.items())
        say(f"Step {self.state.step}: validation gain over {self.task.reference}: {listed}")

    def _record(self, curves: Curves, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            curves.setdefault(name, []).append((self.state.step, value))

    def _save(self) -> None:
        save_checkpoint(self.folder, self.state, self.network, self.optimiser)
        # Any weights here are of the run that --overwrite has now replaced.
        (self.folder / WEIGHTS).unlink(missing_ok=True)
        draw_curves(self.folder / CURVE, self.state, self.task)


@contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Hold Ctrl-C and SIGTERM until a step ends, so that a checkpoint is never half a step."""
    event = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)
    earlier = [signal.signal(number, lambda *_: event.set()) for number in numbers]
    try:
        yield event
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
