"""ModSecurity and the libinjection inside it, from Debian's packages."""

import ctypes
import re
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from urllib.parse import quote_plus, unquote_to_bytes

SETTINGS = Path("/etc/nginx/modsecurity.conf")
CRS_SETUP = Path("/etc/modsecurity/crs/crs-setup.conf")
CRS_RULES = Path("/usr/share/modsecurity-crs/rules")
# The XSS rules, with those that set up and add up their scores.
_XSS_RULES = "REQUEST-9[04][19]-*.conf"
_FORM = b"application/x-www-form-urlencoded"
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')


def configuration(pattern="*.conf"):
    """Debian's settings and the rule files that match: blocking, with no log and no telemetry."""
    replaced = r"(?m)^Sec(?:RuleEngine|Audit\w+|StatusEngine|UnicodeMapFile) .*\n"
    return "\n".join(
        [
            "SecRuleEngine On\nSecAuditEngine Off\nSecStatusEngine Off",
            f"SecUnicodeMapFile {SETTINGS.with_name('unicode.mapping')} 20127",
            re.sub(replaced, "", SETTINGS.read_text("utf-8")),
            *(f"Include {path}" for path in [CRS_SETUP, *sorted(CRS_RULES.glob(pattern))]),
            "",
        ]
    )


def _bind(name, result, *arguments):
    function = getattr(ctypes.CDLL("libmodsecurity.so.3"), name)
    function.restype, function.argtypes = result, arguments
    return function


def _split(raw):
    """As little as a peer needs, because the time that this takes is charged to it."""
    head, *body = _END_OF_HEAD.split(raw, 1)
    first, *lines = head.splitlines() or [b""]
    method, _, rest = first.partition(b" ")
    headers = [(name, value.strip()) for name, _, value in (x.partition(b":") for x in lines)]
    return method, rest.rpartition(b" ")[0], headers, b"".join(body)


class _Intervention(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("status", "pause")),
        *((name, c_void_p) for name in ("url", "log")),
        ("disruptive", c_int),
    )


class ModSecurity:
    name = "ModSecurity, CRS 3's XSS rules"

    def __init__(self):
        handle, data = c_void_p, (c_char_p, c_size_t)
        self._begin = _bind("msc_new_transaction", handle, handle, handle, handle)
        self._connect = _bind("msc_process_connection", c_int, handle, *[c_char_p, c_int] * 2)
        self._add_target = _bind("msc_process_uri", c_int, handle, *[c_char_p] * 3)
        self._add_header = _bind("msc_add_n_request_header", c_int, handle, *data, *data)
        self._add_body = _bind("msc_append_request_body", c_int, handle, *data)
        self._judge_head = _bind("msc_process_request_headers", c_int, handle)
        self._judge_body = _bind("msc_process_request_body", c_int, handle)
        self._decide = _bind("msc_intervention", c_int, handle, handle)
        self._end = _bind("msc_transaction_cleanup", None, handle)
        self._free = _bind("free", None, handle)

        self._engine = _bind("msc_init", handle)()
        # Without a callback, every match is printed.
        self._discard = ctypes.CFUNCTYPE(None, handle, handle)(lambda *_: None)
        _bind("msc_set_log_cb", None, handle, type(self._discard))(self._engine, self._discard)
        self._rules, error = _bind("msc_create_rules_set", handle)(), c_char_p()
        # These refuse a malformed body before the XSS rules have read it.
        text = configuration(_XSS_RULES) + "SecRuleRemoveById 200002-200007\n"
        add_rules = _bind("msc_rules_add", c_int, handle, c_char_p, handle)
        if add_rules(self._rules, text.encode(), ctypes.byref(error)) < 0:
            raise OSError(f"ModSecurity refused its rules: {error.value.decode()}")

    def flags_value(self, text):
        body = f"value={quote_plus(text, errors='surrogatepass')}".encode()
        return self._flags(b"POST", b"/", [(b"Content-Type", _FORM)], body)

    def flags_request(self, raw):
        return self._flags(*_split(raw))

    def _flags(self, method, target, headers, body):
        transaction, outcome = self._begin(self._engine, self._rules, None), _Intervention(200)
        self._connect(transaction, b"192.0.2.1", 40000, b"192.0.2.2", 80)
        self._add_target(transaction, target.replace(b"\0", b"%00"), method, b"1.1")
        for name, value in headers:
            self._add_header(transaction, name, len(name), value, len(value))
        self._judge_head(transaction)
        self._add_body(transaction, body, len(body))
        self._judge_body(transaction)
        self._decide(transaction, ctypes.byref(outcome))
        self._free(outcome.url)
        self._free(outcome.log)
        self._end(transaction)
        return outcome.status == 403


class Libinjection:
    """It judges one decoded string, so it gets a request's parts one at a time."""

    name = "libinjection"

    def __init__(self):
        self._is_xss = _bind("libinjection_xss", c_int, c_char_p, c_size_t)

    def flags_value(self, text):
        return self._flags([text.encode("utf-8", "surrogatepass")])

    def flags_request(self, raw):
        _, target, headers, body = _split(raw)
        named = {name.lower(): value for name, value in headers}
        path, _, query = target.partition(b"?")
        parts = [path, named.get(b"referer"), named.get(b"user-agent")]
        parts += _pairs(query.replace(b"+", b" "), b"&") + _pairs(named.get(b"cookie", b""), b";")
        content_type = named.get(b"content-type", b"").lower()
        if content_type.startswith(_FORM):
            parts += _pairs(body.replace(b"+", b" "), b"&")
        elif b"json" in content_type:
            parts += [string[1:-1] for string in _JSON_STRING.findall(body)]
        else:
            parts.append(body)
        return self._flags(map(unquote_to_bytes, filter(None, parts)))

    def _flags(self, parts):
        return any(self._is_xss(part, len(part)) for part in parts)


def _pairs(text, separator):
    return [part for pair in text.split(separator) for part in pair.split(b"=", 1)]
