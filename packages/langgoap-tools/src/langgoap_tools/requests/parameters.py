"""An input as a model is asked for it, in the part of JSON Schema that every provider takes."""

from typing import Any

from langgoap.model.display import as_json
from langgoap.model.values import EMPTY, State
from langgoap.tools.schemas import DEFINED

_SCALARS = ("string", "number", "integer", "boolean")
_FORMATS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ss", "time": "hh:mm"}
MAX_CHOICES = 50  # a longer enum is still checked, and a wrong value gets the whole list
MAX_DEPTH = 3  # of the nested fields that are spelled out; a type may contain itself


class Parameter:
    """One value that a request may give.

    Attributes:
        type: `"string"`, `"number"`, `"integer"` or `"boolean"`; `None` for any other type,
            which the model writes as JSON text.
        choices: The texts that it can be, if they are few.
        format: JSON Schema's name for a kind of text, such as `"date"`.
    """

    def __init__(
        self, key: str, schema: State | None, definitions: State = EMPTY, optional: bool = False
    ) -> None:
        self.key, self.optional, self._definitions = key, optional, definitions
        self._schema = self._resolved(schema or EMPTY)
        kind, enum = self._schema.get("type"), self._schema.get("enum", ())
        self.type: str | None = kind if kind in _SCALARS else None
        self.is_scalar = kind not in ("object", "array")
        fits = len(enum) <= MAX_CHOICES and all(isinstance(it, str) for it in enum)
        self.choices: list[str] = list(enum) if fits else []
        self.format: str | None = self._schema.get("format")
        self.description = str(self._schema.get("description", ""))

    def schema(self, with_choices: bool) -> dict[str, Any]:
        """What the answer's form allows. Null is how a model says that there is no value."""
        if self.choices and with_choices:
            options: list[dict[str, Any]] = [{"type": "string", "enum": self.choices}]
        elif self.type or not self.is_scalar:
            options = [{"type": self.type or "string"}]
        else:
            options = [{"type": kind} for kind in ("string", "number", "boolean")]
        return {"anyOf": [*options, {"type": "null"}]}

    @property
    def signature(self) -> str:
        """Its type for the prompt, such as `integer` or `JSON text of [{city: string}]`."""
        text = self._shape(self._schema, MAX_DEPTH)
        return text if self.is_scalar else f"JSON text of {text}"

    def _shape(self, given: object, depth: int) -> str:
        schema = self._resolved(given) if isinstance(given, dict) else EMPTY
        kind = schema.get("type", "any")
        if 0 < len(schema.get("enum", ())) <= MAX_CHOICES:
            return " | ".join(map(as_json, schema["enum"]))
        if depth and kind == "array":
            return f"[{self._shape(schema.get('items'), depth - 1)}]"
        if depth and "properties" in schema:
            fields = schema["properties"].items()
            return f"{{{', '.join(f'{key}: {self._shape(it, depth - 1)}' for key, it in fields)}}}"
        return _FORMATS.get(schema.get("format", ""), str(kind))

    def _resolved(self, schema: State) -> dict[str, Any]:
        """`schema` without the wrapping of an optional type and of a reference."""
        found = dict(schema)
        options = [it for it in found.get("anyOf", ()) if it != {"type": "null"}]
        if len(options) == 1:
            found = {**options[0], **found}
        if "$ref" in found:
            found = {**self._definitions.get(found["$ref"].removeprefix(DEFINED), EMPTY), **found}
        if isinstance(found.get("type"), list):
            kinds = [it for it in found.pop("type") if it != "null"]
            found |= {"type": kinds[0]} if len(kinds) == 1 else {}
        return found | {"enum": [found["const"]]} if "const" in found else found
