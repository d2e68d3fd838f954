"""Fixtures for the whole suite."""

import asyncio
import os

import pytest

from tests.servers import Postgres, Redis, Unavailable

# Set here, before LangSmith caches them, and inherited by the processes that tests start.
for prefix in ("LANGSMITH", "LANGCHAIN"):
    os.environ[f"{prefix}_TRACING"] = os.environ[f"{prefix}_TRACING_V2"] = "false"


@pytest.fixture(params=["invoke", "ainvoke"])
def run(request):
    """`run(runnable, *args, **kwargs)` calls `invoke` or `ainvoke`, from a sync test."""

    def call(runnable, *args, **kwargs):
        result = getattr(runnable, request.param)(*args, **kwargs)
        return asyncio.run(result) if request.param == "ainvoke" else result

    return call


def _serve(server):
    try:
        try:
            server.start()
        except (Unavailable, OSError) as error:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"No {type(server).__name__} server: {error}")
        yield server
    finally:
        server.remove()


@pytest.fixture(scope="session")
def _postgres():
    yield from _serve(Postgres())


@pytest.fixture(scope="session")
def _redis():
    yield from _serve(Redis())


@pytest.fixture(scope="session")
def postgres_url(_postgres):
    """The URL of this test process's own Postgres."""
    return _postgres.url


@pytest.fixture(scope="session")
def redis_url(_redis):
    """The URL of this test process's own Redis, with the Search and JSON modules."""
    return _redis.url


@pytest.fixture
def postgres_server(_postgres):
    """The server behind `postgres_url`, for a test to `stop()`. It is running again afterwards."""
    yield _postgres
    _postgres.start()


@pytest.fixture
def redis_server(_redis):
    """The server behind `redis_url`, for a test to `stop()`. It is running again afterwards."""
    yield _redis
    _redis.start()


@pytest.fixture
def calls():
    """A list of the calls made, which also builds the actions that make them."""
    from tests.runtime.kit import Calls

    return Calls()
