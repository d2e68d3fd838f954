"""Monte Carlo tree search over the states that a run can meet.

It is UCT with Bellman backups (after Keller and Helmert 2013) on a graph, so that a state met in
two ways is searched once. The rollout from a state is the exact planner's plan, with each action
priced for its retries. Runs are modelled as the runtime treats them: every attempt is charged, a
miss counts against `max_retries`, and a state with no plan left is a dead end.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from langgoap.model.action import ActionSpec
from langgoap.model.values import State, unmet
from langgoap.planning.replay import Replay
from langgoap.strategies.outcomes import OutcomeDistributions
from langgoap.strategies.search_node import SearchNode

Failures = Mapping[str, tuple[int, State]]
"""For each action that has missed: how often, and the effects that it was taken for."""

_NEGLIGIBLE = 1e-4
_DEAD_END = 100
"""Unless it is given, a dead end costs this many times all the useful actions together."""


@dataclass(eq=False, slots=True)
class TreeNode:
    """A state.

    Attributes:
        rollout: The planner's steps from here; `None` at a dead end.
        estimate: What the planner expects those to cost.
        value: What the search expects, once the node is `valued`.
        untried: The actions with no edge yet; `None` until they are listed.
    """

    here: SearchNode
    failures: Failures
    rollout: Sequence[ActionSpec] | None
    estimate: float
    value: float
    edges: list[Edge] = field(default_factory=list)
    untried: list[ActionSpec] | None = None
    visits: int = 0

    @property
    def valued(self) -> bool:
        return bool(self.edges) or not self.rollout


@dataclass(eq=False, slots=True)
class Edge:
    """An action in a state, with the node that a plan assumes and those that it may lead to."""

    source: TreeNode
    action: ActionSpec
    cost: float
    planned: TreeNode
    outcomes: Mapping[TreeNode, float]
    visits: int = 1

    def value(self) -> float:
        """The expected cost. An outcome not searched yet fares as the planned one, if no better."""
        planned, cost, leaves = self.planned, self.cost, 0.0
        for node, chance in self.outcomes.items():
            if node is not self.source:
                borrowed = planned.value + max(node.estimate - planned.estimate, 0.0)
                cost += chance * (node.value if node.valued else borrowed)
                leaves += chance
        return cost / leaves if leaves else math.inf


class Tree:
    """The search on one route. Any method may raise `Exhausted`, and leaves the graph sound."""

    def __init__(self, distributions: OutcomeDistributions, failure_cost: float | None) -> None:
        self.distributions, self.effort, origin = (
            distributions,
            distributions.effort,
            distributions.origin,
        )
        self._priced = distributions.repriced()
        self._nodes: dict[Hashable, TreeNode] = {}
        self._ways: dict[Hashable, Replay | None] = {}
        way = self._way(origin)
        costs = sum(it.cost for it in distributions.relevant if not callable(it.cost))
        usual = _DEAD_END * ((costs + (way.rank[-1] if way else 0)) or 1)
        self.failure_cost = usual if failure_cost is None else failure_cost
        self.root = self._node(origin, {})

    def _way(self, here: SearchNode) -> Replay | None:
        if (key := (here.key(), here.barred, here.spent)) not in self._ways:
            self._ways[key] = here.best_way(self.effort, self._priced)
        return self._ways[key]

    def _node(
        self, here: SearchNode, failures: Failures, before: TreeNode | None = None
    ) -> TreeNode:
        """The node for a state. If the rollout of `before` leads here, its rest is reused."""
        self.effort.spend(30 + len(here.state))
        counts = frozenset((name, count) for name, (count, _) in failures.items())
        if (key := (here.key(), here.barred, here.spent, counts)) not in self._nodes:
            rollout, estimate = None, self.failure_cost
            if before and before.rollout and before.rollout[1:]:
                first = self._priced.by_name[before.rollout[0].name]
                paid = before.here.evaluate(first)[0] + here.overage - before.here.overage
                rollout, estimate = before.rollout[1:], max(before.estimate - paid, 0.0)
            elif way := self._way(here):
                rollout, estimate = (
                    [here.catalog.by_name[it.name] for it in way.steps],
                    way.rank[-1],
                )
            self._nodes[key] = TreeNode(here, failures, rollout, estimate, estimate)
        return self._nodes[key]

    def _child(self, node: TreeNode, action: ActionSpec, effects: State | None = None) -> TreeNode:
        """Where `action` leads with these effects, or else with those expected."""
        there, expected = node.here.after(action, effects), node.here.evaluate(action)[1]
        # Forgetting the misses on the way to what now holds lets the branches join again.
        failures = {name: it for name, it in node.failures.items() if unmet(there.state, it[1])}
        there.barred -= {
            name
            for name in node.failures.keys() - failures.keys()
            if not there.catalog.by_name[name].single_use
        }
        if unmet(there.state, expected):
            miss = 1 - self.distributions.success(node.here, action)
            if miss ** (action.max_retries + 1) > _NEGLIGIBLE:
                count = failures.get(action.name, (0,))[0] + 1
                failures[action.name] = count, expected
                there.barred |= {action.name} if count > action.max_retries else set()
        on_course = effects is None and node.rollout and node.rollout[0] is action
        return self._node(there, failures, node if on_course else None)

    def _edge(self, node: TreeNode, action: ActionSpec) -> Edge:
        planned, outcomes = self._child(node, action), dict[TreeNode, float]()
        for chance, effects in (
            self.distributions.of(node.here, action) if planned.rollout is not None else ()
        ):
            child = self._child(node, action, effects)
            outcomes[child] = outcomes.get(child, 0.0) + chance
        cost = node.here.evaluate(action)[0] + planned.here.overage - node.here.overage
        return Edge(node, action, cost, planned, outcomes)

    def _roll_out(self, node: TreeNode) -> None:
        """Follow the planner's steps until they meet what is searched already."""
        edges: dict[TreeNode, Edge] = {}
        while node.rollout and not node.edges and node not in edges:
            edges[node] = self._edge(node, node.rollout[0])
            node = edges[node].planned
        for node, edge in reversed(edges.items()):
            node.edges.append(edge)
            node.value = min(edge.value(), node.estimate + self.failure_cost)

    def _widen(self, node: TreeNode) -> bool:
        """Try one more action here, if there is one."""
        here = node.here
        if node.untried is None:
            useful = here.relevant(self.effort, self.distributions.at_stake)
            others = [it for it in useful if it is not node.edges[0].action]
            node.untried = [it for it in others if here.can_take(it) and not here.is_idle(it)]
            node.untried.sort(key=lambda it: -here.evaluate(it)[0])
        while node.untried:
            edge = self._edge(node, node.untried.pop())
            if edge.outcomes:
                self._roll_out(edge.planned)
                node.edges.append(edge)
                return True
        return False

    def trial(self) -> None:
        """Go down by UCB1, grow the graph at one place, and carry the news back up."""
        node, path = self.root, dict[TreeNode, None]()
        while node.rollout and node not in path:
            path[node] = None
            node.visits += 1
            if not node.edges:
                self._roll_out(node)
                break
            if self._widen(node):
                break
            self.effort.spend(5 * len(node.edges))
            exploration = (node.value or 1) * math.sqrt(2 * math.log(node.visits))
            edge = min(node.edges, key=lambda it: it.value() - exploration / math.sqrt(it.visits))
            edge.visits += 1
            going_on = [it for it in edge.outcomes if it.rollout and it not in path]
            node = max(going_on, key=lambda it: edge.outcomes[it] / (it.visits + 0.1), default=node)
        for node in reversed(path):
            self._back_up(node)

    @property
    def complete(self) -> bool:
        """Whether every action has been tried in every state."""
        return not any(it.rollout and it.untried != [] for it in reversed(self._nodes.values()))

    def _back_up(self, node: TreeNode) -> float:
        """Update a node's value from its edges. Returns the change, relative to the value."""
        old, node.value = (
            node.value,
            min(node.estimate + self.failure_cost, *map(Edge.value, node.edges)),
        )
        return abs(old - node.value) / (old or 1)

    def best_steps(self) -> list[ActionSpec]:
        """The steps of the best policy found, while each does as expected."""
        # Values that fall from above can't be held down by a loop that never reaches the goal.
        nodes = [node for node in reversed(self._nodes.values()) if node.edges]
        for node in nodes:
            node.value = node.estimate + self.failure_cost
        for _ in range(len(nodes) + 1000):
            self.effort.spend(8 * len(nodes))
            if max(map(self._back_up, nodes), default=0) < 1e-7:
                break
        node, steps, path = self.root, [], {self.root}
        while onward := [it for it in node.edges if it.planned not in path]:
            edge = min(onward, key=Edge.value)
            steps.append(edge.action)
            path.add(node := edge.planned)
        return [*steps, *(node.rollout or ())]

    def price(self, steps: Sequence[ActionSpec]) -> float:
        """The cost of `steps` and of what one miss adds, however much of them was searched."""
        node, price = self.root, 0.0
        for action in steps:
            edge = self._edge(node, action)
            node = edge.planned
            price += edge.cost + sum(
                p * (it.estimate - node.estimate) for it, p in edge.outcomes.items()
            )
        return round(price + node.estimate, 6)
