"""What the host gave the middleware, checked: its actions, its world state and its caps."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cached_property

from langgoap.model import checks
from langgoap.model.action import MAKESPAN, ActionSpec
from langgoap.model.catalog import Catalog, Entry
from langgoap.model.constraints import ConstraintSpec
from langgoap.model.errors import DefinitionError, did_you_mean
from langgoap.model.ground import GroundAction
from langgoap.model.values import EMPTY, State
from langgoap.runtime.options import Options
from langgoap.runtime.storage.codec import register_classes
from langgoap_tools.middleware.arguments import Signature

_ELSEWHERE = "GoapMiddleware can't keep that promise in an agent's own loop; use create_goap_tool."


class Guarded:
    """An action, as the guard uses it.

    Attributes:
        step: The action with the model's arguments in place of `bind`, and with a body.
        needs: The data that another tool must have given, for its inputs and bound arguments.
        reads: All the stored keys that decide whether it may start.
        writes: Its facts and outputs.
        sees_all: Whether a function of it is handed the whole state.
        runs_user_code: Whether admitting it does: a cost, a condition or a `bind`.
    """

    def __init__(self, action: ActionSpec, catalog: Catalog, start: State) -> None:
        self.action = action
        self.signature = Signature(action, catalog, frozenset(start))
        as_called = action.but(bind=EMPTY, undo=None, execute=action.execute or _the_tool)
        self.step = GroundAction(action.name, as_called)
        bound = [key for name in action.bind for key in action.keys_for(name)]
        inputs = [it for it in catalog.dependencies_of(action) if it not in action.bind]
        self.needs = [*dict.fromkeys([*inputs, *(it for it in bound if it in catalog.producers)])]
        self.writes = [*action.fact_keys_set, *catalog.outputs_of(action)]
        keys = [*action.preconditions, *inputs, *bound]
        if callable(action.effects):  # a counter builds on its last value
            keys += action.fact_keys_set
        for key in keys:
            keys += catalog.conditions[key].keys if key in catalog.conditions else ()
        self.reads = [it for it in dict.fromkeys(keys) if it not in catalog.conditions]
        has_conditions = not catalog.conditions.keys().isdisjoint(keys)
        self.runs_user_code = has_conditions or callable(action.cost) or bool(action.bind)
        self.sees_all = (
            callable(action.cost) or callable(action.effects) or bool(action.effect_validator)
        )


def _the_tool(state: State) -> None:
    raise AssertionError("The agent calls the tool.")


class Definitions:
    """The actions, the state that each thread starts from, and the caps."""

    def __init__(
        self, actions: Iterable[Entry], start: State | None, caps: Sequence[ConstraintSpec]
    ) -> None:
        catalog = Catalog.of(actions)
        self.start = checks.mapping("world_state", start)
        self.caps = checks.instances("constraints", caps, ConstraintSpec)
        catalog.check_measures(self.caps)
        for cap in self.caps:
            if not cap.hard or cap.min is not None or cap.key == MAKESPAN:
                raise DefinitionError(
                    f"Constraint {cap.name or cap.key!r} is not a hard `max` on a sum. {_ELSEWHERE}"
                )
        for action in catalog:
            _check_promises(action)
        if catalog.offered:
            self._check_offered(catalog)
            catalog = Catalog([*catalog, *catalog.conditions.values()])
        self.catalog = catalog
        self._guarded: dict[str, Guarded] = {}
        register_classes(catalog)

    def _check_offered(self, catalog: Catalog) -> None:
        """A model can write a subgoal's value as an argument, but nothing here can compute it."""
        for action in catalog:
            for key in Guarded(action, catalog, self.start).reads:
                if key in catalog.offered and key not in (*self.start, *action.argument_types):
                    raise DefinitionError(
                        f"Action {action.name!r} is checked against the subgoal {key!r}. "
                        f"{_ELSEWHERE}"
                    )

    def __contains__(self, name: object) -> bool:
        return name in self.catalog.by_name

    def __getitem__(self, name: str) -> Guarded:
        if name not in self._guarded:
            self._guarded[name] = Guarded(self.catalog.by_name[name], self.catalog, self.start)
        return self._guarded[name]

    @cached_property
    def for_advice(self) -> Catalog:
        """The actions for the planner. An input that no tool gives is the model's to write."""

        def lacking_nothing(action: ActionSpec) -> ActionSpec:
            needs = self[action.name].needs
            outputs = tuple(self.catalog.outputs_of(action))
            inputs = dict.fromkeys(needs, object)
            return action.but(
                inputs=inputs,
                optional_inputs=EMPTY,
                outputs=outputs,
                returns=None,
                bind=EMPTY,
                undo=None,
            )

        return Catalog([*map(lacking_nothing, self.catalog), *self.catalog.conditions.values()])


def refuse_options(options: State) -> None:
    for name in options:
        if name not in {it.name for it in fields(Options)}:
            hint = did_you_mean(name, ["world_state", "constraints"])
            raise DefinitionError(f"{name!r} is not an option of GoapMiddleware.{hint}")
        raise DefinitionError(
            f"{name!r} is an option of a planned run, and GoapMiddleware makes none. Cap one "
            f"thread with constraints=, or use create_goap_tool(graph_kwargs={{{name!r}: ...}})."
        )


def _check_promises(action: ActionSpec) -> None:
    for what, is_set in (
        ("has once_per, which spans runs", action.once_per is not None),
        ("retries in place", action.qos and action.qos.max_attempts > 1),
        ("has a timeout", action.timeout is not None),
        ("asks with a form", not isinstance(action.require_human_approval, bool)),
    ):
        if is_set:
            raise DefinitionError(f"Action {action.name!r} {what}. {_ELSEWHERE}")
