import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import usbench
from made_results import NAME, made, shelve
from support import ROOT, TINY, cli, planted
from usbench.leaderboard.shelves import Shelf
from usbench.scoring.results import Inference
from usbench.tasks import get_task

ZOOM, POINTS = ("zoom-busi", "test"), ("rf-tiny", "test")
expect.set_options(timeout=30_000)


def start_checkout(folder):
    """A checkout with no entries, so that nothing here depends on the shipped ones."""
    for name in ("usbench", "leaderboards"):
        (folder / name).mkdir()
    shutil.copytree(ROOT / "leaderboards/reported", folder / "leaderboards/reported")
    (folder / "leaderboards/verified.json").write_text("{}")
    return Shelf(folder / "leaderboards")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shelf = start_checkout(folder)
    timed = {"inference": Inference("4 cores of Xeon", {"x2": 0.25})}
    long = {"model": usbench.ModelInfo(parameters=999_999, training_hours=123.4)}
    verified = made("good", *ZOOM, 1, 1, **timed, **long), made("bicubic", *ZOOM, 0, 1, **timed)
    shelve(*verified, verified=True, shelf=shelf)
    shelve(
        made(NAME, *ZOOM, 2, 1),
        made("close", *ZOOM, 0.75, 1),
        made("partial", *ZOOM, 3, 1, ["x4"]),
        made("old", get_task(ZOOM[0]).under(1), "test"),
        made("wide", *POINTS, 5, 0.1),
        made("narrow", *POINTS, 0, 0.1),
        shelf=shelf,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        cli("verify", "identity", "wiener", "--add", "--task", "rf-tiny", "--split", "lite")
        cli("leaderboard", "zoom-busi", "rf-tiny", "--html", "site")
    return folder


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not path:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as found:
        yield found


@pytest.fixture
def visit(browser, site):
    """Opens the site at an address's fragment. Any error in a page fails the test."""
    faults, context = [], browser.new_context(offline=True, has_touch=True)

    def visit(fragment="", width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 720})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(f"{(site / 'site/index.html').as_uri()}#{fragment}")
        return page

    yield visit
    context.close()
    assert not faults


def column(page, number):
    return page.locator(f"#board tbody tr:not(.details) td:nth-child({number})").all_inner_texts()


def names(page):
    return page.locator("#board td.name button").all_inner_texts()


def heading(page, name):
    return page.locator(f'[id="sort-{name}"]')


def differences(page):
    expect(page.locator("#verdict")).not_to_have_text("Comparing…")
    rows = (row.split("\t") for row in page.locator("#differences tbody tr").all_inner_texts())
    return {condition: cells for condition, *cells in rows}


def test_the_first_screen_has_the_main_columns_and_details_open(visit):
    page = visit()
    headings = page.locator("#board th button").all_inner_texts()
    assert headings == ["rank", "method", "overall", "x1.6", "x2", "x3", "x4", "x8", "blind"]
    assert names(page) == [NAME, "good", "close", "bicubic", "partial"]
    assert page.evaluate("$('board').offsetWidth <= $('board-scroll').clientWidth")
    assert page.evaluate("$('board').getBoundingClientRect().bottom < innerHeight")
    x4 = made("good", *ZOOM, 1, 1).conditions["x4"]["tissue_psnr"].mean
    assert column(page, 7)[1].startswith(f"{x4:.2f} ")
    page.get_by_role("button", name="good", exact=True).first.click()
    assert re.search("1M.*123 h.*0.25 s, 4 cores of Xeon", page.inner_text(".details"), re.S)
    page.check("#all")
    assert "Not ranked: it only shows" in page.inner_text("#glossary")
    assert "Al-Dhabyani" in page.inner_text("#about-task")
    assert "41.62" in page.inner_text("#reported")


def test_verified_entries_are_ranked_alone_and_an_old_protocol_apart(visit):
    page = visit()
    assert column(page, 1) == ["1", "2", "3", "4", "–"]
    page.check("#verified")
    assert (names(page), column(page, 1)) == (["good", "bicubic"], ["1", "2"])
    page.uncheck("#verified")
    page.select_option("#split", label="test, protocol 1")
    assert names(page) == ["old"]
    assert page.locator("#metric option").all_inner_texts() == ["psnr (dB)", "ssim"]


