"""Goal-oriented action planning for LangChain, LangGraph and Deep Agents.

Names load on first use, so that planning pays for neither LangGraph nor OR-Tools.
`__init__.pyi` lists them, for this loader and for type checkers alike.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_HOMES = {
    alias.name: str(statement.module)
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = [name for name, home in _HOMES.items() if home.startswith("langgoap.")]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("langgoap-core")
    if name not in _HOMES:
        raise AttributeError(f"module 'langgoap' has no attribute {name!r}")
    home = _HOMES[name]
    try:
        module = import_module(home)
    except ModuleNotFoundError as error:
        if error.name != home:
            raise
        package = home.replace("_", "-")
        raise ImportError(f"{name} needs the {package} package.", name=home) from None
    value = globals()[name] = getattr(module, name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
