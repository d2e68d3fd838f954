"""One call that a model asks for, with what the thread knows about its arguments."""

from collections.abc import Iterable
from typing import Any

from langgoap.grounding.scopes import Grounding
from langgoap.model.fingerprint import fingerprint
from langgoap.model.ground import SCOPE_DIGITS, is_id, scoped
from langgoap.model.step import step_id
from langgoap.model.values import State
from langgoap.rules.calls import CurrentCall
from langgoap.rules.knowledge import Knowledge
from langgoap.rules.ledger import Report
from langgoap.rules.memory import Result
from langgoap.rules.provenance import Origin
from langgoap.rules.records import RETURNED, Phase, StepRecord
from langgoap.rules.subjects import Subject, digest, may_be_same_thing
from langgoap.runtime.storage.codec import unpack
from langgoap_tools.middleware.thread import Thread

_CALL_DIGITS = 20  # as for a digest, and each FIRE_ONCE call leaves one for good


class Proposal:
    """A call as a step of a run, in which only the results that agree with it are known.

    Args:
        thread: As it is now.
        name: The tool's.
        written: The arguments, as the model wrote them.
        position: The call's place in the thread.

    Attributes:
        arguments: As the tool's body will get them.
        digests: Of each of them.
        subject: Those by which results are compared with it.
        results: The latest result for each key that agrees with those.
        record: The call's own, not yet stored. Its `arguments` are all that it is about.
        earlier: The latest record of the same action with equal arguments, about the same things.
        setbacks: The denials, failures and unknown outcomes that may concern the same thing.
    """

    def __init__(self, thread: Thread, name: str, written: State, position: int) -> None:
        rules, memory, since = thread.rules, thread.memory, thread.since
        self.thread, self.rules, self.memory = thread, rules, memory
        self.guarded = guarded = rules[name]
        self.action, self.step, self.written = guarded.action, guarded.step, written
        self._text = repr(written)
        self.arguments, self.digests = guarded.signature.read(written)
        self.subject = guarded.signature.subject(self.arguments, self.digests)
        keys = memory.keys() if guarded.sees_all else (*guarded.reads, *guarded.writes)
        self.results = self._agreeing(keys)
        self.known = known = self._knowledge(self.results)

        origin = known.origin_of("", self.step)
        about = self._about(origin)
        call = self._identity(about)
        own_id = step_id(scoped(name, call[:SCOPE_DIGITS]), position)
        self.record = record = StepRecord(own_id, name)
        self.earlier = earlier = memory.last(call)
        if earlier and earlier.phase not in RETURNED:  # another attempt at the same step
            record.id, record.attempts = earlier.id, earlier.attempts
            record.failures = earlier.failures if earlier.position >= since else 0
        origin.step, record.origin, record.call = record.id, origin, call
        record.position, record.arguments = position, about
        record.once = self.action.fire_once
        self.setbacks = [
            it for it in memory.setbacks(since) if may_be_same_thing(it.arguments or {}, about)
        ]

    def is_written(self, arguments: State) -> bool:
        """Whether these are its arguments still. Other middleware may change them in place."""
        return arguments == self.written and repr(arguments) == self._text

    def _identity(self, about: Subject) -> str:
        """Equal for calls with equal arguments that are about the same things.

        A second login, with another code, does not make a payment after it another payment.
        """
        things = {name: it for name, it in about.items() if is_id(name) or not self.arguments}
        declared = self.action.argument_types
        arguments = {
            name: it for name, it in self.digests.items() if name in declared or not declared
        }
        return fingerprint(
            repr([self.action.name, sorted(things.items()), sorted(arguments.items())]),
            _CALL_DIGITS,
        )

    def _agreeing(self, keys: Iterable[str]) -> dict[str, Result]:
        return {key: it for key in keys if (it := self.memory.result(key, self.subject))}

    def all_known(self) -> Knowledge:
        """As `known`, which holds only the keys that the action reads or writes, but with all."""
        return self._knowledge(self._agreeing(self.memory.keys()))

    def _knowledge(self, results: dict[str, Result]) -> Knowledge:
        """Each result is that of a step of its own."""
        catalog, world, records = self.rules.catalog, dict(self.rules.start), []
        for key, result in results.items():
            if result.kind == "unknown":
                world.pop(key, None)
                continue
            world[key] = unpack(result.value)
            giver = f"{result.action} gave {key}"
            origin = Origin(giver, results=[key], narrowed={key: list(result.subject)})
            # Looking again is what `poll` is for, so its own warning does not stop it.
            is_polled = self.action.poll and result.action == self.action.name
            origin.warnings = [key] if result.kind == "warning" and not is_polled else []
            records.append(StepRecord(giver, result.action, phase=Phase.DONE, origin=origin))
        self.stored = dict(world)
        for name, value in self.arguments.items():
            # An argument sets no fact, and can't stand in for an output that no tool has given.
            is_owed = name in self.guarded.needs and name not in world
            if name not in catalog.fact_keys and not is_owed:
                world[name] = value
            bound = self.guarded.signature.key_of(name)
            if bound and bound not in self.guarded.needs and bound not in catalog.fact_keys:
                world.setdefault(bound, value)
        known = Knowledge(catalog, world, records=records)
        if catalog.conditions:
            Grounding(known)
        return known

    def _about(self, origin: Origin) -> dict[str, str]:
        """What the call's results will be about, with `origin` changed to name just that."""
        signature, known = self.guarded.signature, self.known
        own: dict[str, str] = {}
        inherited: dict[str, str] = {}
        for user, key in known.provenance.subject(origin):
            if user is not origin:
                inherited[key] = self.results[user.results[0]].subject[key]
            elif key in self.arguments:
                own |= {
                    it: self.subject[it] for it in signature.names_of(key) if it in self.subject
                }
            elif key in self.results and key not in self.action.argument_types:
                inherited |= self.results[key].subject  # a condition read it
        for result, keys in origin.narrowed.items():
            origin.narrowed[result] = [it for key in keys for it in signature.names_of(key)]
            # A key that the call writes gets its value later.
            data = set(keys).difference(self.arguments, inherited, self.guarded.writes)
            own |= {key: digest(known.values.get(key)) for key in data if known.values.has(key)}
        return inherited | own

    def current(self, report: Report) -> CurrentCall:
        record = self.record
        return CurrentCall(
            record.attempts, None, lambda: fingerprint([self.thread.key, record.id]), report
        )

    def state(self) -> dict[str, Any]:
        """What a callable cost, effect or validator sees."""
        return self.known.values.world
