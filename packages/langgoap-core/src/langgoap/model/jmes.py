"""JMESPath, taught to look into models and dataclasses, and to say which keys it reads."""

from collections.abc import Callable, Iterator, Mapping, Sized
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
_BUILDERS = frozenset({"multi_select_list", "multi_select_dict", "function_expression"})
_FUNCTIONS = Functions()

# An expression may take this many steps, and some more for each part of the values that it reads.
# That is ample for a long filter, and stops one that grows exponentially within milliseconds.
_FREE_STEPS = 1_000
_STEPS_FOR_A_PART = 64
_CHARS_IN_A_STEP = 16


def compile_path(source: str) -> tuple[tuple[str, ...], Callable[[State], Any]]:
    """The keys that `source` reads, and a function from their values to its own."""
    try:
        tree = jmespath.compile(source).parsed
        return tuple(dict.fromkeys(_keys(tree, at_root=True))), partial(
            _evaluate, tree, _FREE_STEPS + len(source)
        )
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


def _is_record(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(type(value), "model_fields") or is_dataclass(value)


def _parts(value: Any, seen: set[int] | None = None) -> Iterator[int]:
    """The weight of each part of a value. With `seen`, one that occurs twice counts once."""
    left = [value]
    while left:
        part = left.pop()
        if isinstance(part, list | tuple) or _is_record(part):
            if seen is None or id(part) not in seen:
                left += part if isinstance(part, list | tuple) else (*_fields(part).items(),)
            if seen is not None and not isinstance(part, tuple):
                seen.add(id(part))
        yield 1 + len(part) // _CHARS_IN_A_STEP if isinstance(part, str) else 1


class _Interpreter(TreeInterpreter):
    """Its work is bounded by the size of what it reads, as `[@, @]` doubles a value at will."""

    def __init__(self, values: State, allowance: int) -> None:
        super().__init__()
        self._allowance, self._unread = allowance, _parts(values, set())

    def _spend(self, steps: int) -> None:
        self._allowance -= steps
        while self._allowance < 0:
            if (weight := next(self._unread, None)) is None:
                raise OverflowError("it takes far more work than the size of what it reads")
            self._allowance += weight * _STEPS_FOR_A_PART

    def visit(self, node: _Node, *args: Any, **kwargs: Any) -> Any:
        self._spend(1)
        found = super().visit(node, *args, **kwargs)
        if node["type"] in _BUILDERS:
            for weight in _parts(found):
                self._spend(weight)
        return list(found) if type(found) is tuple else found

    def visit_field(self, node: _Node, value: Any) -> Any:
        return _fields(value).get(node["value"])

    def visit_value_projection(self, node: _Node, value: Any) -> Any:
        if not _is_record(base := self.visit(node["children"][0], value)):
            return None
        found = (self.visit(node["children"][1], it) for it in _fields(base).values())
        return [it for it in found if it is not None]

    def visit_function_expression(self, node: _Node, value: Any) -> Any:
        given = [self.visit(it, value) for it in node["children"]]
        given = [dict(_fields(it)) if _is_record(it) else it for it in given]
        if node["value"] == "join" and all(isinstance(it, Sized) for it in given):
            self._spend(len(given[0]) * len(given[1]) // _CHARS_IN_A_STEP)
        return _FUNCTIONS.call_function(node["value"], given)


def _evaluate(tree: _Node, allowance: int, values: State) -> Any:
    if tree["type"] == "field":
        return values[tree["value"]]
    try:
        return _Interpreter(values, allowance).visit(tree, values)
    except JMESPathTypeError as error:  # its own text quotes the value, which may be secret
        wanted = " or ".join(error.expected_types)
        raise TypeError(
            f"{error.function_name}() takes {wanted}, not {error.actual_type}"
        ) from None
