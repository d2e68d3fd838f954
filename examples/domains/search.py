"""Two places to search: the web, which is Tavily if `TAVILY_API_KEY` is set, and a local archive.

The sample pages were written for these examples, and answer only `QUESTION`.
"""

import os
import re

import httpx

QUESTION = "When should a small team choose SQLite over PostgreSQL?"
KEY = os.environ.get("TAVILY_API_KEY")
URL = os.environ.get("TAVILY_BASE_URL", "https://api.tavily.com")
ABOUT = "Search: Tavily" if KEY else "Search: sample pages (set TAVILY_API_KEY for the web)"

SAMPLE_WEB = {
    "https://example.com/writes": "SQLite allows one writer at a time, so busy writes queue up.",
    "https://example.com/setup": "SQLite is a library and one file, with no server to set up.",
    "https://example.com/replication": "PostgreSQL has replication built in, for read replicas.",
}
ARCHIVE = {
    "archive:backups": "One SQLite command, VACUUM INTO, writes a backup of a live database.",
    "archive:hosts": "PostgreSQL is the safer choice once several hosts share the data.",
}


def best_match(query: str, pages: dict[str, str]) -> list[dict]:
    """The page that shares the most words with `query`, as a list of results."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))

    url = max(pages, key=lambda url: len(words(query) & words(f"{url} {pages[url]}")))
    return [{"url": url, "content": pages[url]}]


class Web:
    """A search client that counts its searches. Its key can be made to stop working."""

    def __init__(self) -> None:
        self.reset()

    def reset(self, revoke_after: int | None = None) -> None:
        """Count from zero, with a key that is good for `revoke_after` searches, or for ever."""
        self.searches, self.revoke_after = 0, revoke_after

    def search(self, query: str) -> list[dict]:
        revoked = self.searches == self.revoke_after
        if KEY:
            reply = httpx.post(
                f"{URL}/search",
                headers={"Authorization": f"Bearer {'tvly-revoked' if revoked else KEY}"},
                json={"query": query, "max_results": 2},
                timeout=30,
            )
            if reply.is_error:
                raise ConnectionError(f"{reply.status_code} {reply.reason_phrase}")
            results = reply.json()["results"]
        elif revoked:
            raise ConnectionError("401 Unauthorized")
        else:
            results = best_match(query, SAMPLE_WEB)
        self.searches += 1
        return results


web = Web()
