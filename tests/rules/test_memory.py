"""Compacting a conversation's records changes no decision."""

import random
from itertools import product

import pytest

from langgoap.rules.memory import Memory, Page, dump, load
from langgoap.rules.provenance import Origin
from langgoap.rules.records import RETURNED, Phase, StepRecord

KEYS, ACTIONS, VALUES = ["clean", "paid"], ["check", "pay", "wire"], "123"
SUBJECTS = [
    {name: it for name, it in zip(["order_id", "amount"], values, strict=True) if it}
    for values in product([None, *VALUES], repeat=2)
]
CALLS = {f"{action} {subject}": (action, subject) for action in ACTIONS for subject in SUBJECTS}
SETBACKS = [Phase.FAILED, Phase.DENIED, Phase.UNREADABLE]


def any_record(rng, position):
    action, subject = CALLS[call := rng.choice([*CALLS])]
    phase = rng.choice([Phase.DONE] * 8 + [Phase.OPEN, Phase.UNKNOWN, *SETBACKS])
    record = StepRecord(f"{call}#{position}", action, phase=phase, position=position, call=call)
    record.arguments, record.attempts = subject, rng.randint(1, 3)
    record.ruled_out = "no" if phase in SETBACKS else None
    if phase is not Phase.DENIED:
        record.charges = {"usd": rng.choice([0.1, 0.2])}
    if phase in (Phase.DONE, Phase.UNREADABLE):
        keys = rng.sample(KEYS, rng.randint(0, 2))
        record.outputs = {key: position for key in keys if phase is Phase.DONE}
        record.origin = Origin(record.id, results=keys, cautious=keys[: rng.randint(0, 2)])
        record.origin.warnings = [it for it in record.origin.cautious if rng.random() < 0.3]
        record.origin.narrowed = {it: ["order_id"] for it in keys if rng.random() < 0.3}
    return record


def decisions(memory, since):
    results = [memory.result(key, subject) for key in KEYS for subject in SUBJECTS]
    last = map(memory.last, CALLS)
    return (
        [
            it and (it.subject, it.is_warning, (it.record.outputs or {}).get(it.key))
            for it in results
        ],
        [it and (it.phase, it.phase in RETURNED or (it.id, it.attempts)) for it in last],
        sorted(it.id for it in memory.setbacks(since)),
        [*map(memory.has_happened, ACTIONS)],
        [
            round(sum(it.charges["usd"] for it in memory.spent() if it.action == name), 6)
            for name in ACTIONS
        ],
    )


@pytest.mark.parametrize("seed", range(20))
def test_compacted_pages_lead_to_the_decisions_of_the_whole_past(seed):
    rng, records, pages, since = random.Random(seed), [], [], 0
    for start in range(1, 200, 10):
        since = rng.choice([since, since, start + rng.randrange(10)])
        records += (new := [any_record(rng, it) for it in range(start, start + 10)])
        page = Page(new).compacted(since)
        while pages and rng.random() < 0.5:
            page = Page(page.records, pages.pop()).compacted(since)
        pages.append(Page(load(dump(it)) for it in page.records))
        assert decisions(Memory(*pages), since) == decisions(Memory(Page(records)), since)
