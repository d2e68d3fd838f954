from uuid import uuid4

import psycopg
import pytest

from langgoap import Journal


@pytest.fixture
def empty_postgres(postgres_url):
    """The URL of a schema with no tables."""
    schema = f"s{uuid4().hex}"
    with psycopg.connect(postgres_url) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{postgres_url}?options=-csearch_path%3D{schema}"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/runs.db"
    return request.getfixturevalue("empty_postgres")


@pytest.fixture
def journal(url):
    return Journal(url)
