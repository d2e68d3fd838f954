"""Results go to standard output, and all else to standard error. Users' text is never markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.values import State
from langgoap.render import printable
from langgoap.render.labels import clock


class Output:
    """The two streams, as they were before the user's code could print to them."""

    def __init__(self) -> None:
        self.results = Console(file=sys.stdout, markup=False, emoji=False, highlight=False)
        self.notes = Console(file=sys.stderr, markup=False, emoji=False, highlight=False)

    def result(self, text: str, path: Path | None = None) -> None:
        """Exactly `text`, so that a pipe and a file get the same."""
        if path:
            path.write_text(f"{text}\n", encoding="utf-8")
        else:
            print(text, file=self.results.file, flush=True)

    def prose(self, text: str | Text) -> None:
        """A result in sentences, which a terminal wraps between words."""
        self.results.print(text, soft_wrap=not self.results.is_terminal)

    def drawing(self, text: str) -> None:
        """A plan drawn in ASCII, in colour on a terminal."""
        if not self.results.is_terminal:
            self.result(text)
            return
        styled = Text(text)
        styled.highlight_regex(r"\A.*", "bold")
        styled.highlight_regex(r"(?m)(?<=\d\. ).+?(?=  )", "cyan")
        styled.highlight_regex(r"(?m)after [\d, ]+$", "dim")
        styled.highlight_regex("needs approval", "yellow")
        self.results.print(styled, soft_wrap=True)

    def note(self, label: str, text: str, style: str = "") -> None:
        line = Text.assemble((label, style), printable(text))
        self.notes.print(line, soft_wrap=not self.notes.is_terminal)

    def table(self, rows: Sequence[dict[str, str]]) -> None:
        """A table on a terminal; in a pipe, a line for each row, with tabs between the cells."""
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        cells = [[printable(row[name]) for name in columns] for row in rows]
        if not self.results.is_terminal:
            self.result("\n".join(map("\t".join, [columns, *cells])))
            return
        table = Table(box=None, pad_edge=False)
        for name in columns:
            table.add_column(name, overflow="fold", style="cyan" if name == columns[0] else "")
        for row in cells:
            table.add_row(*row)
        self.results.print(table)


def as_json(data: object) -> str:
    return json.dumps(data, indent=2, default=repr)


def action_data(action: ActionSpec, catalog: Catalog) -> dict[str, object]:
    """An action as JSON data. A value that a function computes is `None`."""
    effects = action.effects
    return {
        "name": action.name,
        "description": action.description,
        "preconditions": action.preconditions,
        "effects": dict.fromkeys(action.fact_keys_set) if callable(effects) else effects,
        "inputs": list(action.inputs),
        "outputs": catalog.outputs_of(action),
        "cost": None if callable(action.cost) else action.cost,
        "resources": action.resources,
        "duration": None if action.duration is None else action.duration.total_seconds(),
        "needs_approval": bool(action.require_human_approval),
        "fire_once": action.fire_once,
    }


def action_row(action: ActionSpec, catalog: Catalog) -> dict[str, str]:
    effects = action.effects
    facts = [f"{key}=?" for key in action.fact_keys_set] if callable(effects) else _pairs(effects)
    notes = {
        "needs approval": action.require_human_approval,
        "fire once": action.fire_once,
        "read only": action.read_only,
    }
    return {
        "Action": action.name,
        "Needs": ", ".join([*_pairs(action.preconditions), *action.inputs]),
        "Gives": ", ".join([*facts, *catalog.outputs_of(action)]),
        "Cost": "varies" if callable(action.cost) else f"{action.cost:.12g}",
        "Spends": ", ".join(_pairs(action.resources)),
        "Takes": clock(action.duration) if action.duration else "",
        "Notes": ", ".join(note for note, applies in notes.items() if applies),
    }


def _pairs(values: State) -> Iterable[str]:
    return (f"{key}={value!r}" for key, value in values.items())
