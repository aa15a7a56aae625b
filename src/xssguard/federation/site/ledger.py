"""A site's privacy ledger: what it has spent, for good, and what it can still afford.

A value belongs to the period and the account in which it was first used, and is used in no other.
So each account of each period has the whole budget, and no value ever pays more than that.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from xssguard.federation.errors import BUDGET_SPENT, FederationError, RefusalError
from xssguard.federation.protocol.messages import Purpose, Terms
from xssguard.federation.protocol.settings import Plan, Privacy
from xssguard.federation.site.accounting import Allowance, Costs, step_cost, to_epsilon, total
from xssguard.federation.site.ledger_file import Charge, LedgerFile
from xssguard.federation.storage import FORMAT_VERSION, locked, read_model, write_model

# Less than this share of the budget buys nothing but noise.
_CRUMBS = 1e-4
_OF_THE_REST = 0.9


class Grant(NamedTuple):
    """Leave to use the values with these digests, if the site adds this much noise.

    It adds `spare` too, and may take that back once nearly all sites have survived the sum.
    """

    noise: float
    digests: set[str]
    spare: float = 0.0


class Ledger:
    def __init__(
        self, path: Path, privacy: Privacy, now: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self._path, self._privacy, self._now = path, privacy, now
        self._allowance = Allowance(privacy.epsilon, privacy.delta)

    def read(self) -> LedgerFile:
        try:
            return read_model(self._path, LedgerFile)
        except FileNotFoundError as error:
            raise FederationError(
                f"{self._path} is missing, so what this site has spent is unknown. Restore it."
            ) from error

    def charges(self) -> tuple[Charge, ...]:
        return self.read().charges

    def migrate(self, digests: Iterable[str]) -> None:
        """Version 1 did not say which values it had used, so all that the site holds count."""
        with locked(self._path.parent):
            if (book := self.read()).values is None and book.charges:
                self._write(book, values=dict.fromkeys(digests, (0, "update")))

    def epsilon(self, period: int | None = None, *, trusting: bool = True) -> float | None:
        """The most that any value has paid. None once anything has left without noise.

        Without `trusting`, only the noise that this site added itself is counted.
        """
        spent = self.by_period(trusting=trusting)
        chosen = [epsilon for number, epsilon in spent.items() if period in (None, number)]
        return None if math.inf in chosen else max(chosen, default=0.0)

    def by_period(self, *, trusting: bool = True) -> dict[int, float]:
        """The most that any value of each has paid. A release without noise makes it infinite."""
        accounts = defaultdict(list)
        for charge in (charge for charge in self.charges() if charge.steps):
            accounts[charge.period, charge.account].append(charge)
        spent: dict[int, float] = {}
        for (period, _), charges in accounts.items():
            epsilon = math.inf
            if all(charge.noise for charge in charges):
                costs = (_cost(c, c.noise if trusting else c.own_noise or c.noise) for c in charges)
                epsilon = to_epsilon(total(costs), self._privacy.delta)
            spent[period] = max(epsilon, spent.get(period, 0.0))
        return spent

    def period_end(self, book: LedgerFile) -> datetime | None:
        """None if no period is open. The next begins when a value is next used."""
        if not book.periods:
            return None
        end = book.periods[-1] + timedelta(days=self._privacy.period_days)
        return end if end > self._now() else None

    def allowance(self, account: Purpose, run: str, plan: Plan) -> float:
        """What a run that trains the hybrid may still spend."""
        book, whole = self.read(), self._allowance.whole
        if any((charge.run, charge.period) == (run, 0) for charge in book.charges):
            # Its values are closed, so more rounds would only add noise to what was paid for.
            raise RefusalError(f"for a run from before its upgrade, {BUDGET_SPENT}")
        in_all, by_run = self._spent(book, account, run)
        if (left := min(whole - in_all, plan.budget_share * whole - by_run)) < _CRUMBS * whole:
            raise RefusalError(BUDGET_SPENT)
        return left

    def debit(
        self, terms: Terms, digests: Collection[str], sampling_rate: float, steps: int
    ) -> Grant:
        """Record on disk a release for which the site adds all the noise itself."""
        with locked(self._path.parent):
            noise = 0.0
            if terms.plan.differential_privacy:
                rounds_left = max(1, terms.plan.rounds - terms.round + 1)
                share = self.allowance(terms.purpose, terms.run, terms.plan) / rounds_left
                noise = self._allowance.noise_for(share / steps, sampling_rate)
            paid = self._record(terms, digests, noise, sampling_rate=sampling_rate, steps=steps)
            return Grant(noise, paid)

    def noise_needed(self, account: Purpose, run: str, plan: Plan) -> float | None:
        """For one sum of a run of lessons. None if the period's budget does not cover the run."""
        if not plan.differential_privacy:
            return 0.0
        whole = self._allowance.whole
        in_all, by_run = self._spent(self.read(), account, run)
        a_sum = plan.budget_share * whole / (plan.rounds if account == "update" else 1)
        if not by_run:
            is_covered = in_all + plan.budget_share * whole <= whole
            return self._allowance.noise_for(a_sum) if is_covered else None
        # After a repeated round, the last makes do with most of what the run's share left over.
        left = whole - in_all
        amount = a_sum if left >= a_sum else _OF_THE_REST * left
        return self._allowance.noise_for(amount) if amount >= a_sum / 4 else None

    def debit_shared(self, terms: Terms, digests: Collection[str], sites: int = 0) -> Grant:
        """Record a sum whose noise the sites share. One that cannot pay still adds its part.

        Any third of the `sites` that this one knows may collude, however few the roster has.
        """
        with locked(self._path.parent):
            needed = self.noise_needed(terms.purpose, terms.run, terms.plan)
            noise = terms.noise if terms.plan.differential_privacy else 0.0
            kept, most = (noise / terms.trusted(n) ** 0.5 for n in (terms.nearly_all, terms.quorum))
            can_share = terms.plan.secure_sum and terms.most_colluding >= sites // 3
            if needed is not None and (self._privacy.own_noise or not can_share):
                noise = kept = most = max(most, needed)
            steps = int(needed is not None and noise >= needed)
            paid = self._record(terms, digests, noise, own_noise=kept or None, steps=steps)
            return Grant(kept, paid, spare=math.sqrt(most**2 - kept**2))

    def _period(self, book: LedgerFile, run: str) -> int:
        """A run stays in the period in which it began."""
        latest = len(book.periods)
        goes_on = any(c.steps and (c.run, c.period) == (run, latest) for c in book.charges)
        return latest if latest and (goes_on or self.period_end(book)) else latest + 1

    def _spent(self, book: LedgerFile, account: Purpose, run: str) -> tuple[float, float]:
        """In the run's period: by all runs, and by this one."""
        place = (self._period(book, run), account)
        charges = [c for c in book.charges if (c.period, c.account) == place and c.noise]
        costs = [(c.run, self._allowance.used_by(_cost(c, c.noise))) for c in charges]
        return sum(cost for _, cost in costs), sum(cost for name, cost in costs if name == run)

    def _record(
        self,
        terms: Terms,
        digests: Collection[str],
        noise: float,
        *,
        steps: int,
        sampling_rate: float = 1.0,
        own_noise: float | None = None,
    ) -> set[str]:
        book = self.read()
        if book.values is None and book.charges:
            raise FederationError(f"{self._path} has not been migrated.")
        period, values = self._period(book, terms.run), book.values or {}
        charge = Charge(
            account=terms.purpose,
            run=terms.run,
            round=terms.round,
            noise=noise,
            own_noise=own_noise,
            sampling_rate=sampling_rate,
            steps=steps,
            period=period,
        )
        place = (period, terms.purpose)
        paid = {digest for digest in digests if steps and values.setdefault(digest, place) == place}
        periods = (*book.periods, self._now())[: period if steps else len(book.periods)]
        self._write(book, charges=(*book.charges, charge), periods=periods, values=values)
        return paid

    def _write(self, book: LedgerFile, **changes: object) -> None:
        changed = book.model_copy(update=changes | {"format_version": FORMAT_VERSION})
        write_model(self._path, changed)


def _cost(charge: Charge, noise: float) -> Costs:
    return charge.steps * step_cost(charge.sampling_rate, noise)
