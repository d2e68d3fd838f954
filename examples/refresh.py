"""Runs notebooks and saves their outputs: `uv run python -m examples.refresh [NAME ...]`."""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*/*.ipynb"))}
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    # Saved outputs are the ones that a reader gets with no key.
    env = {key: it for key, it in os.environ.items() if not key.startswith(("OPENAI_", "TAVILY_"))}
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(
        cwd=path.parent, env=env | {"LANGSMITH_TRACING": "false"}, transport_encryption="auto"
    )
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = {}
        for output in cell.get("outputs", ()):
            if output.output_type == "stream":
                output.text = output.text.replace("\r\n", "\n")
    nbformat.write(notebook, path)


if __name__ == "__main__":
    names = [Path(it).stem for it in sys.argv[1:]] or NOTEBOOKS
    if unknown := [name for name in names if name not in NOTEBOOKS]:
        sys.exit(f"No notebook named {', '.join(unknown)}. Choose from: {', '.join(NOTEBOOKS)}")
    for name in names:
        print(name, flush=True)
        refresh(NOTEBOOKS[name])
