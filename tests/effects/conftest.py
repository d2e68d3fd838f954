from tests.journal.conftest import empty_postgres, journal, url

__all__ = ["empty_postgres", "journal", "url"]