def test_a_link_holds_the_whole_view_and_back_retraces_it(visit):
    page, states = visit(), []

    def state(page):
        differences(page)
        choices = page.locator("select:visible").evaluate_all("all => all.map(one => one.value)")
        return page.inner_text("main"), choices

    def step(action, *arguments):
        states.append(state(page))
        action(*arguments)
        assert state(page) != states[-1]

    def check_link():
        assert state(visit(page.url.partition("#")[2])) == state(page)

    step(page.select_option, "#metric", "ssim")
    step(page.select_option, "#subset", "normal")
    step(heading(page, "x4").click)
    step(page.select_option, "#b", NAME)
    check_link()
    step(page.click, "#task-rf-tiny")
    step(page.select_option, "#split", "lite")
    step(page.select_option, "#right", "target")
    check_link()
    for earlier in reversed(states):
        page.go_back()
        expect(page.locator("main")).to_have_text(earlier[0], use_inner_text=True)
        assert state(page) == earlier


def test_an_address_that_names_nothing_shows_the_default(visit):
    page = visit("nowhere&split=x&metric=constructor&subset=y&sort=z&a=%E0&top=-1&at=no")
    assert names(page)[0] == NAME


@pytest.mark.parametrize(
    ("task", "pair", "metric", "subset"),
    [
        ("zoom-busi", ("good", "close"), "tissue_psnr", ""),
        ("zoom-busi", ("close", "good"), "ssim", "malignant"),
        ("zoom-busi", ("bicubic", "partial"), "psnr", "normal"),
        ("rf-tiny", ("wide", "narrow"), "axial_fwhm", ""),
    ],
)
def test_verdicts_are_those_of_compare(task, pair, metric, subset, visit, site, monkeypatch):
    monkeypatch.chdir(site)
    choices = {"task": task, "split": "test", "metrics": metric, "subset": subset}
    (table,) = usbench.compare(*pair, **choices).tables()
    page = visit(f"{task}&metric={metric}&subset={subset}&a={pair[0]}&b={pair[1]}")
    expected = {name: [gap, better, *p] for name, _, gap, *p, better in table.rows}
    assert differences(page) == expected
    better = table.rows[0][-1]
    verdict = "No clear difference" if better == "neither" else f"{better} is better"
    assert page.inner_text("#verdict").startswith(verdict)


def test_a_pair_is_told_apart_though_its_intervals_overlap(visit):
    page = visit("zoom-busi&a=close&b=good")
    (ours, half), (theirs, _) = (map(float, column(page, 3)[n].split(" ±")) for n in (1, 2))
    assert ours - half < theirs
    assert {cells[1] for cells in differences(page).values()} == {"good", "neither"}
    assert page.inner_text("#verdict").startswith("good is better than close overall.")


def test_a_lower_is_better_metric_ranks_its_own_way_beside_the_targets_value(visit):
    page = visit("rf-tiny")
    assert names(page) == ["wide", "narrow"]
    assert "target_" not in page.inner_text("#metric")
    page.select_option("#metric", "axial_fwhm")
    assert (names(page), column(page, 1)) == (["narrow", "wide"], ["1", "2"])
    heading(page, "blind").click()
    assert names(page) == ["narrow", "wide"]
    assert page.inner_text("#board .own").split()[:3] == ["the", "target", "itself"]


def test_focus_survives_sorting(visit):
    page = visit()
    heading(page, "x4").focus()
    for first in ("partial", "bicubic"):
        page.keyboard.press("Enter")
        assert names(page)[0] == first
        expect(heading(page, "x4")).to_be_focused()


