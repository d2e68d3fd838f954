"""From an argument to the value that it names: a variable in the user's code, or JSON."""

import json
import sys
import sysconfig
import traceback
from collections import Counter
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from os.path import relpath
from pathlib import Path
from types import ModuleType
from typing import Any

import langgoap
from langgoap.model.errors import DefinitionError, GoapError, did_you_mean

_LIBRARIES = ("<", *langgoap.__path__, *map(sysconfig.get_path, ("stdlib", "purelib")))
_USUAL_DEPTH = 20  # only deeper JSON is held to the limits, whose module loads Pydantic
_JSON_HINTS: dict[type, str] = {
    UnicodeDecodeError: " Save it as UTF-8.",
    json.JSONDecodeError: " JSON has no comments, code fences, trailing commas or single quotes,"
    " and writes true, false and null in lower case.",
}


def split(reference: str) -> tuple[str, str]:
    """The module or file, and the variable."""
    if not _is_reference(reference):
        raise DefinitionError(f"{reference!r} must be module:variable, or path/file.py:variable.")
    source, _, name = reference.rpartition(":")
    return source, name


def load(reference: str) -> Any:
    """The variable that `module:variable` or `path/file.py:variable` names."""
    source, name = split(reference)
    value: Any = load_module(source)
    owner = _short(getattr(value, "__file__", None) or source)
    for part in name.split("."):
        if not hasattr(value, part):
            alike = [it for it in dir(value) if it.lower() == part.lower()]
            hint = did_you_mean(alike[0] if alike else part, dir(value))
            raise DefinitionError(f"{owner} has no variable {part!r}.{hint}")
        value, owner = getattr(value, part), part
    return value


def load_data(argument: str) -> Any:
    """A reference's variable, or JSON: the argument itself, or the file that it names."""
    if argument.lstrip().startswith(("{", "[")):
        return _parse("The JSON argument", argument)
    if _is_reference(argument):
        return load(argument)
    if argument.endswith(".py"):
        raise DefinitionError(f"Name a variable of {argument}, as in {argument}:NAME.")
    try:
        content = Path(argument).read_bytes()
    except OSError as error:
        raise DefinitionError(
            f"Can't read {argument}: {error.strerror}. Give a JSON file, or module:variable."
        ) from None
    return _parse(argument, content)


def load_module(source: str) -> ModuleType:
    """A module by its name, looked for in the current folder first, or by its path."""
    path = Path(source).expanduser().resolve() if source.endswith(".py") else None
    if path and not path.is_file():
        raise DefinitionError(f"There is no file {source}.")
    _search(Path.cwd())
    try:
        return _import_file(path) if path else import_module(source)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of user code
        if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
            hint = did_you_mean(source, (it.stem for it in Path.cwd().glob("*.py")))
            raise DefinitionError(
                f"There is no module {source!r} in this folder or this environment.{hint}"
            ) from None
        raise DefinitionError(f"Can't load {source}: {describe(error)}") from None


def describe(error: BaseException) -> str:
    """An exception in short, with the line of the user's code that it came from."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [(it.filename, it.lineno) for it in frames if not it.filename.startswith(_LIBRARIES)]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        text, places = error.msg, [(error.filename, error.lineno)]
    if not isinstance(error, GoapError):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return f"{text} ({_short(places[-1][0])}, line {places[-1][1]})" if places else text


def _is_reference(argument: str) -> bool:
    source, _, name = argument.rpartition(":")
    return bool(source) and all(part.isidentifier() for part in name.split("."))


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _import_file(path: Path) -> ModuleType:
    """Under its usual name where that is free, so that its neighbours import the same module."""
    root = next(it for it in path.parents if not (it / "__init__.py").is_file())
    _search(root)
    parts = path.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    usual = None if "." in path.stem else find_spec(name)
    if usual and usual.origin and Path(usual.origin).resolve() == path:
        return import_module(name)
    name = str(path)
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _parse(origin: str, content: str | bytes) -> Any:
    if not content.strip():
        raise DefinitionError(f"{origin} is empty. An empty JSON object is {{}}.")

    def integer(digits: str) -> int:
        try:
            return int(digits)
        except ValueError:
            limit = sys.get_int_max_str_digits()
            raise DefinitionError(f"{origin} holds an integer of over {limit:,} digits.") from None

    try:
        data = json.loads(content, object_pairs_hook=_without_twins, parse_int=integer)
        json.dumps(data, ensure_ascii=False).encode()  # raises on a lone surrogate
    except DefinitionError:
        raise
    except UnicodeEncodeError:
        raise DefinitionError(f"{origin} holds a lone surrogate, which is not Unicode.") from None
    except RecursionError:
        from langgoap.model.limits import MAX_DEPTH

        raise DefinitionError(f"{origin} is nested more than {MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        hint = _JSON_HINTS.get(type(error), "")
        raise DefinitionError(f"{origin} is not valid JSON: {error}.{hint}") from None
    if not _is_shallow(data, _USUAL_DEPTH):
        from langgoap.model.bounds import check_value

        check_value(origin, data)
    return data


def _is_shallow(data: object, levels: int) -> bool:
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return levels > 0 and all(_is_shallow(it, levels - 1) for it in parts)


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return found


def _short(path: str) -> str:
    return relpath(path) if Path(path).is_relative_to(Path.cwd()) else path
