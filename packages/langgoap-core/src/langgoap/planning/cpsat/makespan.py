"""Times for the ops of a CP-SAT model, so that actions and their schedule are chosen together.

Each need is met before its op starts, and ops that conflict never overlap. So the chosen ops, in
order of start, are a plan whose own dependencies allow these very times.
"""

from collections.abc import Sequence
from functools import cache

from ortools.sat.python import cp_model

from langgoap.model.action import MAKESPAN
from langgoap.model.constraints import Objective
from langgoap.model.values import exact
from langgoap.planning.compile.state_space import StateSpace
from langgoap.planning.compile.task import Task
from langgoap.planning.cpsat.slots import Slots
from langgoap.planning.effort import MILLISECOND
from langgoap.planning.findings import Findings
from langgoap.planning.heuristics.relaxation import Relaxation
from langgoap.scheduling.intervals import check_horizon, share, slowness
from langgoap.scheduling.ordering import reads, writes
from langgoap.scheduling.project import in_ticks, users_of


def scout(solver: cp_model.CpSolver) -> None:
    """Set up a short first search that follows the LP, which is good at choosing among ops."""
    limits = solver.parameters
    limits.linearization_level = 2
    limits.search_branching = cp_model.LP_SEARCH
    limits.max_deterministic_time = min(limits.max_deterministic_time / 2, 0.25)
    limits.max_time_in_seconds /= 2


