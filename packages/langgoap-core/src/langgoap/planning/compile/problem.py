"""From the user's definitions to a compiled task, with as few actions in it as is safe."""

from collections.abc import Callable, Collection

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.values import State
from langgoap.planning.compile.callables import Unwatched
from langgoap.planning.compile.dominance import undominated
from langgoap.planning.compile.relevance import Index, relevant
from langgoap.planning.compile.task import Task
from langgoap.planning.route import Route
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

    def pruned(self, task: Task, reachable: list[int], *, front: bool = False) -> Task:
        """A task of the `reachable` ops, less those that another dominates."""
        ops = reachable
        if not self.route.timed:
            ops = undominated(task, ops, trade_offs=front or bool(self.route.bounds))
        if len(ops) == len(task.effects):
            return task
        names = {action.name for action in task.steps(ops)}
        return self.compile(lambda action: action.name in names)
