"""JMESPath, taught to look into models and dataclasses, and to say which keys it reads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.values import State

_Node = Any  # of the syntax tree: a dict with "type", "children" and "value"

# In these, only the first child is applied to the current value. The others get its result.
_CHAINS = frozenset(
    {
        *("subexpression", "index_expression", "pipe"),
        *("projection", "filter_projection", "value_projection"),
    }
)


def compile_path(source: str) -> tuple[tuple[str, ...], Callable[[State], Any]]:
    """The keys that `source` reads, and a function from their values to its own."""
    try:
        tree = jmespath.compile(source).parsed
        return tuple(dict.fromkeys(_keys(tree, at_root=True))), partial(_evaluate, tree)
    except JMESPathError as error:
        raise DefinitionError(" ".join(str(error).rstrip("^ \n").split())) from None
    except RecursionError:
        raise DefinitionError("it is nested too deeply.") from None


def _keys(node: _Node, *, at_root: bool) -> Iterator[str]:
    kind, children = node["type"], node["children"]
    if kind == "function_expression":
        _check_call(node["value"], len(children))
    if at_root and kind == "field":
        yield node["value"]
    if at_root and kind in ("current", "identity"):
        raise DefinitionError("it reads the whole state. Start it with the name of a key.")
    for place, child in enumerate(() if kind == "slice" else children):
        stays = kind != "expref" and not (place and kind in _CHAINS)
        yield from _keys(child, at_root=at_root and stays)


def _check_call(name: str, given: int) -> None:
    known: Mapping[str, Any] = Functions.FUNCTION_TABLE
    if name not in known:
        raise DefinitionError(f"there is no function {name}().{did_you_mean(name, known)}")
    takes = known[name]["signature"]
    if given < len(takes) or (given > len(takes) and not takes[-1].get("variadic")):
        raise DefinitionError(f"{name}() takes {len(takes)} arguments, not {given}.")


def _fields(value: Any) -> Mapping[str, Any]:
    """Only declared fields: an expression can't reach a method or a private attribute."""
    if isinstance(value, Mapping):
        return value
    if hasattr(type(value), "model_fields"):
        return dict(value)
    names = value.__dataclass_fields__ if is_dataclass(value) else getattr(value, "_fields", ())
    return {name: getattr(value, name) for name in names}


class _Interpreter(TreeInterpreter):
    def visit_field(self, node: _Node, value: Any) -> Any:
        return _fields(value).get(node["value"])

    def visit(self, node: _Node, *args: Any, **kwargs: Any) -> Any:
        found = super().visit(node, *args, **kwargs)
        return list(found) if type(found) is tuple else found


def _evaluate(tree: _Node, values: State) -> Any:
    if tree["type"] == "field":
        return values[tree["value"]]
    try:
        return _Interpreter().visit(tree, values)
    except JMESPathTypeError as error:  # its own text quotes the value, which may be secret
        wanted = " or ".join(error.expected_types)
        raise TypeError(
            f"{error.function_name}() takes {wanted}, not {error.actual_type}"
        ) from None
