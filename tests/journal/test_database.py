import pickle
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing

import pytest
from sqlalchemy import create_engine, text

from langgoap import Budget, DefinitionError, GoapError, Journal

BUDGET = Budget("usd", max=5)
PASSWORD = "hunter2"


def test_a_newer_format_is_refused_by_name(url):
    Journal(url).left(BUDGET, {})
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        assert connection.scalar(text("SELECT format FROM langgoap_journal")) == 2
        connection.execute(text("UPDATE langgoap_journal SET format = 3"))
    engine.dispose()
    with pytest.raises(GoapError, match=r"has format 3, .* up to format 2"):
        Journal(url).left(BUDGET, {})


@pytest.mark.parametrize(
    "form", ["postgres://postgres:{}@{}", "postgresql://postgres@{1}&password={0}"]
)
def test_an_outage_is_an_error_without_the_password_and_then_passes(
    postgres_server, empty_postgres, form
):
    journal = Journal(form.format(PASSWORD, empty_postgres.partition("@")[2]))
    journal.reserve("a", {"usd": 1}, [BUDGET], {})
    postgres_server.stop()
    with pytest.raises(GoapError, match=r"The journal at postgresql://.* can't be used") as caught:
        journal.reserve("b", {"usd": 1}, [BUDGET], {})
    assert PASSWORD not in repr(journal) + "".join(traceback.format_exception(caught.value))
    postgres_server.start()
    assert journal.left(BUDGET, {}) == 4


@pytest.mark.parametrize(
    "form",
    [
        "runs.db",
        "sqlite://",
        "sqlite://runs.db",
        "sqlite:///:memory:",
        "mysql://me:{}@127.0.0.1/db",
        "postgresql://me:{}/db",
        "postgresql://me:x@{}@127.0.0.1/db",
        "host=127.0.0.1 password={}",
    ],
)
def test_a_wrong_url_is_refused_and_not_quoted(form):
    with pytest.raises(DefinitionError, match="Journal: ") as caught:
        Journal(form.format(PASSWORD))
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Not a database. " * 20)
    for path in (notes, tmp_path / "missing" / "runs.db"):
        with pytest.raises(GoapError, match=path.name):
            Journal(f"sqlite:///{path}").left(BUDGET, {})
    assert notes.read_text() == "Not a database. " * 20


def test_it_keeps_its_file_through_a_pickle_and_a_change_of_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "my runs 100%").mkdir()
    monkeypatch.chdir(folder)
    journal = Journal("sqlite:///runs.db")
    monkeypatch.chdir(tmp_path)
    pickle.loads(pickle.dumps(journal)).reserve("a", {"usd": 1}, [BUDGET], {})
    assert journal.left(BUDGET, {}) == 4
    journal.claim("refund ann@example.com", "a")
    with closing(sqlite3.connect(folder / "runs.db")) as connection:
        assert "ann@" not in "".join(connection.iterdump())


def test_sqlalchemy_loads_only_when_a_journal_is_made():
    program = "import sys; from langgoap import Budget, Journal; print('sqlalchemy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
