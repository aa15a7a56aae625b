import json

import pytest

from xssguard.learn.evaluation.outcomes import Outcome, select
from xssguard.learn.evaluation.pictures import confusion_figure, draw_pictures, roc_figure
from xssguard.learn.evaluation.report import build_report
from xssguard.records.rows import Row

ODD_NAME = "$\\frac{$ 中文"
OUTCOMES = [
    *[Outcome(ODD_NAME, 1, 0.9, True, False)] * 3,
    Outcome(ODD_NAME, 1, 0.0, False, True),
    Outcome(ODD_NAME, 0, 0.8, True, False),
    *[Outcome("shop", 0, 0.1, False, False)] * 4,
]


def test_left_out_rows_are_counted_by_source():
    kept = Row(label=0, text="kept", source="shop")
    rows = [
        kept,
        Row(label=1, text="<B 1>", source="copies"),
        Row(label=1, text="?", source="shop", doubtful=True),
    ]
    selection = select(rows, exclude=[Row(label=0, text="%3Cb+2>")])
    assert selection.rows == [kept]
    report = json.loads(build_report("m", OUTCOMES, selection).to_json())
    overall, sources = report["overall"], report["sources"]
    assert (report["format"], overall["doubtful"], overall["excluded"]) == (1, 1, 1)
    assert overall["confusion"] == {"caught": 3, "missed": 1, "false_alarms": 1, "passed": 4}
    assert (overall["attacks_with_gaps"], overall["benign_with_gaps"]) == (1, 0)
    assert overall["auc"]["value"] == pytest.approx(0.75)
    assert (sources["copies"]["excluded"], sources["copies"]["accuracy"]) == (1, None)
    assert (sources["shop"]["recall"], sources["shop"]["false_alarm_rate"]["value"]) == (None, 0)


def test_pictures_show_the_reports_numbers():
    report = build_report("m", OUTCOMES, select([]))
    cells = [text.get_text() for text in confusion_figure(report.overall.confusion).axes[0].texts]
    assert cells == ["3\n75.00%", "1\n25.00%", "1\n20.00%", "4\n80.00%"]
    curve, _, point = roc_figure(report, OUTCOMES).axes[0].lines
    assert curve.get_xydata().tolist() == [[0, 0], [0, 0.75], [0.2, 0.75], [1, 0.75], [1, 1]]
    assert point.get_xydata().tolist() == [[0.2, 0.75]]


def test_one_label_leaves_no_stale_curve(tmp_path):
    for outcomes, names in (
        (OUTCOMES, ["confusion.png", "roc.png"]),
        (OUTCOMES[:3], ["confusion.png"]),
    ):
        draw_pictures(build_report("m", outcomes, select([])), outcomes, tmp_path)
        assert sorted(path.name for path in tmp_path.iterdir()) == names
        assert (tmp_path / names[-1]).read_bytes().startswith(b"\x89PNG")
