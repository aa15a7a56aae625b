"""Clean a labelled set as the word-vector LSTM paper does: by URL attributes and YARA rules."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cache
from urllib.parse import unquote_plus

import yara_x

from xssguard.detect.gate import is_inert
from xssguard.learn.mining import mine_rules, readings_of, to_yara
from xssguard.learn.models.ontology import load_ontology
from xssguard.learn.training.examples import encode
from xssguard.records.rows import Row
from xssguard.text.secrets import is_secret_name

_URL = re.compile(
    r"(?P<origin>https?://[^\s/?#\\\"'`<>]++|(?=/(?![/*])))(?P<path>[^?#]*+)\??(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_PARAMETER = re.compile(r"(?:^|(?<=[&#?]))([^&#?=]++)=([^&#]*+)")


class Fate(StrEnum):
    SHORTENED = "rows lost their site, path or secrets"
    EMPTIED = "rows held nothing else, and were dropped"
    URL_ATTRIBUTE = "attacks have a URL attribute that loads from outside or runs script"
    RULE = "other attacks match a rule"
    PARSED = "other attacks are settled by the parsers"
    DOUBTED = "other attacks show nothing, and are now marked doubtful"


def clean_rows(rows: Sequence[Row], generated: int) -> tuple[list[Row], Counter[Fate]]:
    """The rules are mined from these rows. No label changes, and both are shortened alike."""
    scanner = yara_x.Scanner(yara_x.compile(to_yara(mine_rules(rows, generated).rules)))
    cleaned, fates = [], Counter[Fate]()
    for original in rows:
        row = keep_payload(original)
        if row != original:
            fates[Fate.SHORTENED if row.text else Fate.EMPTIED] += 1
            if not row.text:
                continue
        if row.label and not row.doubtful:
            fates[fate := _support(row, scanner)] += 1
            row = replace(row, doubtful=fate is Fate.DOUBTED)
        cleaned.append(row)
    return cleaned, fates


def keep_payload(row: Row) -> Row:
    """Take the site, path and secrets out of a URL or query, unless they could be the attack."""
    if row.raw is not None:
        return row
    text, kind = row.text, row.kind
    if kind != "query":
        if not (url := _URL.fullmatch(text)):
            return row
        if not _is_harmless(url["path"]):
            text = text.removeprefix(url["origin"])
        elif any(map(str.isspace, url["path"])):
            return row  # Prose that starts with an address.
        else:
            text, kind = url["rest"], "query"
    shortened = replace(row, text=_PARAMETER.sub(_without_secret, text), kind=kind)
    # An attack can lie across the parts, and show in none of them alone.
    return row if _is_harmless(shortened.text) and not _is_harmless(row.text) else shortened


def _without_secret(parameter: re.Match[str]) -> str:
    name, value = parameter.groups()
    return (
        f"{name}=" if is_secret_name(unquote_plus(name)) and _is_harmless(value) else parameter[0]
    )


def _is_harmless(text: str) -> bool:
    return all(map(is_inert, readings_of(Row(label=0, text=text))))


def has_url_attribute(text: str) -> bool:
    """Whether a tag has an address attribute that names another site, or a script's scheme."""
    return _url_attribute().search(text) is not None


@cache
def _url_attribute() -> re.Pattern[str]:
    classes = load_ontology().schema.classes
    attributes, schemes = (
        "|".join(word[:-1] for word, names in classes.items() if kind in names)
        for kind in ("AddressAttribute", "Scheme")
    )
    address = rf"[/\\]{{2}}|(?:https?|{schemes}):"
    return re.compile(rf"(?i)<[a-z][^<>]*?[\s/\"':;](?:{attributes})\s*+=[\s\"'`]*+(?:{address})")


def _support(row: Row, scanner: yara_x.Scanner) -> Fate:
    readings = list(readings_of(row))
    if any(map(has_url_attribute, readings)):
        return Fate.URL_ATTRIBUTE
    if any(scanner.scan(text.encode("utf-8", "replace")).matching_rules for text in readings):
        return Fate.RULE
    return Fate.PARSED if encode(row).conclusive else Fate.DOUBTED
