"""Whether the prompt for 1,000 tools shows each tool that a NESTFUL request needs.

NESTFUL is by Basu and others, 2024 (IBM/NESTFUL, Apache-2.0).
"""

import gzip
import json
import re
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from random import Random
from statistics import median

from langgoap import ActionSpec, GoalInterpreter, InterpretationError
from langgoap_tools.testing import ScriptedGoalModel

SIZE = 1_000

# The bystanders share the everyday verbs and nouns of real APIs, so that they compete for places.
VERBS = """
get search list create update delete send check calculate analyze book cancel
"""
NOUNS = """
account address alert album appointment article budget calendar campaign city comment company
contact contract country coupon course customer delivery device discount document email employee
event expense file flight game group hotel image insurance invoice job language lead lesson loan
location map meeting message movie note order page parcel payment photo playlist policy price
product project property rating receipt recipe report reservation review room route salary
schedule shipment song stock store subscription supplier survey task tax team ticket time trip
user vehicle video
"""
FIELDS = """
id name date status location amount category query limit language type
"""


def nestful(folder: Path) -> dict[str, dict]:
    return {
        path.name.split(".")[0]: json.loads(gzip.decompress(path.read_bytes()))
        for path in sorted(folder.glob("*.json.gz"))
    }


def bystanders(count: int, rng: Random) -> list[dict]:
    def tool(verb: str, noun: str) -> dict:
        other, fields = rng.choice(NOUNS.split()), rng.sample(FIELDS.split(), 3)
        about = {it: {"type": "string", "description": f"The {it} of the {noun}"} for it in fields}
        return {
            "name": f"{verb}_{noun}_record",
            "description": f"{verb.title()} the details of a {noun} for a given {other}.",
            "parameters": {"type": "object", "properties": about, "required": fields[:2]},
        }

    return [tool(*pair) for pair in rng.sample(list(product(VERBS.split(), NOUNS.split())), count)]


def catalog(sets: dict[str, dict]) -> list[ActionSpec]:
    rng = Random(0)
    tools = list({tool["name"]: tool for it in sets.values() for tool in it["tools"]}.values())
    tools += bystanders(SIZE - len(tools), rng)
    rng.shuffle(tools)

    def action(tool: dict) -> ActionSpec:
        fields, required = (tool["parameters"].get(key, ()) for key in ("properties", "required"))
        return ActionSpec(
            tool["name"],
            description=tool["description"],
            inputs={key: fields[key] for key in fields if key in required},
            optional_inputs={key: fields[key] for key in fields if key not in required},
        )

    return [action(tool) for tool in tools]


def report(folder: Path) -> None:
    sets = nestful(folder)
    tasks = [(name, task) for name, it in sets.items() for task in it["tasks"]]
    llm = ScriptedGoalModel(*["Only the prompt is measured."] * len(tasks))
    interpreter = GoalInterpreter(llm, catalog(sets))
    found = {name: [] for name in (*sets, "all")}
    for name, task in tasks:
        began = time.process_time()
        with suppress(InterpretationError):
            interpreter.interpret(task["request"])
        taken = (time.process_time() - began) * 1000
        text = "".join(it.text for it in llm.prompts[-1])
        shown = set(re.findall(r"^- (.+?)\(", text, re.MULTILINE))
        has_all = shown >= {it["tool"] for it in task["calls"]}
        for key in (name, "all"):
            found[key].append((has_all, len(shown), len(text), taken))
    print("| Set | Shows every tool needed | Tools shown | Longest prompt | Time |")
    print("|---|---|---|---|---|")
    for name, rows in found.items():
        hits, shown, sizes, times = zip(*rows, strict=True)
        share = f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.0%})"
        print(
            f"| {name} | {share} | {median(shown):.0f} | {max(sizes):,} | {median(times):.0f} ms |"
        )
