"""Results go to standard output, and all else to standard error. Users' text is never markup."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from langgoap.render import printable

if TYPE_CHECKING:  # Rich is a tenth of a small plan's time, so plain text does without it
    from rich.console import Console
    from rich.text import Text


class Output:
    """The two streams, as they were before the user's code could print to them.

    Attributes:
        mask: Takes the known secrets out of a text. Each note goes through it.
    """

    def __init__(self) -> None:
        self.mask: Callable[[str], str] = str
        if isinstance(sys.stdout, TextIOWrapper):  # what the locale lacks is spelled out
            sys.stdout.reconfigure(errors="backslashreplace")
        self._out, self._err = sys.stdout, sys.stderr

    @cached_property
    def results(self) -> Console:
        return _console(self._out)

    @cached_property
    def notes(self) -> Console:
        return _console(self._err)

    def result(self, text: str, path: Path | None = None) -> None:
        """Exactly `text`, so that a pipe and a file get the same."""
        if path:
            path.write_text(f"{text}\n", encoding="utf-8")
        else:
            print(text, file=self._out, flush=True)

    def prose(self, text: str | Text) -> None:
        """A result in sentences, which a terminal wraps between words."""
        self.results.print(text, soft_wrap=not self.results.is_terminal)

    def drawing(self, text: str) -> None:
        """A plan drawn in ASCII, in colour on a terminal."""
        if not self.results.is_terminal:
            self.result(text)
            return
        from rich.text import Text

        styled = Text(text)
        styled.highlight_regex(r"\A.*", "bold")
        styled.highlight_regex(r"(?m)(?<=\d\. ).+?(?=  )", "cyan")
        styled.highlight_regex(r"(?m)after [\d, ]+$", "dim")
        styled.highlight_regex("needs approval", "yellow")
        self.results.print(styled, soft_wrap=True)

    def note(self, label: str, text: str, style: str = "") -> None:
        from rich.text import Text

        line = Text.assemble((label, style), printable(self.mask(text)))
        self.notes.print(line, soft_wrap=not self.notes.is_terminal)

    def table(self, rows: Sequence[dict[str, str]]) -> None:
        """A table on a terminal; in a pipe, a line for each row, with tabs between the cells."""
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        cells = [[printable(row[name]) for name in columns] for row in rows]
        if not self.results.is_terminal:
            self.result("\n".join(map("\t".join, [columns, *cells])))
            return
        from rich.table import Table

        table = Table(box=None, pad_edge=False)
        for name in columns:
            table.add_column(name, overflow="fold", style="cyan" if name == columns[0] else "")
        for row in cells:
            table.add_row(*row)
        self.results.print(table)


def _console(stream: TextIO) -> Console:
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)


def as_json(data: object) -> str:
    return json.dumps(data, indent=2, default=repr)
