"""Which names hold secrets, and which values look like one whatever their name."""

import re
from urllib.parse import unquote

from xssguard.text.names import (
    DIALOGS,
    EVALUATORS,
    PROBE,
    RAW_TEXT_ELEMENTS,
    TIMERS,
    WINDOWS,
    any_of,
)
from xssguard.text.patterns import PatternSet


def _word(pattern: str) -> str:
    return f"(?:^|[^a-z])(?:{pattern})(?:$|[^a-z])"


_PASSWORD = any_of(
    r"passw(?:or)?d|passphrase|passcode|secret|pwd|pswd?",
    r"(?:new|old|user|admin|db|my|login|confirm|re)(?:pass|pw)(?:$|[^a-z])",
    _word("pass|pw"),
)
_TOKEN = any_of(
    r"token|credential|authorization|signature|csrf|xsrf|sess(?:ion)?[-_ ]?id",
    r"(?:api|access|private|auth|license|session)[-_ ]?key",
    _word("pin|otp|totp|jwt|sid|sig|auth|session|cvv|cvc|nonce"),
)
_OTHER_PASSWORD = any_of(
    r"passw|kennwort|wachtwoord|mot.?de.?passe|contrase[nñ]|palavra.?passe|l[oö]senord|passord",
    r"adgangskode|kodeord|salasana|jelsz[oó]|has[lł]o|lozinka|slapta[zž]|kata.?sandi|m[aậ]t.?kh[aẩ]u",
    r"парол|κωδικ|סיסמ|كلمة.?(?:المرور|السر)|رمز|पासवर्ड|รหัสผ่าน|密[码碼]|口令|パスワード|暗証|비밀번호|암호",
    _word("mdp|senha|clave|heslo|geslo|parol[ae]?|[sş]ifre|mima|psk|mnemonic"),
)
_OTHER_SECRET = any_of(
    r"cookie|session|authoriz|card.?n(?:um|o$)|credit.?card|security.?(?:code|answer)",
    r"(?:recovery|backup).?(?:code|key|phrase)|seed.?phrase|connection.?string",
    _word("cc.?num(?:ber)?|iban|ssn|dsn"),
)
# Too common to hide a whole field for, but inside a URL their values are often credentials.
_OFTEN_SECRET = r"(?:^|[^a-z])(?:code|key|sess|ticket)s?[\d\[\]]{0,8}$"
_KINDS = (_PASSWORD, _TOKEN, _OTHER_PASSWORD, _OTHER_SECRET, _OFTEN_SECRET)
_NAMES = PatternSet(([kind] for kind in _KINDS), latin1=False)
_SECRET_KINDS = frozenset({_PASSWORD, _TOKEN})
_PASSWORD_KINDS = frozenset({_PASSWORD, _OTHER_PASSWORD})
_PRIVATE_KINDS = frozenset(_KINDS) - {_OFTEN_SECRET}
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_NAME_TAIL, _PATH_TAIL = 96, 256

