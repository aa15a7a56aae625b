import json

import pytest

from xssguard import Guard
from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import amend
from xssguard.detect.model.lessons import Lesson, features, from_json, to_json
from xssguard.errors import BundleError
from xssguard.text.windows import cut_window

MISSED = "parent.postMessage(localStorage.jwt, '*')"


def of(text):
    return features(cut_window(text.encode(), -1))


def test_stored_lessons_rely_on_these_features():
    assert sorted(of("<a b=12>")) == [1419, 3823, 4234, 7135, 7379]
    assert of('<A  B="7">') == of("<a b=12>")


def test_a_lesson_adds_findings_and_takes_none_away(tmp_path):
    lesson = Lesson("one", dict.fromkeys(sorted(of(MISSED)), 0.1))
    bundle = amend(Bundle.load(), tmp_path, [lesson])
    old, new = Guard(), Guard(model=tmp_path)
    assert (old.check(MISSED).is_attack, new.check(MISSED).is_attack) == (False, True)
    for text in ("<img src=x onerror=>", "Fill in the <form> and send it."):
        assert new.check(text).score == old.check(text).score
    # An earlier release refuses this version, and so never serves it without its lessons.
    assert bundle.manifest.format_version == 2
    assert amend(bundle, tmp_path, []).model_id == Bundle.load().model_id


@pytest.mark.parametrize("pair", [[-1, 0.5], [8192, 0.5], [1, -0.5], [1, float("nan")], ["x", 1]])
def test_a_weight_out_of_range_is_refused(pair):
    document = json.loads(to_json([Lesson("one", {})]))
    document["lessons"][0]["weights"] = [pair]
    with pytest.raises(BundleError, match=r"^file "):
        from_json(json.dumps(document).encode(), "file")
