"""Ranks the items of a large catalog by how well they match a request."""

import re
from collections.abc import Sequence
from typing import Any

import bm25s
import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS
from numpy.typing import NDArray

from langgoap_tools.requests.menu import Item
from langgoap_tools.requests.wording import stems, words_in

MAX_CLAUSES = 32  # each costs a pass over the catalog
# A request seldom names the lookup that gives a tool its id, but that tool's parameters do.
FEEDBACK_ITEMS = 8
FEEDBACK_WEIGHT = 0.6

_STOPWORDS = frozenset(STOPWORDS_EN_PLUS)
_CLAUSE_END = re.compile(r"[.,;:!?]\s|\n|\b(?:and|then)\b")


class Index:
    """BM25 over stemmed words, with reciprocal rank fusion and pseudo-relevance feedback."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items
        self._bm25 = bm25s.BM25()
        texts = (
            " ".join([it.name, it.name, it.description, *it.conditions, *it.outputs, _takes(it)])
            for it in items
        )
        self._bm25.index([_words(text) or [""] for text in texts], show_progress=False)

    def ranked(self, request: str) -> list[Item]:
        """All the items, best first.

        Each clause is a query too, so that the many matches of a long one don't crowd out the
        only match of a short one.
        """
        whole = self._reciprocal_ranks(request)
        clauses = map(self._reciprocal_ranks, _CLAUSE_END.split(request, MAX_CLAUSES))
        direct = np.max([whole, *clauses], axis=0) + whole / 2
        scores = direct
        for place in np.argsort(-direct, kind="stable")[:FEEDBACK_ITEMS]:
            helpers = self._reciprocal_ranks(_takes(self._items[place], only_required=True))
            scores = np.maximum(scores, FEEDBACK_WEIGHT * direct[place] * helpers)
        return [self._items[place] for place in np.argsort(-scores, kind="stable").tolist()]

    def _reciprocal_ranks(self, query: str) -> NDArray[Any]:
        """1 for the best match, then 2/3, 2/4 and so on; 0 for an item with no word in common."""
        scores = self._bm25.get_scores_from_ids(self._bm25.get_tokens_ids(_words(query)))
        ranks = np.argsort(np.argsort(-scores, kind="stable"))
        return np.where(scores > 0, 2 / (2 + ranks), 0)


def _takes(item: Item, only_required: bool = False) -> str:
    shown = (it for it in item.own_parameters.values() if not (only_required and it.optional))
    return " ".join(f"{it.key} {it.description}" for it in shown)


def _words(text: str) -> list[str]:
    return stems([it for it in words_in(text) if it not in _STOPWORDS])
