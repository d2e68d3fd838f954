"""Dominated actions: those with the needs and the effects of another that is no worse."""

from operator import le

from langgoap.planning.compile.task import Task

_RIVALS = 8
"""Comparing with only so many keeps this linear when thousands trade one column for another."""


def undominated(task: Task, ops: list[int], *, trade_offs: bool) -> list[int]:
    """The best of each set of like ops; or with `trade_offs`, all that none beats in every way."""
    rows = list(map(task.costs.signed, zip(*task.costs.columns, strict=True)))
    alike: dict[object, list[int]] = {}
    for op in sorted(ops, key=rows.__getitem__):
        shape = (frozenset(task.pre[op]), frozenset(task.sets[op].items()))
        kept = alike.setdefault(op if task.dynamic and task.is_entangled(op) else shape, [])
        rivals = (all(map(le, rows[rival], rows[op])) for rival in kept[-_RIVALS:])
        if not kept or (trade_offs and not any(rivals)):
            kept.append(op)
    return [op for kept in alike.values() for op in kept]