class Timing:
    """For a task with one goal and no dynamic op, in which no delay is rewarded.

    Attributes:
        makespan: When the last op ends, counted in `tick`s.
        exact: Whether the model holds the best plan. It runs no op twice, so it may not.
        settings: For the solver.
        has_choices: Whether some op may be left out.
        second: The work in one of the solver's deterministic seconds.
    """

    def __init__(
        self,
        task: Task,
        findings: Findings,
        model: cp_model.CpModel,
        chosen: Sequence[cp_model.IntVar],
    ) -> None:
        self.task, self.effort, self.model, self.chosen = task, findings.effort, model, chosen
        self.effort.spend(100 * len(chosen))
        self.actions, self.slots = task.steps(range(len(chosen))), Slots(task)
        self.exact = not self.slots.repeats
        self.slot_of = {op: slot for slot, ops in enumerate(self.slots.groups) for op in ops}

        # An op that takes no time gets a sliver, which keeps it in order. All of them together
        # are shorter than a tick, so they vanish when the makespan is rounded down.
        self.tick, self.ticks = in_ticks(self.actions)
        scale = self.ticks.count(0) + 1
        self.lengths = [it * scale or 1 for it in self.ticks]
        longest = self._longest(findings)
        self.horizon = (longest + 1) * scale - 1
        # Each op has up to three times and each atom one; a capacity multiplies them.
        terms = 4 * len(chosen) + len(task.variable)
        widest = max([1, *task.route.capacities.values()])
        check_horizon(max([self.horizon, *self.lengths]), max(terms, widest * len(chosen)))
        self.makespan = model.new_int_var(0, longest, "")
        lengths = self.lengths + [0] * (len(chosen) - len(self.lengths))
        depth = Relaxation(task, self.effort).explore(task.start, lengths)[0]
        self.heads = [int(min(it, self.horizon)) for it in depth]
        model.add(self.makespan >= max([self.heads[it] for it in task.goal], default=0) // scale)

        self.present: list[cp_model.IntVar] = []
        self.starts: list[cp_model.IntVar] = []
        self.ends: list[cp_model.LinearExprT] = []
        for ops in self.slots.groups:
            self._add_slot(ops)
            finish = scale * self.makespan + scale - 1
            model.add(self.ends[-1] <= finish).only_enforce_if(self.present[-1])
        self.required = self.slots.required()
        model.add_bool_and([self.present[slot] for slot in sorted(self.required)])
        self._before = cache(self._new_order)
        for atom in range(len(task.variable)):
            if atom not in self.slots.bookkeeping:
                self._meet_needs(atom)
        users = users_of(self.actions)
        crowd = self._keep_apart(users)
        # An LP sees little of a queue for capacity, and slows the search for its order tenfold.
        self.settings = {"linearization_level": 0 if users else 2}
        self.has_choices = len(self.required) < len(self.actions)
        self.second = 1_000 * MILLISECOND * slowness(len(self.actions), crowd)

    def _longest(self, findings: Findings) -> int:
        """The least of: all the work done in a row, the deadline, and a makespan to beat."""
        route = self.task.route
        limits = [route.deadline]
        if next(iter(route.ranking.values()), None) == Objective(MAKESPAN) and not findings.front:
            limits += [plan.rank[0] for plan in findings.plans]
        in_a_row = sum(max(self.ticks[op] for op in ops) for ops in self.slots.groups)
        return int(min(exact(in_a_row), exact(min(limits)) / exact(self.tick.total_seconds())))

    def _add_slot(self, ops: list[int]) -> None:
        model, chosen, lengths = self.model, self.chosen, self.lengths
        head = min(max([self.heads[it] for it in self.task.pre[op]], default=0) for op in ops)
        start = model.new_int_var(head, self.horizon, "")
        self.starts.append(start)
        if len(ops) == 1:
            self.present.append(chosen[ops[0]])
            self.ends.append(start + lengths[ops[0]])
            return
        present = model.new_bool_var("")
        model.add_exactly_one([~present, *(chosen[op] for op in ops)])
        sizes = [lengths[op] for op in ops]
        size = model.new_int_var(min(sizes), max(sizes), "")
        end = model.new_int_var(head, self.horizon + max(sizes), "")
        model.new_interval_var(start, size, end, "")
        for op in ops:
            model.add(size == lengths[op]).only_enforce_if(chosen[op])
        self.present.append(present)
        self.ends.append(end)

    def _new_order(self, first: int, second: int) -> cp_model.IntVar:
        """A flag that, if set, makes one slot end before another starts."""
        flag = self.model.new_bool_var("")
        self.model.add(self.ends[first] <= self.starts[second]).only_enforce_if(flag)
        return flag

    def _readers(self, atom: int) -> list[tuple[int | None, list[cp_model.IntVar]]]:
        """Who needs `atom`, and under what condition. `None` stands for the end of the plan."""
        found: dict[int, tuple[int | None, list[cp_model.IntVar]]] = {}
        for op in self.task.consumers[atom]:
            slot = self.slot_of.get(op)
            whole = slot is not None and atom in self.slots.needs[slot]
            flag = self.present[slot] if slot is not None and whole else self.chosen[op]
            found[flag.index] = slot, [flag]
        return [*found.values(), *[(None, [])] * (atom in self.task.goal)]

    def _meet_needs(self, atom: int) -> None:
        model, sources, readers = self.model, self.slots.sources[atom], self._readers(atom)
        if threats := self.slots.threats(atom):
            for reader, active in readers:
                self._protect(atom, reader, active, threats)
            return
        readers = [it for it in readers if it[0] is not None]
        if atom in self.task.start or not readers:
            return
        self.effort.spend(20 * (len(sources) + len(readers)))
        if len(sources) == 1:
            ready = self.ends[sources[0]]
        else:
            ready = model.new_int_var(self.heads[atom], self.horizon, "")
            firsts = [model.new_bool_var("") for _ in sources]
            for source, first in zip(sources, firsts, strict=True):
                model.add_implication(first, self.present[source])
                model.add(self.ends[source] <= ready).only_enforce_if(first)
            needed = model.new_bool_var("")
            model.add_exactly_one([~needed, *firsts])
            for _, active in readers:
                model.add_implication(active[0], needed)
        for reader, active in readers:
            assert reader is not None
            model.add(ready <= self.starts[reader]).only_enforce_if(active)

    def _protect(
        self, atom: int, reader: int | None, active: list[cp_model.IntVar], threats: list[int]
    ) -> None:
        """One source comes before the reader, and no threat comes between them."""
        model = self.model
        sources: list[int | None] = [it for it in self.slots.sources[atom] if it != reader]
        sources += [None] * (atom in self.task.start)
        self.effort.spend(20 * len(sources) * (1 + len(threats)))
        links = [model.new_bool_var("") for _ in sources]
        model.add_bool_or(links).only_enforce_if(active)
        for source, link in zip(sources, links, strict=True):
            if source is not None:
                model.add_implication(link, self.present[source])
                if reader is not None:
                    model.add_implication(link, self._before(source, reader))
            for threat in threats:
                if threat != reader:
                    ways = [] if reader is None else [self._before(reader, threat)]
                    ways += [] if source is None else [self._before(threat, source)]
                    model.add_bool_or([~link, ~self.present[threat], *ways])

    def _keep_apart(self, users: dict[str, dict[int, int]]) -> int:
        """Hold capacities, and return the most ops that vie for one.

        A key counts as one more: readers share it, and a writer takes all of it.
        """
        crowd = max(map(len, users.values()), default=0)
        model, task = self.model, self.task
        intervals = [
            model.new_optional_fixed_size_interval_var(
                self.starts[self.slot_of[op]], length, self.chosen[op], ""
            )
            for op, length in enumerate(self.lengths)
        ]
        for name, amounts in users.items():
            capacity = task.route.capacities.get(name, 1)
            self.exact &= share(model, intervals, amounts, capacity, self.horizon)
            # Implied, but it rules out a choice of ops before any of them has a time.
            load = sum(self.ticks[op] * it * self.chosen[op] for op, it in amounts.items())
            model.add(load <= capacity * self.makespan)
        readers: dict[str, list[int]] = {}
        writers: dict[str, list[int]] = {}
        for op, action in enumerate(self.actions):
            for key in reads(action):
                readers.setdefault(key, []).append(op)
            for key in writes(action, task.catalog):
                writers.setdefault(key, []).append(op)
        for key, ops in writers.items():
            others = readers.get(key, [])
            if not self._all_follow(self.slot_of[ops[0]], [*ops, *others], ops):
                room = len(others) or 1
                amounts = dict.fromkeys(others, 1) | dict.fromkeys(ops, room)
                self.exact &= share(model, intervals, amounts, room, self.horizon)
                crowd = max(crowd, len(ops) + len(others))
        return crowd

    def _all_follow(self, slot: int, users: list[int], writers: list[int]) -> bool:
        """Whether one slot does all the writing, and each other user needs it first anyway."""
        return all(self.slot_of[op] == slot for op in writers) and all(
            self.slot_of[op] == slot or slot in map(self.slots.sole_source, self.task.pre[op])
            for op in users
        )

    def read(self, solver: cp_model.CpSolver) -> list[int]:
        """The plan in a solution. Its quick schedule is no longer than the solution's."""
        task = self.task
        picked = [op for op, flag in enumerate(self.chosen) if solver.boolean_value(flag)]
        ops = [op for op in picked if op in self.slot_of]
        ops.sort(key=lambda op: solver.value(self.starts[self.slot_of[op]]))
        optional = len(ops) > len(self.required)
        ops += [op for op in picked if op not in self.slot_of]
        if optional:  # Until its last level is solved, a solution may hold idle steps.
            ops = StateSpace(task, self.effort).without_detours(ops)
        return ops
