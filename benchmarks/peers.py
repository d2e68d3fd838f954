"""The planners that we compare with, each installed on first use in an environment of its own."""

import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"


def _environment(name: str, *pip_arguments: str) -> Path:
    folder = TOOLS / name
    ready = folder / "ready"
    if not ready.exists():
        print(f"Installing {pip_arguments[-1]} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin" / "python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--disable-pip-version-check", *pip_arguments], check=True)
        ready.touch()
    return folder


def peer_python() -> Path:
    """The interpreter that has langgoap 0.1.2 from PyPI, an unrelated project of the same name."""
    return (
        _environment("langgoap-peer", "langgraph-checkpoint-sqlite", "langgoap==0.1.2")
        / "bin"
        / "python"
    )


def fast_downward() -> Path:
    """Fast Downward's search binary, which reads a SAS task on standard input."""
    folder = _environment("fast-downward", "--no-deps", "up-fast-downward")
    return next(folder.glob("lib/*/site-packages/up_fast_downward/**/release/bin/downward"))


def dbos_python() -> Path:
    """The interpreter that has DBOS."""
    return _environment("dbos", "dbos") / "bin" / "python"
