"""Mermaid and Graphviz (its WebAssembly build) draw our output, and we read their pictures."""

import json
import os
import random
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pytest

from langgoap import ActionSpec, Plan, render_dot, render_mermaid, render_mermaid_gantt
from langgoap.render import printable
from tests.render.plans import ODD_NAMES, branching, chain, listed

PACKAGES = ["mermaid@11.17.2", "jsdom@26.1.0", "@viz-js/viz@3.31.0"]
TOOLS = Path(__file__).parents[2] / ".tools" / "diagrams"


def install():
    stamp = TOOLS / "installed"
    if not stamp.exists() or stamp.read_text() != str(PACKAGES):
        command = ["npm", "install", "--prefix", TOOLS, "--ignore-scripts", "--no-audit"]
        subprocess.run([*command, *PACKAGES], check=True, capture_output=True, timeout=240)
        stamp.write_text(str(PACKAGES))
    return shutil.copy(Path(__file__).with_name("draw.mjs"), TOOLS)


def draw(**sources):
    try:
        script = install()
    except (OSError, subprocess.SubprocessError) as error:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"Mermaid and Graphviz could not be installed with npm: {error}")
    done = subprocess.run(
        ["node", script], input=json.dumps(sources), capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def texts(svg):
    """The runs of text in a picture. Markup that got into a name would split its run."""
    runs = re.findall(r">([^<]+)<", re.sub("</?wbr>", "", svg))
    return {" ".join(unescape(run).split()) for run in runs}


# One test, so that parallel workers never install at once.
def test_e7_real_mermaid_and_graphviz_draw_any_name_as_text():
    rng = random.Random(7)
    pieces = [*ODD_NAMES, *"\"'`\\#%&;:<>[]{}()|*_~$-. \t"]
    names = {"".join(rng.choices(pieces, k=3)) for _ in range(30)}
    names = ODD_NAMES + sorted(it for it in names - set(ODD_NAMES) if it.strip())
    odd = chain(names)
    others = [branching(), Plan([]), Plan([ActionSpec("untimed")])]
    # G30: a subgoal's name and a resource's key are users' text too.
    others.append(listed(range(12), name='a"b <i>:', resource='x"; y \\', cap=11))
    drawn = draw(
        mermaid=[it(p) for p in [odd, *others] for it in (render_mermaid, render_mermaid_gantt)],
        dot=[render_dot(p) for p in [odd, *others]],
    )

    flowchart, gantt, digraph = map(texts, [*drawn["mermaid"][:2], drawn["dot"][0]])
    for number, name in enumerate(names, 1):
        shown = " ".join(printable(name).split())
        assert shown in flowchart
        assert f"{number}. {shown}" in gantt
        assert shown in digraph

    for svg in [*drawn["mermaid"][-2:], drawn["dot"][-1]]:
        assert any(it.endswith('fetch (a"b <i>:[0..10])') for it in texts(svg))
    for svg in [drawn["mermaid"][-1], drawn["dot"][-1]]:
        assert any('x"; y \\ 11, optimal, leaves a"b <i>:[11] unmet' in it for it in texts(svg))

    edges = {(i + 1, at + 1) for at, waits in enumerate(others[0].dependencies) for i in waits}
    for pattern, svg in [
        (r"L_s(\d+)_s(\d+)_", drawn["mermaid"][2]),
        (r"s(\d+)&#45;&gt;s(\d+)", drawn["dot"][1]),
    ]:
        assert {(int(a), int(b)) for a, b in re.findall(pattern, svg)} == edges
