"""Write the manifests of the clinical tasks. A different output is a new protocol version.

python scripts/make_manifests.py BUSI_FOLDER DUPLICATES_CSV USENHANCE_FOLDER BREAST_FOLDER
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from usbench.randomness import stream
from usbench.tasks.image_source import pixel_hash
from usbench.tasks.public_images import LITE_SIDE, MANIFESTS

Line = dict[str, Any]


def describe(path: Path, name: str, subset: str, file: str) -> Line:
    grey = np.asarray(Image.open(path).convert("L"))
    return {
        "name": name,
        "file": file,
        "pixel_hash": pixel_hash(grey),
        "height": grey.shape[0],
        "width": grey.shape[1],
        "subset": subset,
        "group": name,
        "split": "test",
        "lite": 0,
    }


def shuffled(items: list, *key: str) -> list:
    return [items[index] for index in stream(*key).permutation(len(items))]


def mark_lite(lines: list[Line], count: int, key: str) -> None:
    one_a_group = {
        line["group"]: line
        for line in shuffled(lines, "lite", key)
        if line["split"] == "test" and min(line["height"], line["width"]) >= LITE_SIDE
    }
    for line in list(one_a_group.values())[:count]:
        line["lite"] = 1


def busi(folder: Path, duplicates: Path) -> list[Line]:
    groups_of_class = defaultdict(list)
    with duplicates.open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file, delimiter=";"):
            group = []
            for stem in row["Filename"].strip("{}").split("&"):
                subset, number = stem.split()
                name, path = f"{subset}-{int(number.strip('()')):03}", f"{subset}/{stem}.png"
                group.append(describe(folder / path, name, subset, path))
            # Eight groups mix classes; they count under their first image's.
            groups_of_class[group[0]["subset"]].append(group)
    lines = []
    for subset, groups in groups_of_class.items():
        test = round(len(groups) / 5)
        held_out = test + round((len(groups) - test) / 10)
        for index, group in enumerate(shuffled(groups, "split", subset)):
            split = "test" if index < test else "validation" if index < held_out else "train"
            lines += [line | {"group": group[0]["name"], "split": split} for line in group]
    lines.sort(key=lambda line: line["name"])
    mark_lite(lines, 32, "busi")
    return lines


def usenhance(folder: Path) -> list[Line]:
    lines = []
    group_of_hash: dict[str, str] = {}
    for path in sorted(folder.glob("*/high_quality/*.png")):
        organ = path.parents[1].name
        line = describe(path, f"{organ}-{path.stem}", organ, path.relative_to(folder).as_posix())
        lines.append(line | {"group": group_of_hash.setdefault(line["pixel_hash"], line["name"])})
    for organ in {line["subset"] for line in lines}:
        mark_lite([line for line in lines if line["subset"] == organ], 8, organ)
    return lines


def breast_usg(folder: Path) -> list[Line]:
    """`folder` holds the authors' workbook and their folder of images, one for each patient."""
    (workbook,) = folder.glob("*.xlsx")
    lines = []
    for case in pd.read_excel(workbook).itertuples():
        (path,) = folder.rglob(case.Image_filename)
        lines.append(describe(path, f"case-{case.CaseID:03}", case.Classification, path.name))
    by_class = sorted(shuffled(lines, "split", "breast-usg"), key=lambda line: line["subset"])
    for line in by_class[::4]:
        line["split"] = "validation"
    mark_lite(lines, 32, "breast-usg")
    return lines


def write(name: str, lines: list[Line]) -> None:
    with (MANIFESTS / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(lines)


if __name__ == "__main__":
    busi_folder, duplicates_csv, usenhance_folder, breast_folder = map(Path, sys.argv[1:])
    write("busi.csv", busi(busi_folder, duplicates_csv))
    write("usenhance.csv", usenhance(usenhance_folder))
    write("breast-usg.csv", breast_usg(breast_folder))
