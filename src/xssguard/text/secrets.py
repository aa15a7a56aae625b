"""Which field names hold passwords and tokens."""

import re

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_SECRET = re.compile(
    r"passw(?:or)?d|passphrase|passcode|secret|token|credential|authorization|signature|csrf|xsrf"
    r"|(?:api|access|private|auth|license|session)[-_ ]?key|sess(?:ion)?[-_ ]?id"
    r"|pwd|pswd?|(?:new|old|user|admin|db|my|login|confirm|re)(?:pass|pw)(?![a-z])"
    r"|(?<![a-z])(?:pass|pw|pin|otp|totp|jwt|sid|sig|auth|session|cvv|cvc|nonce)(?![a-z])"
)
_NAME_TAIL = 96


def is_secret_name(name: str) -> bool:
    """Judge the last part of a dotted name: `session.title` is no secret, `user.password` is."""
    last = name[-_NAME_TAIL:].rstrip("[].").rpartition(".")[2]
    return _SECRET.search(_WORD_BREAK.sub("_", last).lower()) is not None
