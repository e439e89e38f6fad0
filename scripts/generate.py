"""Write the files that follow from the task declarations and the results: `make generated`."""

from pathlib import Path

from usbench.data.card import card
from usbench.leaderboard.board import load_boards
from usbench.leaderboard.listing import Listing
from usbench.leaderboard.shelves import Shelf
from usbench.leaderboard.view import choose
from usbench.tasks import BUILT_IN

ROOT = Path(__file__).parents[1]
INTRODUCTION = """# Leaderboards

`make generated` writes this page from the result files beside it.
[Submitting](../docs/submitting.md) explains the tiers and how to add an entry;
[the protocol](../docs/protocol.md) defines the metrics, intervals and ranks.

"""


def generated_files() -> dict[Path, str]:
    boards = load_boards([task.name for task in BUILT_IN], sources=[Shelf(ROOT / "leaderboards")])
    files = {ROOT / "leaderboards/README.md": INTRODUCTION + Listing(choose(boards)).to_markdown()}
    for task in BUILT_IN:
        text = card(task, dict.fromkeys(task.splits, ""), f"NAMESPACE/{task.name}")
        files[ROOT / "dataset_cards" / f"{task.name}.md"] = text
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8", newline="\n")