_SHORTEST_PASSWORD, _LONGEST_PASSWORD = 6, 128
# A few words, and no more symbols than a person would add.
_PASSPHRASE = re.compile(r"(?=.{,80}\Z)(?!(?:.*?[^\w @\n]){7})(?:\S*?[^\W_]\S*+(?: |\Z)){2,8}")
_SYMBOL_OR_MIX = re.compile(r"[^\w\s./:-]|[A-Z][a-z]*+\d")
_PERCENT_ENCODED = re.compile(r"(?:[\w.~-]*+%[\dA-Fa-f]{2}){2,}+[\w.~-]*+")
_SMALL_WORD = re.compile(
    r"(?i)(?:^| )(?:an?|the|to|of|in|on|is|it|i|and|or|for|with|by|you|this|that|not|be|are|how) "
)
_URL_OR_DOCUMENT = re.compile(
    r"""(?s)(?:[a-z]++:)?//\w|/[a-z]++[/?.]|[\[{]++"[\w$@-]++"[:,]|<(\w++)\b.*</\1>\Z"""
)
_ELEMENTS = any_of(
    *RAW_TEXT_ELEMENTS,
    "svg|img|image|body|input|form|object|embed|link|meta|base|div|span|video|audio|details",
    "marquee|math|html|table|button|frame|frameset|applet|xml|xss|code|pre",
)
_CALLS = any_of(*DIALOGS, *EVALUATORS, *TIMERS, "expression|fetch|import|atob|unescape|url")
# Words of the web, each beside the syntax that makes it one.
_CODE = re.compile(
    any_of(
        rf"(?:</?|%3c(?:/|%2f)?|&lt;|x3c){_ELEMENTS}(?![a-z])",
        rf"{_CALLS}(?:[(`]|%28|&lpar;|\W\W?[(\[]|\.(?:call|apply)\()",
        r"""(?<=[(`])(?:\d++|"\w++"|'\w++'|/\w++/)[)`]""",
        r"on(?:error|load|click|focus|blur|toggle|start|begin|(?:mouse|key|pointer|anim)[a-z]++)",
        r"(?:src|href|style|class|action|data|value|name|type|(?<![^\s/\"'])on[a-z]{3,}+)=",
        rf"""\({PROBE}\)|\A{any_of(*WINDOWS)}\[["'/][^\]]*+\]""",
        r"""\A["'`][-+*;)}]++[\w.]++\(.*\)(?:;?//|[-+*;]["'`])\Z""",
        r"(?:java|vb|live)script:?|data:\w++/\w++|https?://[\w/.-]++",
        r"document\.\w++|window\.(?:name|location)|location\.(?:href|hash)|console\.log",
        r"fromcharcode|constructor|innerhtml|autofocus|__proto__",
        r"\.(?:addeventlistener|postmessage|sendbeacon|queryselector)\(|(?:local|session)storage\.",
        r"(?:(?:%|\\x|\\u00|&#x?)[\da-f]{2,7};?\w{,8}?){3,}",
    ),
    re.IGNORECASE,
)
_FEW_LETTERS = 3
_NOT_ALPHANUMERIC = re.compile(r"[\W_]++")


def is_secret_name(name: str) -> bool:
    """Whether such a field needs conclusive evidence. Only the last part of a dotted name counts.

    This relaxes inspection, so it stays narrow. To hide text, use `is_private_name`.
    """
    last = name[-_NAME_TAIL:].rstrip("[].").rpartition(".")[2]
    return not _SECRET_KINDS.isdisjoint(_kinds(last))


def is_private_name(name: str) -> bool:
    """Whether none of such a field's text may be shown. A parent's name covers what is in it."""
    return not _PRIVATE_KINDS.isdisjoint(_kinds(name))


def is_password_name(name: str) -> bool:
    """Whether people type it. Unlike a token that a server issued, it may hold any character."""
    return not _PASSWORD_KINDS.isdisjoint(_kinds(name))


def may_be_private_name(name: str) -> bool:
    return bool(_kinds(name))


def looks_like_password(text: str) -> bool:
    """One word, or a few that are no sentence, with at most one piece of known web code."""
    if len(text) <= 3 * _LONGEST_PASSWORD and _PERCENT_ENCODED.fullmatch(text):
        text = unquote(text)
    if not _SHORTEST_PASSWORD <= len(text) <= _LONGEST_PASSWORD or _URL_OR_DOCUMENT.match(text):
        return False
    if not text.isprintable() or not _SYMBOL_OR_MIX.search(text):
        return False
    if text.split() != [text] and (not _PASSPHRASE.fullmatch(text) or _SMALL_WORD.search(text)):
        return False
    rest, pieces_of_code = _CODE.subn("", text)
    letters = len(_NOT_ALPHANUMERIC.sub("", rest))
    return letters > 0 if not pieces_of_code else pieces_of_code == 1 and letters > _FEW_LETTERS


def is_web_code(text: str) -> bool:
    return _CODE.search(text) is not None and not looks_like_password(text)


def _kinds(name: str) -> list[str]:
    tail = name[-_PATH_TAIL:]
    folded = tail if tail.islower() else _WORD_BREAK.sub("_", tail).lower()
    return [_KINDS[index] for index in _NAMES.matches(folded.encode("utf-8", "replace"))]
