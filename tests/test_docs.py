import re
import shlex

import click
import pytest

from support import ROOT
from usbench.cli import main

PAGES = {
    path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


def blocks(language):
    return [
        pytest.param(block, id=f"{path.name} {number}")
        for path, text in PAGES.items()
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.S))
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_a_snippet_runs(code):
    exec(code, {})


@pytest.mark.parametrize("lines", blocks("sh"))
def test_commands_take_the_options_that_are_shown(lines):
    for line in re.findall(r"\busbench ([^>\n]+)", lines):
        name, *arguments = shlex.split(line, comments=True)
        main.commands[name].make_context(name, arguments, click.Context(main))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
