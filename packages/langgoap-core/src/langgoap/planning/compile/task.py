"""A planning problem as integers: the one form that every solver works on.

An *atom* is a fact that something needs, and a *variable* is a set of atoms of which at most one
holds. An *op* is an action, or a piece of bookkeeping that turns a feature into plain planning:

- Data is an atom that its producers add.
- Each part of a series ends in an op that needs that part, and the op before it. The actions
  that are held back for the next part need it too.
- A soft goal is an atom with two ops: one needs its conditions, and one costs its weight.
- An action that may run once uses up an atom of its own.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from functools import cached_property
from math import prod
from typing import Any

from langgoap.model.action import ActionSpec
from langgoap.model.catalog import Catalog
from langgoap.model.values import State, holds
from langgoap.planning.compile.callables import Unwatched, View, constant
from langgoap.planning.compile.integer_costs import STEPS, IntegerCosts
from langgoap.planning.compile.relevance import held_back
from langgoap.planning.route import Route

OTHER = -1
"""The effect of giving a variable a value that nothing needs, or one that is not known yet."""


class Task:
    """A compiled task. Ops are numbered in name order, so the order of the actions is immaterial.

    Attributes:
        actions: For each op, its action; `None` for bookkeeping.
        pre: For each op, the atoms that it needs.
        add: For each op, the atoms that it may add.
        sets: For each op, the atom (or `OTHER`) that it gives to each variable that it writes.
        price: For each op, what search minimises. See `IntegerCosts`.
        variable: For each atom, its variable, which is named by its first atom.
        start: The atoms that hold at first.
        goal: The atoms that must hold at last.
        dynamic: The ops whose cost or effects depend on the state. Their `price` is a lower bound.
        watched: The keys that those read.
        monotone: Whether nothing that is needed can be undone, and no op is dynamic.
    """

    def __init__(
        self,
        state: State,
        route: Route,
        catalog: Catalog,
        actions: Sequence[ActionSpec],
        changeable: Collection[str],
        watched: Collection[str] = (),
    ) -> None:
        self.state, self.route, self.catalog = state, route, catalog
        self.changeable, self.watched = changeable, sorted(watched)
        self.actions: list[ActionSpec | None] = list(actions)
        self.variable: list[int] = []
        self.start: list[int] = []
        self.atoms: dict[str, dict[Any, int]] = {}
        self.data: dict[str, int] = {}
        self._soft_on: dict[str, list[tuple[Any, int]]] = {}

        costs, self.effects = self._evaluate(actions)
        self._written = set[str]().union(*self.effects)
        self.pre = [self._needs(it.preconditions) for it in actions]
        for action, pre in zip(actions, self.pre, strict=True):
            if action.inputs and not action.inputs.keys() <= state.keys():
                pre += self._needs_data(catalog.dependencies_of(action))
        gains, weights = self._compile_goal()
        self.sets = list(map(self.sets_of, actions, self.effects))
        self.sets += [{atom: atom} for atom in gains]
        self.add = [[atom for atom in sets.values() if atom >= 0] for sets in self.sets]
        self.monotone = (
            not self.dynamic
            and len(set(self.variable)) == len(self.variable)
            and sum(map(len, self.add)) == sum(map(len, self.sets))
        )
        if not self.monotone:
            self._compile_undoing(actions)
        self.costs = IntegerCosts(route, actions, costs, weights, dynamic=bool(self.dynamic))
        self.price = self.costs.of_op
        self.achievers, self.consumers = self.by_atom(self.add), self.by_atom(self.pre)

    def _evaluate(self, actions: Sequence[ActionSpec]) -> tuple[list[float | None], list[State]]:
        """Each cost and effect. A callable that reads nothing changeable is called just once."""
        self.dynamic: set[int] = set()
        costs: list[Any] = [it.cost for it in actions]
        effects: list[Any] = [it.effects for it in actions]
        if not any(map(callable, costs + effects)):
            return costs, effects
        view, reads = View(self.state, self.changeable, {}), set[str]()
        for op, action in enumerate(actions):
            costs[op] = constant(action.cost_in, view, reads)
            effects[op] = constant(action.effects_in, view, reads)
            if costs[op] is None or effects[op] is None:
                self.dynamic.add(op)
            if effects[op] is None:
                effects[op] = dict.fromkeys(action.fact_keys_set, _UNKNOWN)
        if not reads.issubset(self.watched):
            raise Unwatched(reads)
        return costs, effects

    def _new_atom(self) -> int:
        atom = len(self.variable)
        self.variable.append(atom)
        return atom

    def _needs(self, conditions: State) -> list[int]:
        """The atoms for `conditions`, less those that hold for good."""
        needs, atoms, variable = [], self.atoms, self.variable
        for key, value in conditions.items():
            values = atoms.get(key)
            if values is None or (atom := values.get(value)) is None:
                true = key in self.state and holds(self.state, key, value)
                if true and key not in self._written:
                    continue
                atom = len(variable)
                if values is None:
                    variable.append(atom)
                    atoms[key] = {value: atom}
                else:
                    variable.append(next(iter(values.values())))
                    values[value] = atom
                if true:
                    self.start.append(atom)
            needs.append(atom)
        return needs

    def _needs_data(self, keys: Iterable[str]) -> list[int]:
        needs, data = [], self.data
        for key in keys:
            if key not in self.state:
                needs.append(data[key] if key in data else data.setdefault(key, self._new_atom()))
        return needs

    def _compile_goal(self) -> tuple[list[int], list[float]]:
        """Set the goal, and append the bookkeeping ops. Returns what each adds, and its cost."""
        ops: list[tuple[list[int], int, float]] = []
        self.goal: list[int] = []
        for position, part in enumerate(self.route.parts):
            if position:
                ops.append((self.goal, reached := self._new_atom(), 0.0))
                self.goal = [reached]
            self.goal += self._needs(part.conditions)
            if part.outputs:
                self.goal += self._needs_data(part.outputs)
        if held := held_back(self.route, self.catalog):
            for action, pre in zip(self.actions, self.pre, strict=True):
                if action and action.name in held:
                    pre.insert(0, ops[held[action.name] - 1][1])
        for soft in self.route.soft_goals:
            self.goal.append(settled := self._new_atom())
            ops += [(self._needs(soft.conditions), settled, 0.0), ([], settled, soft.weight)]
            for key, value in soft.conditions.items():
                self._soft_on.setdefault(key, []).append((value, settled))
        self.actions += [None] * len(ops)
        self.pre += [pre for pre, _, _ in ops]
        return [atom for _, atom, _ in ops], [weight for _, _, weight in ops]

    def sets_of(self, action: ActionSpec, effects: State) -> dict[int, int]:
        """What `action` does to the variables when it has these effects."""
        sets, atoms, variable = {}, self.atoms, self.variable
        for key, value in effects.items():
            if key in atoms:
                if (atom := atoms[key].get(value)) is None:
                    sets[next(iter(atoms[key].values()))] = OTHER
                else:
                    sets[variable[atom]] = atom
        if self._soft_on:
            for key, value in effects.items():
                sets |= {atom: OTHER for it, atom in self._soft_on.get(key, ()) if it != value}
        if self.data:
            for key in (*self.catalog.outputs_of(action), *effects):
                if (atom := self.data.get(key)) is not None:
                    sets[atom] = atom
        return sets

    def _compile_undoing(self, actions: Sequence[ActionSpec]) -> None:
        """Add what matters only when effects can be undone or are computed."""
        for op in self.dynamic:
            for key, value in self.effects[op].items():
                if value is _UNKNOWN:
                    self.add[op] += self.atoms.get(key, {}).values()
        self.unused: dict[int, int] = {}
        if once := [op for op, action in enumerate(actions) if action.single_use]:
            undone = self._undone()
            for op in once:
                # No plan gains by repeating an op whose work stays done.
                if not undone.isdisjoint(self.sets[op]) or self.is_entangled(op):
                    self.start.append(atom := self._new_atom())
                    self.pre[op].append(atom)
                    self.sets[op][atom], self.unused[op] = OTHER, atom

    def by_atom(self, lists: Iterable[Iterable[int]]) -> list[list[int]]:
        """For each atom, the positions of the lists that hold it."""
        found: list[list[int]] = [[] for _ in self.variable]
        for op, atoms in enumerate(lists):
            for atom in atoms:
                found[atom].append(op)
        return found

    def is_entangled(self, op: int) -> bool:
        """Whether `op` reads or writes a watched key."""
        return op in self.dynamic or (
            op < len(self.effects) and not self.effects[op].keys().isdisjoint(self.watched)
        )

    def contested_keys(self) -> list[str]:
        """The keys with a needed value that some op undoes."""
        undone = self._undone()
        return sorted(key for key, atoms in self.atoms.items() if min(atoms.values()) in undone)

    def harmless(self) -> set[int]:
        """The ops that undo nothing, whose work stays done, and that no callable has a part in."""
        undone = self._undone()
        ops = {op for op, sets in enumerate(self.sets) if undone.isdisjoint(sets)}
        return {op for op in ops if not self.is_entangled(op)} if self.dynamic else ops

    @cached_property
    def lasting(self) -> set[int]:
        """The atoms that no op makes false."""
        only: dict[int, int] = {}
        for sets in () if self.monotone else self.sets:
            for var, atom in sets.items():
                only[var] = atom if only.get(var, atom) == atom else OTHER
        return {atom for atom, var in enumerate(self.variable) if only.get(var, atom) == atom}

    def _undone(self) -> set[int]:
        shared = {var for atom, var in enumerate(self.variable) if atom != var}
        return shared.union(var for sets in self.sets for var, it in sets.items() if it == OTHER)

    def repriced(self, price: list[int]) -> Task:
        """The same task, with something else to minimise."""
        task = copy(self)
        task.price = price
        return task

    def taxed(self, column: int, rate: int) -> Task:
        """The same task, with `rate` times a column added to each price."""
        amounts = zip(self.price, self.costs.columns[column], strict=True)
        return self.repriced([price + rate * amount for price, amount in amounts])

    def frugal(self) -> Task:
        """The same task, with the shares that an op uses of the hard caps ranked above price."""
        task, caps = self, self.costs.caps
        whole = prod(most or 1 for _, most in caps)
        for column, most in caps:
            task = task.taxed(column, self.prohibitive * whole // (most or 1))
        return task

    @property
    def prohibitive(self) -> int:
        """A rate of tax at which one unit outweighs the price of any plan."""
        return max(self.price, default=0) * STEPS + 1

    def price_of(self, ops: Iterable[int]) -> int:
        return sum(map(self.price.__getitem__, ops))

    def steps(self, ops: Iterable[int]) -> list[ActionSpec]:
        """The actions among `ops`."""
        return [action for op in ops if (action := self.actions[op])]

    def is_plan(self, ops: Iterable[int]) -> bool:
        """Whether `ops` reach the goal in this order. It is false if one of them is dynamic."""
        variable = self.variable
        values = {variable[atom]: atom for atom in self.start}
        for op in ops:
            if op in self.dynamic or any(values.get(variable[it]) != it for it in self.pre[op]):
                return False
            values.update(self.sets[op])
        return all(values.get(variable[atom]) == atom for atom in self.goal)


_UNKNOWN = object()
"""The value of an effect that depends on the state."""
