"""Fetching a published task. Whoever published it, the rows must be the benchmark's."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from huggingface_hub import HfApi

from usbench.data import store
from usbench.data.audit import split_fault
from usbench.data.build import complete, install_split
from usbench.hub.repository import Repository
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import sha256_of
from usbench.tasks import get_task
from usbench.tasks.task import Task


def download_from_hub(task: str | Task, namespace: str, splits: Iterable[str] = ()) -> Path:
    """As `usbench.download`, from the revision that is tagged with the task's protocol version."""
    repository = Repository(namespace, get_task(task))

    def fetch(missing: list[str], scratch: Path) -> None:
        with repository.explaining_failures():
            remote = HfApi().dataset_info(repository.id, revision=repository.tag)
            files = {sibling.rfilename for sibling in remote.siblings or ()}
            for split in missing:
                if f"data/{split}/{store.INDEX_NAME}" not in files:
                    raise UsbenchError(f"{repository.id} has no {split} split.")
                staged = _fetch_split(repository, str(remote.sha), split, scratch / "hub" / split)
                install_split(repository.task, split, staged)

    return complete(repository.task, splits, fetch)


def _fetch_split(repository: Repository, revision: str, split: str, scratch: Path) -> Path:
    task, staged = repository.task, scratch / "data" / split
    fetched = repository.fetch(f"data/{split}/{store.INDEX_NAME}", revision, scratch)
    index = store.parse_index(task, split, fetched)
    fault: str | None = f"its index is not one for the fingerprint {task.fingerprint}"
    if index:
        paths = [
            repository.fetch(f"data/{split}/{s.name}", revision, scratch) for s in index.shards
        ]
        corrupt = [s.name for s in index.shards if sha256_of(staged / s.name) != s.sha256]
        fault = f"{corrupt[0]} is corrupt" if corrupt else split_fault(task, split, paths)
    if fault:
        shutil.rmtree(scratch)
        raise UsbenchError(f"The {split} split of {repository.id} is rejected: {fault}.")
    # A shard left by a fetch of an earlier revision would be loaded with the rest.
    for stray in set(staged.iterdir()) - {fetched, *paths}:
        stray.unlink()
    store.write_index(task, split, staged, paths)
    return staged
