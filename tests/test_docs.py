"""The examples in the manual run, print what it says they print, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

from driftmine.cli.demo import write_files

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_files(folder)
    return folder


def lines(text):
    return [line.rstrip() for line in text.strip().splitlines()]


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore::driftmine.DriftmineWarning")
def test_examples_run(page, demo_folder, tmp_path, driftmine, monkeypatch):
    shutil.copytree(demo_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("COLUMNS", "120")
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page, "exec"), names)
        else:
            command, _, shown = text.removeprefix("$ driftmine ").partition("\n")
            outcome = driftmine(command, "--output", "table")
            assert (outcome.status, lines(outcome.out)) == (0, lines(shown)), outcome.err


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
