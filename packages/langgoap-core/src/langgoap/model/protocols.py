"""Protocols of which an object needs only one method, in its sync or its async form."""

from abc import ABCMeta
from typing import TYPE_CHECKING, Protocol

# The metaclass of protocols has no public name.
if TYPE_CHECKING:
    _ProtocolMeta = ABCMeta
else:
    _ProtocolMeta = type(Protocol)


class AnyMethod(_ProtocolMeta):
    """Makes `isinstance` true for an object with any public method `name`, or `aname`."""

    def __instancecheck__(cls, instance: object) -> bool:
        if Protocol not in cls.__bases__:
            return super().__instancecheck__(instance)
        return not isinstance(instance, type) and _has_one(instance, cls)

    def __subclasscheck__(cls, subclass: type) -> bool:
        is_protocol = Protocol in cls.__bases__
        return (is_protocol and _has_one(subclass, cls)) or super().__subclasscheck__(subclass)


def _has_one(thing: object, protocol: type) -> bool:
    names = [name for name in vars(protocol) if not name.startswith("_")]
    return any(callable(getattr(thing, it, None)) for name in names for it in (name, f"a{name}"))
