"""What a reader gets without running anything: the saved notebooks and the index."""

import json
import re
from pathlib import Path

import pytest

from tests.examples.kit import EXAMPLES, NOTEBOOKS, cells_of


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_saved_after_one_clean_run(name):
    cells = cells_of(NOTEBOOKS[name], "code")
    assert [it["execution_count"] for it in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert not [it for it in outputs if it["output_type"] == "error" or it.get("name") == "stderr"]
    assert not re.search(r"\\u001b|/(home|Users|tmp)/|site-packages", json.dumps(outputs))
    assert str(EXAMPLES) not in json.dumps(outputs)
    assert not any(it["metadata"] for it in cells)
    if name not in ("cli", "react_tool_and_middleware"):
        assert any("image/svg+xml" in it.get("data", ()) for it in outputs)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_in_the_index_and_has_a_test(name):
    tier = NOTEBOOKS[name].parent.name
    assert f"({tier}/{name}.ipynb)" in (EXAMPLES / "README.md").read_text("utf-8")
    assert f'notebook("{name}")' in Path(__file__).with_name(f"test_{tier}.py").read_text("utf-8")


def test_links_lead_to_files():
    pages = {path: path.read_text("utf-8") for path in EXAMPLES.rglob("README.md")}
    for path in NOTEBOOKS.values():
        pages[path] = "\n".join("".join(it["source"]) for it in cells_of(path, "markdown"))
    links = [path.parent / to for path, it in pages.items() for to in re.findall(r"]\((.+?)\)", it)]
    assert links and [it for it in links if not it.exists()] == []
