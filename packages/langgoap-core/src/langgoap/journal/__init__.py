"""What runs and workers share: budgets, and calls that are made at most once."""

from langgoap.journal.journal import Journal
from langgoap.journal.model import Budget, Claim, JournalError

__all__ = ["Budget", "Claim", "Journal", "JournalError"]
