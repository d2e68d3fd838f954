from contextlib import ExitStack

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from tests.safety.savers import CLASSES, address, connect

SERIALIZERS = {
    "memory": JsonPlusSerializer,
    "strict": lambda: JsonPlusSerializer(allowed_msgpack_modules=None),
    "encrypted": lambda: EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 32),
}


@pytest.fixture(params=[*SERIALIZERS, *CLASSES, *(f"{kind}-async" for kind in CLASSES)])
def any_saver(request):
    """A saver, and `call(graph, method, *args)`, which uses the form that the saver takes."""
    kind, _, is_async = request.param.partition("-")
    if kind in SERIALIZERS:
        saver = InMemorySaver(serde=SERIALIZERS[kind]())
        yield saver, lambda graph, method, *args: getattr(graph, method)(*args)
        return
    with ExitStack() as stack:
        yield stack.enter_context(connect(kind, address(kind, request), bool(is_async)))
