"""The `langgoap` command. Only `run` loads LangGraph."""

from langgoap.cli.commands import app


def main() -> None:
    """Run the command that the process's arguments name, and exit."""
    app(prog_name="langgoap")
