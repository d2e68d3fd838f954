"""Whether a call may be made, and if not, the cheapest way to make it possible."""

from collections.abc import Sequence
from typing import Any

from langgoap.model import checks
from langgoap.model.action import COST, MAKESPAN, ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.display import as_json
from langgoap.model.errors import DefinitionError, PlanningLimitError
from langgoap.model.goal import GoalSpec
from langgoap.model.values import State, unmet
from langgoap.planning import explain, plan
from langgoap.scheduling.ordering import writes
from langgoap_tools.middleware.book import Book, subject_of

_ELSEWHERE = "GoapMiddleware can't keep that promise in an agent's own loop; use create_goap_tool."


class Refusal(Exception):
    """Why a call is not made, in words for the model."""


class Rules:
    """The actions, the host's state and its caps."""

    def __init__(self, catalog: Catalog, start: State, caps: Sequence[ConstraintSpec]) -> None:
        self.catalog, self.start = catalog, start
        self.caps = checks.instances("constraints", caps, ConstraintSpec)
        catalog.check_measures(self.caps)
        for cap in self.caps:
            if not cap.hard or cap.min is not None or cap.key == MAKESPAN:
                raise DefinitionError(
                    f"Constraint {cap.name or cap.key!r} is not a hard `max` on a sum. {_ELSEWHERE}"
                )
        for action in catalog:
            for what, is_set in (
                ("is FIRE_ONCE", action.fire_once),
                ("retries in place", action.qos and action.qos.max_attempts > 1),
                ("has a timeout", action.timeout is not None),
                ("asks with a form", not isinstance(action.require_human_approval, bool)),
            ):
                if is_set:
                    raise DefinitionError(f"Action {action.name!r} {what}. {_ELSEWHERE}")

    def state_for(self, book: Book, arguments: State) -> dict[str, Any]:
        """The state as a callable cost, effect or validator sees it. No argument sets a fact."""
        data = {key: it for key, it in arguments.items() if key not in self.catalog.fact_keys}
        return book.world(self.start) | data

    def is_capped(self, action: ActionSpec, cost: float) -> bool:
        return any(cap.amount(action, cost) for cap in self.caps)

    def admit(self, book: Book, action: ActionSpec, arguments: State) -> dict[str, Any]:
        """The book's entry for a call that may be made beside those already admitted.

        Raises:
            Refusal: If it may not.
        """
        about = subject_of(action, arguments, self.catalog)
        others = book.about_others(about)
        world = {key: it for key, it in book.world(self.start).items() if key not in others}
        if action.name in book.used_up:
            raise Refusal("It has been called already, and may not run again.")
        if action.name in book.denied:
            raise Refusal("A person has denied it. Don't call it again unless the user asks.")
        for call in book.admitted.values():
            if self._clash(action, self.catalog.by_name[call["action"]]):
                raise Refusal(f"It can't run beside {call['action']!r}. Wait for that result.")

        cost = self._cost(book, action, arguments)
        rooms = self._left(book)
        for cap, left in zip(self.caps, rooms, strict=True):
            if left.excess(amount := cap.amount(action, cost)):
                raise Refusal(
                    f"It takes {amount:g} of {cap.name or cap.key!r}, and {left.max:g} is left of "
                    f"the cap of {cap.max:g}. {self._instead(book, action, world)}".strip()
                )
        needs = self.catalog.dependencies_of(action)
        facts = {key: action.preconditions[key] for key in unmet(world, action.preconditions)}
        data = [key for key in needs if key not in world]
        if facts or data:
            lacks = [f"It needs {as_json(facts)}."] if facts else []
            lacks += [f"It needs {key!r} from another tool." for key in data]
            lacks += [
                f"What is known of {key!r} is for another {others[key]!r}."
                for key in (*facts, *data)
                if key in others
            ]
            caps = [left.less(left.amount(action, cost)) for left in rooms]
            goal = GoalSpec(action.preconditions, outputs=needs, constraints=caps)
            raise Refusal(" ".join([*lacks, self._way(book, action, world, goal)]))

        for key in self._reads(action):  # what it brings about holds for the same inputs
            about = book.about.get(key, {}) | about
        return {"action": action.name, "charge": {COST: cost, **action.resources}, "about": about}

    def _cost(self, book: Book, action: ActionSpec, arguments: State) -> float:
        if not callable(action.cost):
            return action.cost
        try:
            return action.cost_in(self.state_for(book, arguments))
        except Exception as error:  # noqa: BLE001 - the edge of user code, on a model's arguments
            raise Refusal(f"These arguments give it no cost ({type(error).__name__}).") from None

    def _reads(self, action: ActionSpec) -> list[str]:
        return [*action.preconditions, *self.catalog.dependencies_of(action)]

    def _clash(self, one: ActionSpec, other: ActionSpec) -> bool:
        """Whether the order of two calls could matter: those of one turn run in any order."""
        if (one is other and one.single_use) or not one.uses.keys().isdisjoint(other.uses):
            return True
        for first, second in ((one, other), (other, one)):
            if not set(writes(first, self.catalog)).isdisjoint(self._reads(second)):
                return True
        shared = set(one.fact_keys_set).intersection(other.fact_keys_set)
        if callable(one.effects) or callable(other.effects):
            return bool(shared)
        return any(one.effects[key] != other.effects[key] for key in shared)

    def _left(self, book: Book) -> list[ConstraintSpec]:
        return [cap.less(book.used(cap, self.catalog)) for cap in self.caps]

    def _ruled_out(self, book: Book, action: ActionSpec) -> list[str]:
        known = self.catalog.by_name
        failing = [
            it for it, n in book.strikes.items() if it in known and n > known[it].max_retries
        ]
        return [it for it in (action.name, *book.used_up, *book.denied, *failing) if it in known]

    def _way(self, book: Book, action: ActionSpec, world: State, goal: GoalSpec) -> str:
        ruled_out = self._ruled_out(book, action)
        try:
            if found := plan(world, goal, self.catalog, ruled_out):
                return f"The cheapest way: call {_in_turn([*found.action_names, action.name])}."
            why = explain(world, goal, self.catalog, blacklisted_actions=ruled_out)
        except PlanningLimitError:
            return "No way to get there was found in time."
        return f"There is no way to get there. {why}"

    def _instead(self, book: Book, action: ActionSpec, world: State) -> str:
        effects = {} if callable(action.effects) else action.effects
        outputs = self.catalog.outputs_of(action)
        if not (effects or outputs):
            return ""
        fresh = {key: it for key, it in world.items() if key not in effects and key not in outputs}
        goal = GoalSpec(effects, outputs=outputs, constraints=self._left(book))
        try:
            found = plan(fresh, goal, self.catalog, self._ruled_out(book, action))
        except PlanningLimitError:
            return ""
        if found is None:
            return "No other way to its result fits."
        return f"The cheapest way to the same result: call {_in_turn(found.action_names)}."


def _in_turn(names: Sequence[str]) -> str:
    return ", then ".join(map(repr, names))
