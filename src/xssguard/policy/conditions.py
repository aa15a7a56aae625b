"""What a route or an exception asks of a request, beyond its path."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xssguard.policy.facts import Facts, Parameter
from xssguard.policy.wildcards import Wildcard
from xssguard.verdict import Place


@dataclass(frozen=True, slots=True, kw_only=True)
class Condition:
    """One `when` table. `equal` has each parameter's place, its name and the values it may have."""

    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    equal: tuple[tuple[Place, str, tuple[Wildcard, ...]], ...] = ()
    hosts: tuple[Wildcard, ...] = ()
    roles: frozenset[str] = frozenset()

    def holds(self, facts: Facts) -> bool | None:
        """None if that depends on how the application reads the request."""
        is_sure = True
        for answer in self._answers(facts):
            if answer is False:
                return False
            is_sure &= answer is True
        return is_sure or None

    def _answers(self, facts: Facts) -> Iterator[bool | None]:
        """The cheapest first."""
        if self.roles:
            yield _agreed(not self.roles.isdisjoint(roles) for roles in facts.roles())
        if self.hosts:
            yield _agreed(_is_any(host, self.hosts) for host in facts.hosts())
        for name in self.present:
            yield _is_present(facts.parameter(Place.QUERY, name))
        for name in self.absent:
            is_present = _is_present(facts.parameter(Place.QUERY, name))
            yield None if is_present is None else not is_present
        for place, name, wanted in self.equal:
            parameter = facts.parameter(place, name)
            answer = _agreed([_is_any(value, wanted) for value in parameter.values] or [False])
            yield None if answer and parameter.times_plain != 1 else answer


def _is_present(parameter: Parameter) -> bool | None:
    return True if parameter.times_plain else None if parameter.values else False


def _is_any(text: str | None, wanted: tuple[Wildcard, ...]) -> bool | None:
    return None if text is None else any(each.matches(text) for each in wanted)


def _agreed(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None
