"""The operator's YARA rules, matched against every reading of a field."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import yara_x

from xssguard import costs
from xssguard.detect.operator.files import read_text
from xssguard.detect.operator.rule_filter import RuleFilter
from xssguard.errors import ConfigError
from xssguard.inputs.fields import Field
from xssguard.limits import Budget
from xssguard.text.decoding import Reading
from xssguard.verdict import Finding, FindingKind

STARTER = Path(__file__).with_name("rules_starter.yar")


class Rules:
    """Each file is a namespace of its own. Conditions can read `place` and `field_name`."""

    def __init__(self, files: Iterable[Path], *, starter: bool = False) -> None:
        # An included file would change without a reload.
        compiler = yara_x.Compiler(relaxed_re_syntax=True, includes_enabled=False)
        compiler.define_global("place", "")
        compiler.define_global("field_name", "")
        sources = []
        for path in dict.fromkeys([STARTER, *files] if starter else files):
            try:
                if not (source := read_text(path)).strip():
                    raise ConfigError(f"{path} is empty. If that is meant, put a // comment in it.")
                sources.append(source)
                compiler.new_namespace(str(path))
                compiler.add_source(source, origin=str(path))
            except yara_x.CompileError as error:
                raise ConfigError(f"{path} is not valid YARA:\n{error}") from error
        self._rules = compiler.build()
        self.may_match = RuleFilter(sources).may_match

    def find(
        self,
        fields: Iterable[tuple[Field, Sequence[Reading]]],
        budget: Budget,
        findings: list[Finding],
    ) -> None:
        """Append one finding for each field and rule, so that running out of work loses none."""
        # A Scanner must be used and dropped by the thread that made it. One kept for later is
        # dropped elsewhere by a reload or a fork, and a new one costs only microseconds.
        scanner = yara_x.Scanner(self._rules)
        try:
            for field, readings in fields:
                scanner.set_global("place", field.place.value)
                scanner.set_global("field_name", field.name[:256].encode("utf-8", "replace"))
                seen = set()
                for reading in readings:
                    budget.spend(costs.RULE_SCAN + len(reading.text))
                    data = reading.text.encode("utf-8", "replace")
                    for rule in scanner.scan(data).matching_rules:
                        if (rule.namespace, rule.identifier) not in seen:
                            seen.add((rule.namespace, rule.identifier))
                            findings.append(_finding(field, reading, data, rule))
        finally:
            del scanner  # a traceback would carry it to whichever thread collects garbage


def _finding(field: Field, reading: Reading, data: bytes, rule: yara_x.Rule) -> Finding:
    start, end = min(
        ((m.offset, m.offset + m.length) for pattern in rule.patterns for m in pattern.matches),
        default=(0, len(data)),
    )
    description = dict(rule.metadata).get("description")
    return Finding(
        kind=FindingKind.RULE,
        place=field.place,
        name=field.name,
        in_name=field.in_name,
        steps=reading.steps,
        span=(len(data[:start].decode(errors="ignore")), len(data[:end].decode(errors="ignore"))),
        context=None,
        reason=f"rule {rule.identifier}" + (f": {description}" if description else ""),
        score=1.0,
        reading=reading.text,
        origin=field.origin,
    )
