"""Time the site with 200 more entries on each of two test boards: its build and its clicks."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import usbench
from measure import USBENCH, describe_machine, whole_process
from usbench.scoring.results import Provenance, make_result
from usbench.tasks import get_task

ENTRIES = 200
CLICKS = {
    "another task": "$('task-zoom-usenhance').click()",
    "another metric": "go({metric: 'ssim'})",
    "a sort": "$('sort-x2').click()",
    "all columns": "$('all').click()",
    "a pair's verdict": "go({a: 'method 7', b: 'method 8'})",
}
UNTIL_DRAWN = """async script => {
  eval(script);
  do await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  while ($('differences').ariaBusy === 'true');
}"""


def submit_random_entries(name: str) -> None:
    task, random = get_task(name), np.random.default_rng(0)
    ids, metrics = [key.id for key in task.rows("test")], [m.name for m in task.metrics]
    for number in range(ENTRIES):
        rows = random.normal(random.uniform(30, 33), 1, (len(ids), len(metrics))).tolist()
        scores = {i: dict(zip(metrics, row, strict=True)) for i, row in zip(ids, rows, strict=True)}
        result = make_result(task, "test", (), scores, ["float32"], Provenance())
        usbench.submit(result, f"method {number}", "official")


def time_clicks(index: Path) -> None:
    """In processor time of the page's thread, which other programs on the machine don't stretch."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def milliseconds() -> float:
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return 1e3 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        page.goto(index.as_uri())
        print(f"loading {index.stat().st_size / 1e6:.1f} MB: {milliseconds():.0f} ms")
        for label, script in CLICKS.items():
            before = milliseconds()
            page.evaluate(UNTIL_DRAWN, script)
            print(f"{label}: {milliseconds() - before:.0f} ms")


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["USBENCH_HOME"] = folder
        site = Path(folder, "site")
        os.chdir(folder)
        for task in ("zoom-busi", "zoom-usenhance"):
            submit_random_entries(task)
        for label in ("with no data, so simulating and picturing", "again"):
            built = whole_process(*USBENCH, "leaderboard", "--html", site)
            print(
                f"{2 * ENTRIES} entries, {label}: {built.seconds:.1f} s, {built.gigabytes:.2f} GB"
            )
        time_clicks(site / "index.html")
        os.chdir(Path.home())


if __name__ == "__main__":
    main()
