import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from support import cli, planted, serving
from usbench.data import store
from usbench.data.audit import split_fault
from usbench.tasks.breast_usg import ZOOM_BREAST_USG as TASK
from usbench.tasks.clinical_tasks import ZOOM_BUSI

IMAGES = TASK.targets.images.values()


def test_a_quarter_of_each_class_is_validation_and_each_patient_is_a_group():
    sizes = {split: len(TASK.targets.listing(split)) for split in TASK.splits}
    assert sizes == {"validation": 64, "test": 192, "lite": 32}
    counts = Counter((image.target.subset, image.split) for image in IMAGES)
    for subset, published in {"benign": 154, "malignant": 98, "normal": 4}.items():
        assert counts[subset, "validation"] + counts[subset, "test"] == published
        assert counts[subset, "validation"] == pytest.approx(published / 4, abs=0.5)
    assert len({i.target.group for i in IMAGES}) == len({i.pixel_hash for i in IMAGES}) == 256
    assert {image.split for image in IMAGES if image.lite} == {"test"}
    assert TASK.splits["test"] == ZOOM_BUSI.splits["test"]


def test_classes_are_those_of_the_authors_workbook(real_data):
    table = pd.read_excel(next((real_data / "breast-usg").glob("*.xlsx")))
    assert {i.file: i.target.subset for i in IMAGES} == dict(
        zip(table.Image_filename, table.Classification, strict=True)
    )


@pytest.mark.parametrize("over_loopback", [False, True])
def test_lite_downloads_and_is_the_centres_of_the_images(over_loopback, real_data, empty_home):
    folder = real_data / "breast-usg"
    if over_loopback:
        archive = Path(shutil.make_archive("served/all", "zip", _lite_copy(folder)))
        with serving(archive.parent) as url:
            targets = replace(TASK.targets, urls=(f"{url}/{archive.name}",))
            with planted(TASK.name, targets=targets):
                cli("download", TASK.name, "--split", "lite")
    else:
        cli("download", TASK.name, "--split", "lite", "--source", folder)
    assert split_fault(TASK, "lite", store.shard_paths(TASK, "lite"), ordered=True) is None
    rows = datasets.load_dataset(str(empty_home / TASK.name), split="lite")
    assert len(rows) == 32 * 7
    row = rows[list(rows["condition"]).index("x2")]
    whole = Image.open(next(folder.rglob(f"{row['group'].replace('-', '')}.png"))).convert("L")
    left, top = ((side - 240) // 2 for side in whole.size)
    assert np.array_equal(row["target"], whole.crop((left, top, left + 240, top + 240)))


def _lite_copy(folder):
    """As the authors publish them: RGBA, here with a transparent edge."""
    Path("copy/images").mkdir(parents=True)
    for image in IMAGES:
        if image.lite:
            pixels = np.array(Image.open(next(folder.rglob(image.file))).convert("RGBA"))
            pixels[:9, :, 3] = 0
            Image.fromarray(pixels).save(f"copy/images/{image.file}", compress_level=0)
    return "copy"
