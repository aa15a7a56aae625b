"""ModSecurity and the libinjection inside it, from Debian's packages."""

import ctypes
import json
import re
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from itertools import chain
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


def xss_configuration():
    return configuration(_XSS_RULES) + "SecRuleRemoveById 200002-200007\n"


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
        text = xss_configuration()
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
        return self._flags(chain.from_iterable(_decoded_parts(raw).values()))

    def _flags(self, parts):
        return any(self._is_xss(part, len(part)) for part in parts)


class Libddwaf:
    """Datadog's in-process firewall, with the XSS rules of its default set."""

    name = "libddwaf, its XSS rules"
    # It reads no more of a list than 256 items.
    _LIST = 250

    def __init__(self, packages):
        appsec = packages / "ddtrace" / "appsec"
        self._library = library = ctypes.CDLL(next(appsec.rglob("libddwaf.so")))
        for name in ("get_default_allocator", "init", "context_init"):
            getattr(library, f"ddwaf_{name}").restype = c_void_p
        self._allocator = c_void_p(library.ddwaf_get_default_allocator())
        rules = json.loads((appsec / "rules.json").read_bytes())
        wanted = [rule for rule in rules["rules"] if rule["tags"]["type"] == "xss"]
        rule_set = self._object({"version": rules["version"], "rules": wanted})
        self._handle = c_void_p(library.ddwaf_init(rule_set, None))

    def _object(self, data):
        made, text = ctypes.create_string_buffer(64), json.dumps(data).encode()
        self._library.ddwaf_object_from_json(made, text, len(text), self._allocator)
        return made

    def flags_value(self, text):
        return self._flags({"server.request.body": {"q": text}})

    def flags_request(self, raw):
        """Each part goes to the address that Datadog's own libraries use."""
        path, query, _, named, body = (
            [part.decode("utf-8", "replace") for part in parts]
            for parts in _decoded_parts(raw).values()
        )
        addresses = {"query": self._lists(query), "body": self._lists(body)}
        addresses["path_params"] = "".join(path).split("/")
        addresses["headers.no_cookies"] = dict(zip(("referer", "user-agent"), named, strict=True))
        return self._flags({f"server.request.{name}": each for name, each in addresses.items()})

    def _lists(self, texts):
        return [texts[start : start + self._LIST] for start in range(0, len(texts), self._LIST)]

    def _flags(self, addresses):
        library, result = self._library, ctypes.create_string_buffer(64)
        context = c_void_p(library.ddwaf_context_init(self._handle, self._allocator))
        asked, microseconds = self._object(addresses), ctypes.c_uint64(10**7)
        code = library.ddwaf_context_eval(context, asked, self._allocator, result, microseconds)
        library.ddwaf_object_destroy(result, self._allocator)
        library.ddwaf_context_destroy(context)
        return code == 1


def _decoded_parts(raw):
    _, target, headers, body = _split(raw)
    named = {name.lower(): value for name, value in headers}
    path, _, query = target.partition(b"?")
    content_type = named.get(b"content-type", b"").lower()
    if content_type.startswith(_FORM):
        in_body = _pairs(body.replace(b"+", b" "), b"&")
    elif b"json" in content_type:
        in_body = [string[1:-1] for string in _JSON_STRING.findall(body)]
    else:
        in_body = [body]
    parts = {
        "path": [path],
        "query": filter(None, _pairs(query.replace(b"+", b" "), b"&")),
        "cookies": filter(None, _pairs(named.get(b"cookie", b""), b";")),
        "headers": [named.get(b"referer", b""), named.get(b"user-agent", b"")],
        "body": filter(None, in_body),
    }
    return {name: map(unquote_to_bytes, each) for name, each in parts.items()}


def _pairs(text, separator):
    return [part for pair in text.split(separator) for part in pair.split(b"=", 1)]
