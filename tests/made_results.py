"""Results with chosen scores, for tests of what is done with them."""

import numpy as np
from msgspec.structs import replace

from usbench.leaderboard.shelves import local_shelf
from usbench.plumbing.files import write_bytes
from usbench.scoring.results import Provenance, make_result
from usbench.tasks import get_task

NAME = "<script>alert(1)</script> | =1+1 [red] 50%_&"


def made(name, task, split, gain=0.0, wobble=0.0, conditions=(), seed=0, **fields):
    """Targets differ by far more than methods do, so only a paired test can tell them apart.

    Every metric is `gain` higher, give or take `wobble`, whichever way is better.
    """
    task, random = get_task(task), np.random.default_rng([seed, *name.encode()])
    level = {t: 20 + 13 * place % 17 for place, t in enumerate(task.targets.listing(split))}
    scores = {
        key.id: {m.name: level[key.target] + random.normal(gain, wobble) for m in task.metrics}
        for key in task.rows(split, conditions)
    }
    result = make_result(task, split, conditions, scores, ["float32"], Provenance(name))
    return replace(result, **fields)


def shelve(*results, verified=False, shelf=None):
    """Put results on a shelf, by default the user's own."""
    shelf = shelf or local_shelf()
    for result in results:
        path = shelf.path_for(result.task, result.split, result.name)
        write_bytes(path, result.to_json())
        shelf.set_verified(path, verified)
