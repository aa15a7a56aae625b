"""A site's answer in a run of lessons: a sum over its values, with its part of the noise."""

import math
from typing import NamedTuple

import numpy as np

from xssguard.federation.protocol import randomness
from xssguard.federation.protocol.masks import Ring, ring_type
from xssguard.federation.protocol.messages import SpareNoise, Terms
from xssguard.federation.protocol.questions import UNIT, Question
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.values import SiteData


class Answer(NamedTuple):
    """`noise` is the deviation of all the noise in the vector, the spare part too."""

    vector: Ring
    noise: float = 0.0
    spare: SpareNoise | None = None


def tally(
    terms: Terms, question: Question, data: SiteData, ledger: Ledger, sites: int = 0
) -> Answer:
    """Missed attacks make an update, and honest values a vote."""
    is_update = terms.purpose == "update"
    values = [value for value in data.passed if value.label == is_update]
    grant = ledger.debit_shared(
        terms, [value.digest for value in values if value.is_private], sites
    )
    paid = [value for value in values if value.is_private and value.digest in grant.digests]
    counts = question.feature_sum(paid) if is_update else question.alarm_counts(paid)
    if grant.noise:
        counts += randomness.discrete_normal(len(counts), UNIT * grant.noise)
    spare = None
    if grant.spare:
        drawn = randomness.discrete_normal(len(counts), UNIT * grant.spare)
        counts += drawn
        spare = SpareNoise(vector=drawn.astype(ring_type(terms)).tobytes(), deviation=grant.spare)
    if is_update and question.with_open:
        counts = np.append(counts, question.open_sum(v for v in values if not v.is_private))
    return Answer(counts.astype(ring_type(terms)), math.hypot(grant.noise, grant.spare), spare)
