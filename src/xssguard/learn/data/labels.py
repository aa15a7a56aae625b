"""The words with which published data sets say "XSS" and "benign"."""

ATTACK_WORDS = frozenset(
    {"1", "1.0", "true", "yes", "xss", "attack", "malicious", "anom", "anomalous", "bad"}
)
BENIGN_WORDS = frozenset(
    {"0", "0.0", "false", "no", "benign", "norm", "normal", "legal", "valid", "clean", "good"}
)


def parse_label(value: object, given: int | None = None) -> int:
    """The row's own label, or the one `given` for its file if it has none."""
    word = "" if value is None else str(value).strip().lower()
    if word in ATTACK_WORDS:
        return 1
    if word in BENIGN_WORDS:
        return 0
    if word:
        # Not quoted: in a row with shifted columns, this is traffic.
        raise ValueError("the label is unclear. Use 1 or xss for an attack, 0 or benign otherwise")
    if given is None:
        raise ValueError("the row has no label. Add one, or give --label for the whole file")
    return given
