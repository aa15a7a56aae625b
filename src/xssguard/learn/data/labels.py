"""The words with which published data sets say "XSS", "benign" and "some other attack"."""

from typing import NamedTuple

from xssguard.records.tables import fold_name

XSS_WORDS = frozenset({"1", "1.0", "true", "yes", "xss", "attack", "malicious"})
BENIGN_WORDS = frozenset({"0", "0.0", "false", "no", "benign", "norm", "normal", "legal", "valid"})
# These do not say which attack it is, so they need an attack type beside them.
ANOMALY_WORDS = frozenset({"anom", "anomalous", "anomaly"})
XSS_TYPES = frozenset({"cross_site_scripting", "js_injection"})
NO_TYPES = frozenset({"none", "na", "n_a", "null"})
OTHER_ATTACKS = frozenset(
    {"sqli", "sql", "sql_injection", "cmdi", "command_injection", "path_traversal", "lfi", "xxe"}
)


class Label(NamedTuple):
    value: int
    doubtful: bool = False


XSS = Label(1)
BENIGN = Label(0)
# Missing an SQL injection is no miss, and flagging one is no false alarm.
OTHER_ATTACK = Label(0, doubtful=True)


def parse_label(value: object, given: int | None = None, attack_type: str = "") -> Label:
    """The row's own label, or the one `given` for its file. Errors never quote the row."""
    word = "" if value is None else str(value).strip().lower()
    typed = _parse_type(fold_name(attack_type))
    if not word:
        if typed is None and given is None:
            raise ValueError("the row has no label. Add one, or give --label for the whole file")
        return typed or Label(given or 0)
    if word in BENIGN_WORDS:
        if typed == XSS:
            raise ValueError("the label says benign, but the attack type says XSS")
        return typed or BENIGN
    if word in XSS_WORDS or word in ANOMALY_WORDS:
        if typed == BENIGN:
            raise ValueError("the label says attack, but the attack type says benign")
        if typed is None and word in ANOMALY_WORDS:
            raise ValueError("an anomaly need not be XSS. Add an attack_type, or label it xss")
        return typed or XSS
    if fold_name(word) in OTHER_ATTACKS:
        return OTHER_ATTACK
    raise ValueError("the label is unclear. Use 1 or xss for an attack, and 0 or benign otherwise")


def _parse_type(name: str) -> Label | None:
    if not name:
        return None
    if name in XSS_TYPES or "xss" in name.split("_"):
        return XSS
    if name in BENIGN_WORDS or name in NO_TYPES:
        return BENIGN
    if name in OTHER_ATTACKS:
        return OTHER_ATTACK
    raise ValueError(
        f"the attack type is not xss, norm or one of {', '.join(sorted(OTHER_ATTACKS))}"
    )
