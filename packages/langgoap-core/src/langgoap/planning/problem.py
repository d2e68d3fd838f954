"""From the user's definitions to a compiled task, with as few actions in it as is safe."""

from collections.abc import Callable, Collection
from operator import le

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.values import State
from langgoap.planning.callables import Unwatched
from langgoap.planning.relaxation import Relaxation
from langgoap.planning.relevance import Index, relevant
from langgoap.planning.route import Route
from langgoap.planning.task import Task
from langgoap.scheduling import over_capacity


class Problem:
    """One route from one state.

    Attributes:
        watched: The keys that callables are known to read. When compiling or searching raises
            `Unwatched`, add its keys here and compile again.
    """

    def __init__(
        self, start: State, route: Route, catalog: Catalog, blacklisted: Collection[str] = ()
    ) -> None:
        self.start, self.route, self.catalog = start, route, catalog
        self.blacklisted = frozenset(blacklisted)
        self.watched: set[str] = set()
        self._index = catalog.derived(Index).narrowed(start)

    def usable(self, action: ActionSpec) -> bool:
        return action.name not in self.blacklisted and not (
            action.uses and over_capacity(action, self.route.capacities)
        )

    def compile(self, usable: Callable[[ActionSpec], bool] | None = None) -> Task:
        """The task, over the usable actions that the goal may need."""
        given = (self.start, self.route, self.catalog)
        actions = relevant(*given, self._index, usable or self.usable, self.watched)
        return Task(*given, actions, self._index.changeable, self.watched)

    def compile_watching(self) -> Task:
        """`compile`, for as many rounds as it takes to watch what callables read at first."""
        while True:
            try:
                return self.compile()
            except Unwatched as unwatched:
                self.watched |= unwatched.keys

    def pruned(self, relaxation: Relaxation, *, front: bool = False) -> Task:
        """A task less the ops that can never run, and those that a twin beats."""
        task = relaxation.task
        relaxation.effort.spend(3 * len(task.pre))
        unmet = relaxation.explore(task.start, task.price)[2]
        ops = [op for op, action in enumerate(task.actions) if action and not unmet[op]]
        if not self.route.timed:
            ops = _unbeaten(task, ops, trade_offs=front or bool(self.route.bounds))
        if len(ops) == len(task.effects):
            return task
        relaxation.effort.spend(10 * len(ops))
        names = {action.name for action in task.steps(ops)}
        return self.compile(lambda action: action.name in names)


def _unbeaten(task: Task, ops: list[int], *, trade_offs: bool) -> list[int]:
    """The best of each set of twins; or with `trade_offs`, all that none beats in every way."""
    rows = list(map(task.prices.signed, zip(*task.prices.columns, strict=True)))
    twins: dict[object, list[int]] = {}
    for op in sorted(ops, key=rows.__getitem__):
        shape = (frozenset(task.pre[op]), frozenset(task.sets[op].items()))
        kept = twins.setdefault(op if task.dynamic and task.is_entangled(op) else shape, [])
        # Looking at a few keeps this linear when thousands trade one column against another.
        rivals = (all(map(le, rows[twin], rows[op])) for twin in kept[-8:])
        if not kept or (trade_offs and not any(rivals)):
            kept.append(op)
    return [op for kept in twins.values() for op in kept]
