"""Time `usbench leaderboard --html` with 200 more entries on each clinical test board."""

import os
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import usbench
from measure import USBENCH, describe_machine, whole_process
from usbench.leaderboard.shelves import project_shelf
from usbench.scoring.results import read_result

ENTRIES = 200


def submit_variations(task: str) -> None:
    result = read_result(project_shelf().path_for(task, "test", "lanczos"))
    random = np.random.default_rng(0)
    for number in range(ENTRIES):
        gain = random.normal(random.uniform(0, 3), 0.2, len(result.samples.targets))
        scores = {
            condition: metrics | {"psnr": (metrics["psnr"] + gain).round(6).tolist()}
            for condition, metrics in result.samples.scores.items()
        }
        varied = replace(result, samples=replace(result.samples, scores=scores))
        usbench.submit(varied, f"method {number}", "official")


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["USBENCH_HOME"] = folder
        site = Path(folder, "site")
        os.chdir(folder)
        for task in ("zoom-busi", "zoom-usenhance"):
            submit_variations(task)
        for label in ("with no data, so simulating and picturing", "again"):
            built = whole_process(*USBENCH, "leaderboard", "--html", site)
            print(
                f"{2 * ENTRIES} entries, {label}: {built.seconds:.1f} s, {built.gigabytes:.2f} GB"
            )
        print(f"index.html: {(site / 'index.html').stat().st_size / 1e6:.1f} MB")
        os.chdir(Path.home())


if __name__ == "__main__":
    main()
