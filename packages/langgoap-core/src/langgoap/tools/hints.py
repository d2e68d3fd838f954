"""The type hints of any callable, also where a name in them can't be resolved."""

import re
import sys
import typing
from functools import partial
from inspect import Parameter, isroutine, unwrap
from types import FunctionType, SimpleNamespace
from typing import Any, get_type_hints

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, InjectedToolCallId
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.types import Command

from langgoap.compat.tools import Callee, is_builtin
from langgoap.model.errors import DefinitionError

MARKS = (ToolRuntime, InjectedToolCallId, InjectedStore, InjectedState, InjectedToolArg)
"""The classes that mark an argument as injected, each before its base class."""

_KNOWN = vars(typing) | {it.__name__: it for it in (*MARKS, RunnableConfig, Command)}
_INJECTED = re.compile("|".join(it.__name__ for it in MARKS))


def code_of(function: Any) -> Any:
    """The function or class that a partial or a callable object stands for."""
    while isinstance(function, partial):
        function = function.func
    if isinstance(function, FunctionType):
        return function
    is_object = not (isroutine(function) or isinstance(function, type))
    return type(function).__call__ if is_object and not hasattr(function, "__name__") else function


def hints_of(callee: Callee) -> dict[str, Any]:
    """Each parameter's hint and the `"return"` hint, with `Any` for what is not known.

    Each is resolved alone, so one name that is imported only for type checkers hides no other.
    """
    whole = callee.signature
    found = {name: it.annotation for name, it in whole.parameters.items()}
    code = unwrap(code_of(unwrap(callee.function)))
    found["return"] = code if isinstance(code, type) else whole.return_annotation
    return {name: _resolved(hint, code) for name, hint in found.items()}


def _resolved(hint: Any, code: Any) -> Any:
    if hint is Parameter.empty:
        return Any
    if type(hint) is type or is_builtin(hint):  # most hints, and there is nothing to look up
        return hint
    module = sys.modules.get(getattr(code, "__module__", None) or "builtins")
    names = getattr(code, "__globals__", None) or getattr(module, "__dict__", {})
    holder = SimpleNamespace(__annotations__={"it": hint})
    guesses: dict[str, Any] = {}
    while True:
        try:
            return get_type_hints(holder, names, guesses, include_extras=True)["it"]
        except (NameError, AttributeError, TypeError, SyntaxError) as error:
            if isinstance(error, NameError) and error.name and error.name not in guesses:
                guesses[error.name] = _KNOWN.get(error.name, Any)
            elif _INJECTED.search(str(hint)):  # as a plain input, a request could supply it
                raise DefinitionError(
                    f"The hint {hint!r} marks an injected argument, but can't be resolved. "
                    "Import its names outside `if TYPE_CHECKING:`."
                ) from error
            else:
                return Any
