"""Every Python block of every page runs, in order, in one namespace for each page."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import langgoap

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("packages/*/README.md"), *ROOT.glob("docs/**/*.md")]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if BLOCK.search(page.read_text())),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("snippets")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    text = page.read_text()
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that tracebacks point at the page
        exec(compile(padding + block[1], str(page), "exec", dont_inherit=True), vars(module))


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    assert set(langgoap.__all__) <= set(re.findall(r"^::: \S+\.(\w+)$", reference, re.MULTILINE))


def test_the_recipes_are_all_listed():
    folder = ROOT / "docs/recipes"
    listed = re.findall(r"\]\((.+?)\)", (folder / "index.md").read_text())
    assert {"index.md", *listed} == {page.name for page in folder.glob("*.md")}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples/README.md"]
)
def test_the_links_that_the_site_build_does_not_see_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert links
    assert [link for link in links if not (page.parent / link).exists()] == []
