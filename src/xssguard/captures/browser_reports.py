"""Event traces and CSP reports as records."""

from collections.abc import Sequence
from urllib.parse import unquote

from xssguard.captures.named import Leaf, read_named, split_leaves
from xssguard.captures.records import Paths, Record, Value
from xssguard.errors import InputError
from xssguard.inputs.request import Request
from xssguard.records.traces import SOURCES, TRACE_KEYS, CspReport, Trace, read_report
from xssguard.verdict import Context

PAGE_ADDRESS = "page address"
_MARKS = {"format", "csp-report", "type"}


def may_be_report(paths: Paths) -> bool:
    return any(path[0] in _MARKS for path in paths if path)


def read_browser_report(number: int, kind: str, leaves: Sequence[Leaf]) -> Record | None:
    fields = {".".join(map(str, leaf.path)): leaf.text for leaf in leaves}
    try:
        report = read_report(fields)
    except InputError as error:
        record = read_named(number, kind, *split_leaves(leaves))
        record.unread = str(error)
        return record
    if report is None:
        return None
    if isinstance(report, Trace):
        kind, values = "event trace", [_trace_value(report)]
        taken = {fields.get(key) for key in TRACE_KEYS}
    else:
        kind, values = "CSP report", _csp_values(report)
        taken = {report.page, report.sample}
    record = Record(line=number, kind=kind, values=values, report=report)
    if isinstance(report, Trace):
        record.requests.append(Request("GET", report.page or "/"))
    # Anybody can send a report, so what it holds besides is inspected too.
    for path, text in leaves:
        if text not in taken:
            record.add(".".join(map(str, path)), text)
    return record


def _trace_value(trace: Trace) -> Value:
    evidence = f"text from {SOURCES[trace.source]} became code in the page"
    name = f"{trace.source} → {trace.sink}"
    return Value(name, trace.value, context=trace.context, evidence=evidence)


def _csp_values(report: CspReport) -> list[Value]:
    name, sample, context = report.directive, report.sample, Context.SCRIPT
    if report.blocked == "trusted-types-sink":
        name, _, sample = sample.partition("|")
        context = Context.HTML if "HTML" in name.partition(" ")[2] else Context.SCRIPT
    return [Value(name, sample, context=context), Value(PAGE_ADDRESS, unquote(report.page))]
