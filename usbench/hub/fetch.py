"""Fetching a published task. Whoever published it, the rows must be the benchmark's."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import DatasetInfo, HfApi
from huggingface_hub.errors import RevisionNotFoundError

from usbench.data import store
from usbench.data.audit import split_fault
from usbench.data.build import complete, install_split, rewrite_split
from usbench.hub.repository import Repository
from usbench.plumbing.errors import UsbenchError
from usbench.plumbing.files import sha256_of
from usbench.tasks import get_task
from usbench.tasks.task import Task


def download_from_hub(task: str | Task, namespace: str, splits: Iterable[str] = ()) -> Path:
    """As `usbench.download`, from the revision that is tagged with the newest protocol version."""
    repository = Repository(namespace, get_task(task))

    def fetch(wanted: Sequence[str], missing: Sequence[str], scratch: Path) -> None:
        with repository.explaining_failures():
            remote = _newest_revision(repository)
            files = {sibling.rfilename for sibling in remote.siblings or ()}
            for split in wanted:
                if f"data/{split}/{store.INDEX_NAME}" not in files:
                    raise UsbenchError(f"{repository.id} has no {split} split.")
            for split in missing:
                _fetch_split(repository, str(remote.sha), split, scratch / "hub" / split)

    return complete(repository.task, splits, fetch, always=True)


def _newest_revision(repository: Repository) -> DatasetInfo:
    """What was published under an earlier protocol is upgraded as it arrives."""
    for version in repository.task.versions:
        with suppress(RevisionNotFoundError):
            tag = Repository(repository.namespace, version).tag
            return HfApi().dataset_info(repository.id, revision=tag)
    return HfApi().dataset_info(repository.id, revision=repository.tag)


def _fetch_split(repository: Repository, revision: str, split: str, scratch: Path) -> None:
    task, staged = repository.task, scratch / "data" / split
    fetched = repository.fetch(f"data/{split}/{store.INDEX_NAME}", revision, scratch)
    index = store.parse_index(task, split, fetched)
    fault: str | None = f"its index is not one for the fingerprint {task.fingerprint}"
    if index:
        paths = [
            repository.fetch(f"data/{split}/{s.name}", revision, scratch) for s in index.shards
        ]
        corrupt = [s.name for s in index.shards if sha256_of(staged / s.name) != s.sha256]
        version = store.stored_version(task, index) or task
        fault = (
            f"{corrupt[0]} is corrupt"
            if corrupt
            else split_fault(version, split, paths, ordered=index.layout is not None)
        )
    if fault:
        shutil.rmtree(scratch)
        raise UsbenchError(f"The {split} split of {repository.id} is rejected: {fault}.")
    if not store.is_current(task, index):
        rewrite_split(task, split, paths, scratch)
        return
    # A shard left by a fetch of an earlier revision would be loaded with the rest.
    for stray in set(staged.iterdir()) - {fetched, *paths}:
        stray.unlink()
    store.write_index(task, split, staged, paths)
    install_split(task, split, staged)
