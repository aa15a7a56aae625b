"""The bundled model on corpus sources that it never trained on.

Each bound leaves a little room beyond the measured count, so only a clear loss fails.
"""

import pytest
from support import need_corpus

from xssguard.detect.bundle import Bundle
from xssguard.learn.data.corpus import read_sources
from xssguard.learn.data.files import read_rows
from xssguard.learn.evaluation.outcomes import judge

MOST_MISSES = {"libinjection": 12, "httpparams": 14}
MOST_FALSE_ALARMS = dict.fromkeys((*MOST_MISSES, "api-clients", "commonmark", "maths"), 2)


@pytest.mark.parametrize("name", MOST_FALSE_ALARMS)
def test_a_held_out_source(guard, name):
    uses = {source["name"]: source["use"] for source in Bundle.load().manifest.training["sources"]}
    assert uses[name] == "validation only"
    (source,) = (source for source in read_sources(need_corpus(), "train") if source.name == name)
    wrong = [0, 0]
    for row in read_rows(source.path):
        if not row.doubtful:
            verdict = judge(guard, row)
            wrong[row.label] += verdict.is_attack != bool(row.label) or bool(verdict.gaps)
    assert wrong[0] <= MOST_FALSE_ALARMS[name]
    assert wrong[1] <= MOST_MISSES.get(name, 0)
