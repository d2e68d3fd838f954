"""Where the examples are, and how the tests read them."""

import json
import re
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
NOTEBOOKS = {path.stem: path for path in sorted(EXAMPLES.glob("*/*.ipynb"))}


def cells_of(path, kind):
    return [it for it in json.loads(path.read_text("utf-8"))["cells"] if it["cell_type"] == kind]


def steps(result):
    """The actions of a run, with a "!" after each that failed."""
    return [it.action_name + "!" * (not it.success) for it in result["execution_history"]]


def table(printed):
    """The screencast's figures, by way."""
    rows = [re.split(" {2,}", line) for line in printed.partition("Seconds\n")[2].splitlines()[:4]]
    return {name: figures for name, *figures in rows}
