import re

import pytest
from huggingface_hub import DatasetCard

from support import ROOT
from usbench.tasks import BUILT_IN


def test_committed_cards_and_tables_are_up_to_date(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from generate import generated_files

    files = generated_files()
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "run: make generated"
    assert set(ROOT.glob("dataset_cards/*")) < set(files)


@pytest.mark.parametrize("task", BUILT_IN, ids=lambda task: task.name)
def test_a_card_has_hub_metadata(task):
    metadata = DatasetCard.load(ROOT / f"dataset_cards/{task.name}.md").data
    assert metadata.license in ("mit", "cc-by-4.0", "unknown")
    listed = [files["split"] for config in metadata.configs for files in config["data_files"]]
    assert sorted(listed) == sorted(task.splits)


def test_an_image_cards_example_runs(built, capsys):
    example = re.search(r"```python\n(.*?)```", (built / "README.md").read_text("utf-8"), re.S)[1]
    exec(example.replace("PATH/TO", built.parent.as_posix()), {})
    assert capsys.readouterr().out == "normal-007_x6 (12, 17) (72, 102)\n"
