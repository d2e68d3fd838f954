"""What LangGOAP needs of LangGraph's stores beyond their public names."""

from langgraph.store.base import BaseStore


def loop_of(store: BaseStore) -> object:
    """The event loop that an async store is bound to. A sync call from that loop would hang."""
    return getattr(store, "_loop", None)
