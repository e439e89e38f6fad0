import csv
import io
import re
import shutil
from pathlib import Path

import msgspec
import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

import usbench
from support import ROOT, TINY, cli
from usbench.scoring.results import read_result
from usbench.tasks import BUILT_IN

NAME = "<script>alert(1)</script> | =1+1 [red] 50%_&"


@pytest.fixture
def hostile(home):
    """A result under an awkward name, on the user's own board."""
    (path,) = usbench.submit(usbench.evaluate("lanczos", TINY), NAME, "none")
    return path


def board(form):
    return cli("leaderboard", TINY, "--split", "test", "--format", form).stdout


def test_a_name_stays_text_in_the_terminal(hostile):
    assert NAME in board("table")


def test_a_name_stays_text_in_markdown(hostile):
    tokens = MarkdownIt("commonmark").enable("table").parse(board("markdown"))
    cells = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert [("text", NAME)] in cells


def test_a_name_stays_text_in_csv_and_never_starts_a_formula(hostile):
    usbench.submit(read_result(hostile), "=1+1", "none")
    rows = list(csv.DictReader(io.StringIO(board("csv"))))
    assert {row["method"] for row in rows} == {NAME, "'=1+1"}
    row = next(r for r in rows if (r["subset"], r["condition"], r["metric"]) == ("", "x2", "psnr"))
    assert float(row["low"]) == pytest.approx(read_result(hostile).conditions["x2"]["psnr"].low)


def test_a_name_stays_text_in_latex(hostile):
    escaped = (
        r"\textless{}script\textgreater{}alert(1)\textless{}/script\textgreater{} "
        r"\textbar{} =1+1 {[}red{]} 50\%\_\&"
    )
    assert f"\n{escaped} & " in board("latex")
    assert board("latex").isascii()


def test_a_path_for_a_name_writes_only_in_the_results_folder(home, tmp_path):
    cli("predict", "bicubic", TINY)
    before = set(tmp_path.rglob("*.json"))
    cli("submit", "predictions", "--name", "../x", "--training-data", "none")
    (written,) = set(tmp_path.rglob("*.json")) - before
    assert written.parent == home / "leaderboards" / TINY / "test"


def test_somebody_elses_page_is_not_replaced(home):
    Path("index.html").write_text("mine")
    assert "--overwrite" in cli("leaderboard", TINY, "--html", ".", ok=False).stderr
    assert Path("index.html").read_text() == "mine"


@pytest.fixture
def page():
    browser_path = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not browser_path:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        page, faults = browser.new_context(offline=True).new_page(), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda fault: faults.append(fault))
        yield page
        browser.close()
    assert not faults


def test_the_site_in_a_browser(page, tmp_path, monkeypatch):
    shipped = read_result(ROOT / "leaderboards/zoom-busi/test/lanczos.json")
    (path,) = usbench.submit(shipped, NAME, "none")
    other = path.with_name("old.json")
    other.write_bytes(msgspec.structs.replace(shipped, name="old", protocol_version=0).to_json())
    try:
        cli("leaderboard", "zoom-busi", "zoom-usenhance", "rf-resolution", "--html", "site")
    finally:
        shutil.rmtree(path.parents[2])
    page.goto((tmp_path / "site/index.html").as_uri())

    def names():
        return page.locator("#board td.name").all_inner_texts()

    assert NAME in names()
    assert "old" not in names()
    assert "protocol 0" in page.inner_text("#apart")
    assert "41.62" in page.inner_text("#reported")
    assert f"{shipped.conditions['x4']['psnr'].mean:.2f}" in page.inner_text("#board")
    assert names().index("back-projection") < names().index("lanczos") < names().index("bicubic")
    for _ in range(2):
        page.get_by_role("button", name=re.compile("^x4")).click()
    assert names()[0] == "bicubic"

    page.get_by_role("button", name="zoom-usenhance").click()
    overall = page.inner_text("#board")
    page.select_option("#subset", "liver")
    assert page.inner_text("#board") != overall
    page.get_by_role("button", name="rf-resolution").click()
    assert "wiener-2d" in names()
    assert "Gain over identity" in page.inner_text("#plots")
    for index in range(page.locator("#metric option").count()):
        page.select_option("#metric", index=index)

    samples = page.locator("#sample option").all_inner_texts()
    assert {label.split(",")[0] for label in samples} == {"rf-resolution"}
    page.select_option("#right", "target")
    page.wait_for_function("[...document.images].every(image => image.naturalWidth === 256)")
    before = page.locator(".pictures").screenshot()
    page.locator("#slider").fill("85")
    assert "85%" in page.locator(".compare").get_attribute("style")
    assert page.locator(".pictures").screenshot() != before
    assert page.locator("#curves figure").count() == 3
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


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
    assert metadata.license in ("mit", "unknown")
    listed = [files["split"] for config in metadata.configs for files in config["data_files"]]
    assert sorted(listed) == sorted(task.splits)


def test_an_image_cards_example_runs(built, capsys):
    example = re.search(r"```python\n(.*?)```", (built / "README.md").read_text("utf-8"), re.S)[1]
    exec(example.replace("PATH/TO", built.parent.as_posix()), {})
    assert capsys.readouterr().out == "normal-007_x1.6 (48, 65) (77, 104)\n"