def test_a_method_keeps_its_look_and_can_be_singled_out(visit):
    page = visit()
    plot = page.locator("#plots figure").first
    line = plot.get_by_role("button", name="good")

    def look():
        return [line.locator("path").last.get_attribute(name) for name in ("fill", "d")]

    scales = ["1.2", "1.4", "1.6", "1.7", "1.8", "1.9", "2", "3", "4", "6", "8", "10"]
    assert plot.locator(".tick").all_text_contents() == scales
    before = look()
    page.check("#verified")
    assert look() == before
    line.press("Enter")
    expect(line).to_have_attribute("aria-pressed", "true")
    expect(line).to_be_focused()
    plot.get_by_role("button", name="bicubic").locator("text").tap()
    expect(line).to_have_attribute("aria-pressed", "false")
    page.select_option("#over", "good")
    points = line.locator("polyline[stroke-width]").get_attribute("points")
    assert len({point.split(",")[1] for point in points.split()}) == 1


def test_on_a_phone_names_stay_pinned_and_a_new_board_starts_at_its_left(visit):
    page = visit(width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.check("#all")
    page.evaluate("$('board-scroll').scrollLeft = 333")
    edge = page.locator("#board-scroll").bounding_box()["x"]
    pinned = [page.locator(f"#board {cell}.name").first.bounding_box() for cell in ("th", "td")]
    assert [box["x"] for box in pinned] == pytest.approx([edge, edge], abs=2)
    assert pinned[0]["width"] < 390 * 0.4
    starts = [cell.bounding_box()["x"] for cell in page.locator("#board th").all()]
    assert min(abs(x - pinned[0]["x"] - pinned[0]["width"]) for x in starts) < 2
    page.click("#task-rf-tiny")
    assert page.evaluate("$('board-scroll').scrollLeft") == 0


def test_the_viewer_follows_the_task_and_drags(visit):
    page = visit()
    assert not page.is_visible("#pictured")
    page.click("#task-rf-tiny")
    page.select_option("#right", "wiener")
    assert [page.inner_text(f"#{side}-name") for side in ("left", "right")] == ["input", "wiener"]
    page.wait_for_function("[...document.images].every(image => image.naturalWidth === 256)")
    assert page.locator("#curves figure").count() == 3
    pictures = page.locator("#pictures")
    before, width = pictures.screenshot(), pictures.bounding_box()["width"]
    places = ({"x": share * width, "y": 200} for share in (0.5, 0.8))
    pictures.drag_to(pictures, source_position=next(places), target_position=next(places))
    assert pictures.screenshot() != before
    assert visit(page.url.partition("#")[2]).input_value("#at") == "80"


def files_of(folder):
    return sorted(path.parent.name for path in Path(folder).glob("*/*"))


def test_only_shareable_data_is_pictured_and_with_its_credit(home, tmp_path):
    start_checkout(tmp_path)
    cli("verify", "bicubic", "--add", "--task", TINY, "--split", "lite")
    with planted(TINY, targets=replace(get_task(TINY).targets, shareable=True)):
        cli("leaderboard", TINY, "--html", "site")
        assert files_of("site") == ["pictures"] * 3 + ["scores"]
        assert re.search('"credit":"[^"]*Al-Dhabyani', Path("site/index.html").read_text("utf-8"))
        shutil.move(home / TINY, tmp_path)
        cli("leaderboard", TINY, "--html", "before-download")
        assert files_of("before-download") == ["scores"]
        shutil.move(tmp_path / TINY, home)
    Path("site/pictures/0123456789abcdef.png").write_bytes(b"mine")
    cli("leaderboard", TINY, "--html", "site")
    assert files_of("site") == ["pictures", "scores"]
    assert Path("site/pictures/0123456789abcdef.png").read_bytes() == b"mine"


def test_an_own_task_is_on_a_site_only_if_named_and_never_pictured(source, home, tmp_path):
    start_checkout(tmp_path)
    usbench.add_task("ward-7", source, test_only=True)
    usbench.submit(made("mine", "ward-7", "test"), "mine", "none")
    usbench.submit(made("mine", *ZOOM), "mine", "none")
    cli("leaderboard", "--method", "mine", "--html", "site")
    assert "ward-7" not in Path("site/index.html").read_text("utf-8")
    cli("leaderboard", "ward-7", "--html", "site")
    assert set(files_of("site")) == {"scores"}


def test_somebody_elses_page_is_not_replaced(home):
    Path("index.html").write_text("mine")
    assert "--overwrite" in cli("leaderboard", TINY, "--html", ".", ok=False).stderr
    assert Path("index.html").read_text() == "mine"
