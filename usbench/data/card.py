"""A task's dataset card. Its header is also what tells `datasets` where the splits are."""

import json
from collections.abc import Mapping
from typing import Any

from usbench.data import store
from usbench.plumbing.files import remove_partial_files, write_bytes
from usbench.plumbing.table import markdown_table
from usbench.tasks.task import Task


def write_local_card(task: Task, coming: str | None = None) -> None:
    """Call it only under the task's lock. `coming` is a split that is about to be moved in."""
    remove_partial_files(store.task_folder(task))
    write_bytes(store.task_folder(task) / "README.md", _local_card(task, coming))


def has_current_card(task: Task) -> bool:
    path = store.task_folder(task) / "README.md"
    return path.exists() and path.read_bytes() == _local_card(task)


def _local_card(task: Task, coming: str | None = None) -> bytes:
    """Lists only the splits that are built, since one without files makes every load fail."""
    digests = {split: index.digest for split, index in store.built_splits(task).items()}
    return card(task, digests | ({coming: ""} if coming else {}), f"PATH/TO/{task.name}").encode()


def config_of(task: Task, split: str) -> str:
    return task.signal.train_config if split == "train" else "default"


def loading_example(task: Task, location: str, split: str) -> str:
    config = config_of(task, split)
    arguments = [location, config] if config != "default" else [location]
    quoted = ", ".join(json.dumps(argument, ensure_ascii=False) for argument in arguments)
    return f'datasets.load_dataset({quoted}, split="{split}")'


def card(task: Task, digests: Mapping[str, str], location: str) -> str:
    """The card of a repository at `location` that holds the splits in `digests`."""
    # Scoring imports this module, and should not wait for the Hub's client to load.
    from huggingface_hub import DatasetCardData

    header = DatasetCardData(
        pretty_name=f"usbench {task.name}",
        license=task.about.licence_id,
        task_categories=["image-to-image"],
        tags=["ultrasound", "super-resolution", "benchmark"],
        configs=_configs(task, digests),
    )
    about = task.about
    conditions = dict.fromkeys(c for conditions in task.splits.values() for c in conditions)
    sections = {
        "Loading": _example(task, location, "test" if "test" in digests else next(iter(digests))),
        "Provenance": about.provenance,
        "Licence": about.licence,
        "Splits": markdown_table(
            ["split", "targets", "rows", "conditions"],
            [
                [
                    split,
                    str(len(task.targets.listing(split))),
                    str(len(task.rows(split))),
                    " ".join(condition.name for condition in task.splits[split]),
                ]
                for split in digests
            ],
        ),
        "Columns": markdown_table(["column", "what it holds"], _columns(task)),
        "Conditions": markdown_table(
            ["condition", "the input is the target", "ranked"],
            [[c.name, c.description, "yes" if c.ranked else "no"] for c in conditions],
        ),
        "Metrics": f"Boards are ranked by `{task.rank_by.name}`.\n\n"
        + markdown_table(
            ["metric", "unit", "better", "what it is"],
            [[m.name, m.unit, m.better or "", m.description] for m in task.metrics],
        ),
        "Known limits": "\n".join(f"- {limit}" for limit in about.limits),
        "Citations": "\n".join(f"- {citation}" for citation in about.citations),
    }
    blocks = [
        f"---\n{header.to_yaml()}\n---",
        f"# {task.name}",
        f"{about.summary}. {about.purpose}",
        "This is a task of usbench, the benchmark for ultrasound resolution enhancement: protocol "
        f"version {task.protocol_version}, fingerprint `{task.fingerprint}`.",
        *(f"## {title}\n\n{text}" for title, text in sections.items()),
    ]
    return "\n\n".join(blocks) + "\n"


def _example(task: Task, location: str, split: str) -> str:
    lines = [
        "import datasets",
        "",
        f'rows = {loading_example(task, location, split)}.with_format("numpy")',
        "row = rows[0]",
        'print(row["id"], row["input"].shape, row["target"].shape)',
    ]
    return "\n".join(["```python", *lines, "```"])


def _columns(task: Task) -> list[list[str]]:
    return [
        ["id", "a safe file name, unique across splits"],
        ["group", "rows of one group are not independent"],
        ["condition", "how the input was made"],
        ["input", f"what a model gets: {task.signal.description}"],
        ["target", "what it should return, in the same units"],
        *([name, column.description] for name, column in task.columns.items()),
    ]


def _configs(task: Task, digests: Mapping[str, str]) -> list[dict[str, Any]]:
    splits_of: dict[str, list[str]] = {}
    for split in digests:
        splits_of.setdefault(config_of(task, split), []).append(split)
    return [
        {
            "config_name": name,
            # The description is part of the key of `datasets`' cache; the shards' content is not.
            "description": " ".join(
                [task.fingerprint, *(digests[split] for split in splits)]
            ).strip(),
            "data_files": [{"split": split, "path": f"data/{split}/*.parquet"} for split in splits],
        }
        for name, splits in splits_of.items()
    ]
