"""Whose word counts, when traffic holds attacks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_network
from typing import NamedTuple

from xssguard.policy.field_types import FieldType, Selector
from xssguard.policy.senders import parse_address
from xssguard.tuning.cases import Case, Mark, Need
from xssguard.tuning.selectors import Segments

MANY_SENDERS = 8
# One customer is commonly given a /48, and can send from any of its 65,536 /64s.
_IPV4_PREFIX, _IPV6_PREFIX = 24, 48
_NAT64 = ip_network("64:ff9b::/96")
# People paste one snippet into an issue and a comment. Scanners try it everywhere.
_MOST_FIELDS_FOR_ONE_PAYLOAD = 3

Network = IPv4Network | IPv6Network


class Claim(NamedTuple):
    """A need on one route."""

    case: Case
    need: Need
    route: Segments

    @property
    def is_escaped(self) -> bool:
        """It is cited, but is no support: another page may use the same field unescaped."""
        return any(map(Selector(self.need.subject).matches, self.case.escaped))


def network_of(sender: str | None, proxies: Iterable[Network] = ()) -> Network | None:
    """The addresses that one person could easily send from. A proxy is nobody."""
    address = parse_address(sender) if sender else None
    if address is None or any(address in proxy for proxy in proxies):
        return None
    if not isinstance(address, IPv4Address):
        tunnelled = address.sixtofour or (address.teredo and address.teredo[1])
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = tunnelled or translated or address
    return ip_network((address, _IPV4_PREFIX if address.version == 4 else _IPV6_PREFIX), False)


class Support:
    def __init__(
        self, cases: Sequence[Case], proxies: Sequence[Network], honest: bool, many: int
    ) -> None:
        self.honest, self.many = honest, many
        self._networks = {case.sender: network_of(case.sender, proxies) for case in cases}
        self._suspects = {self._networks[case.sender] for case in _hostile(cases)}

    def is_vouched(self, claim: Claim) -> bool:
        mark = claim.case.mark
        return mark is Mark.FALSE_ALARM or (not mark and self.honest)

    def is_suspect(self, claim: Claim) -> bool:
        if claim.case.mark or self.honest:
            return claim.case.mark is Mark.ATTACK
        network = self._networks[claim.case.sender]
        is_probe = claim.need.is_probe and not _is_shown_as_code(claim.need)
        return is_probe or (network is not None and network in self._suspects)

    def senders(self, claims: Iterable[Claim]) -> int:
        """Networks that wrote something of their own. A botnet with one payload is one sender."""
        networks: set[Network] = set()
        wordings: set[int] = set()
        for claim in claims:
            network = self._networks[claim.case.sender]
            if network and not self.is_suspect(claim):
                networks.add(network)
                wordings.add(claim.need.wording)
        return min(len(networks), len(wordings))

    def accepts(self, claims: Sequence[Claim]) -> bool:
        return any(map(self.is_vouched, claims)) or self.senders(claims) >= self.many


def _is_shown_as_code(need: Need) -> bool:
    """People do write about `alert(1)`, but in a code block."""
    return need.is_markdown and FieldType.MARKDOWN in need.cures


def _hostile(cases: Sequence[Case]) -> Iterable[Case]:
    fields: dict[tuple[str | None, int], set[str]] = defaultdict(set)
    for case in (case for case in cases if case.mark is not Mark.FALSE_ALARM):
        typed = [need for need in case.needs if need.cures]
        for need in typed:
            fields[case.sender, need.wording].add(need.subject)
        if (
            case.mark is Mark.ATTACK
            or case.is_hostile
            or any(need.is_probe and not _is_shown_as_code(need) for need in typed)
            or any(
                len(fields[case.sender, n.wording]) > _MOST_FIELDS_FOR_ONE_PAYLOAD for n in typed
            )
        ):
            yield case
