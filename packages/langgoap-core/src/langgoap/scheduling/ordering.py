"""The order that steps must keep, for a parallel run to end as the sequential one does."""

from collections.abc import Collection, Hashable, Sequence

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog


def reads(action: ActionSpec) -> Sequence[str]:
    """The facts and data that an action declares that it reads."""
    return (*action.preconditions, *action.inputs, *action.optional_inputs)


def writes(action: ActionSpec, catalog: Catalog) -> Sequence[str]:
    """The facts and data that an action declares that it writes."""
    return (*action.fact_keys_set, *catalog.outputs_of(action))


def runs_alone(action: ActionSpec) -> bool:
    """A function of the state may read any key, so it conflicts with every other step."""
    return callable(action.effects) or callable(action.cost)


def dependencies(
    steps: Sequence[ActionSpec], catalog: Catalog, *, barriers: Collection[int] = ()
) -> list[tuple[int, ...]]:
    """For each step, the positions of the earlier steps that it waits for.

    Two steps keep their order if one writes a key that the other reads or writes. That holds for
    equal declared values too, because what a call returns overrides them.

    Args:
        steps: A plan, in an order that works.
        catalog: The actions that it was made from.
        barriers: Positions that nothing crosses, as where the next goal of a series begins.
    """
    waits: list[tuple[int, ...]] = []
    writer: dict[Hashable, int] = {}
    readers: dict[str, list[int]] = {}
    loose_ends: set[int] = set()
    last_barrier: tuple[int, ...] = ()
    was_alone = False
    for position, step in enumerate(steps):
        alone = runs_alone(step)
        if alone or was_alone or position in barriers:
            last_barrier = tuple(sorted(loose_ends))
            writer, readers, loose_ends = {}, {}, set()
        was_alone = alone

        found: set[int] = set()
        for key in reads(step):
            if key in writer:
                found.add(writer[key])
            readers.setdefault(key, []).append(position)
        written = writes(step, catalog)
        for key in written:
            # Readers already wait for the last writer.
            if key in readers:
                found.update(readers.pop(key))
            elif key in writer:
                found.add(writer[key])
            writer[key] = position
        if not written:  # Otherwise its keys already keep an action from overlapping itself.
            found.add(writer.get((step.name,), position))
            writer[step.name,] = position
        found.discard(position)

        loose_ends -= found
        loose_ends.add(position)
        waits.append(tuple(sorted(found)) or last_barrier)
    return waits
