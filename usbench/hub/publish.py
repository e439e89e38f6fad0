"""Uploading a task's shards and card, and tagging its protocol version."""

import tempfile
from contextlib import suppress
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import RevisionNotFoundError

from usbench.data import store
from usbench.data.build import default_splits, require
from usbench.data.card import card
from usbench.hub.repository import Repository
from usbench.plumbing.errors import UsbenchError
from usbench.tasks import get_task
from usbench.tasks.task import Task


def check_may_publish(task: Task, allow_clinical: bool) -> None:
    if not (task.targets.shareable or allow_clinical):
        raise UsbenchError(
            f"{task.name} holds data that may not be yours to share. {task.about.licence} "
            "If you have the right to share it, add --allow-clinical."
        )
    if not get_token():
        raise UsbenchError(
            "Publishing needs a Hub token. Log in with `hf auth login`, or set HF_TOKEN."
        )


def publish(
    task: str | Task, namespace: str, *, public: bool = False, allow_clinical: bool = False
) -> str:
    """Upload what has changed, in one commit, and return the repository's id."""
    task = get_task(task)
    repository, api = Repository(namespace, task), HfApi()
    check_may_publish(task, allow_clinical)
    for split in default_splits(task):
        require(task, split)
    built = store.built_splits(task)
    for split in built:
        if not store.is_intact(task, split):
            raise store.damaged(task, split, store.split_folder(task, split), "a wrong checksum")

    with repository.explaining_failures():
        api.create_repo(repository.id, repo_type="dataset", private=not public, exist_ok=True)
        remote = api.dataset_info(repository.id)
        if not (remote.private or public):
            raise UsbenchError(f"{repository.id} is public. To publish into it, add --public.")
        files = {sibling.rfilename for sibling in remote.siblings or ()}
        operations = _operations(repository, built, files, str(remote.sha))
        commit = api.create_commit(
            repository.id,
            operations,
            repo_type="dataset",
            commit_message=f"Publish {task.name}, protocol version {task.protocol_version}",
            parent_commit=remote.sha,
        )
        _tag(api, repository, commit.oid)
        if public and remote.private:
            api.update_repo_settings(repository.id, repo_type="dataset", private=False)
    return repository.id


def _operations(
    repository: Repository, built: dict[str, store.Index], files: set[str], revision: str
) -> list[CommitOperationAdd | CommitOperationDelete]:
    """The client drops the additions whose content the Hub already has."""
    task = repository.task
    indexes = {split: f"data/{split}/{store.INDEX_NAME}" for split in task.splits}
    if files - {".gitattributes"} and files.isdisjoint(indexes.values()):
        raise UsbenchError(f"{repository.id} holds something else. Choose another namespace.")
    digests = {}
    for split, name in indexes.items():
        if split in built:
            digests[split] = built[split].digest
        elif name in files:
            # Published from another machine, like a train split that was never built here.
            with tempfile.TemporaryDirectory() as folder:
                index = store.parse_index(
                    task, split, repository.fetch(name, revision, Path(folder))
                )
            if index:
                digests[split] = index.digest
    uploads = {
        f"data/{split}/{name}": store.split_folder(task, split) / name
        for split, index in built.items()
        for name in (store.INDEX_NAME, *(shard.name for shard in index.shards))
    }
    replaced = tuple(f"data/{split}/" for split in built)
    return [
        CommitOperationAdd("README.md", card(task, digests, repository.id).encode()),
        *(CommitOperationAdd(name, path) for name, path in uploads.items()),
        *(CommitOperationDelete(f) for f in sorted(files - set(uploads)) if f.startswith(replaced)),
    ]


def _tag(api: HfApi, repository: Repository, commit: str) -> None:
    with suppress(RevisionNotFoundError):
        if api.dataset_info(repository.id, revision=repository.tag).sha == commit:
            return
        api.delete_tag(repository.id, tag=repository.tag, repo_type="dataset")
    api.create_tag(repository.id, tag=repository.tag, revision=commit, repo_type="dataset")
