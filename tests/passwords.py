"""Passwords as people and password managers make them, and the ways in which clients send them.

`python tests/passwords.py 10000` tries that many in each layout, and prints what leaked.
"""

import gzip
import json
import random
import string
import sys
from urllib.parse import quote, urlencode
from xml.sax.saxutils import escape, quoteattr

from xssguard import Guard, Request
from xssguard.alerts import redaction
from xssguard.alerts.describe import describe
from xssguard.captures.reader import read_records
from xssguard.captures.records import Record
from xssguard.federation.site.values import values_of
from xssguard.learn.data.importing.labelling import Labeller
from xssguard.records.rows import Row
from xssguard.scanning.judging import judge

ATTACK = "<svg onload=alert(1)>"
# Only the network finds this one, and it blames the whole window round it.
ATTEMPT = "<img src=x onerror=alert(1"
WORDS = (  # noqa: SIM905
    "summer dragon monkey tiger correct horse battery staple purple coffee winter london rocket "
    "sesame shadow master garden pepper silver orange maple falcon top open print self parent "
    "window secret online onion link body alert frame script"
).split()
SYNTAX = """<3 <> </ "> '> '; "; ${ {{ }} () `` ); '- "+ <! --> /* &# =" <a on= ('  (") ! @ # $ &"""


def make_password(rng):
    def word():
        text = rng.choice(WORDS)
        leet = text.translate(str.maketrans("aeo", "@30"))
        return rng.choice([text, text.title(), text.title(), text.upper(), leet])

    def symbols():
        return rng.choice(SYNTAX.split())

    number = str(rng.choice([rng.randrange(100), rng.randrange(1960, 2030)]))
    opening, closing = rng.choice(["<>", "()", "{}", '""', "''", "``", ("${", "}"), ("{{", "}}")])
    alphabet = string.ascii_letters + string.digits + string.punctuation
    makers = [
        lambda: "".join(rng.choices(alphabet, k=rng.randint(8, 40))),
        lambda: "".join(rng.choices(alphabet, k=rng.choice([12, 16, 20, 32, 64]))),
        lambda: word() + symbols() + word() + number + symbols(),
        lambda: word() + opening + word() + closing + number,
        lambda: rng.choice(" -._").join(word() for _ in range(rng.randint(3, 6))) + symbols(),
        lambda: " ".join([word(), opening + word() + closing, word(), word() + number]),
    ]
    return rng.choice(makers)()


def post(body, kind, headers=()):
    return Request("POST", "/api", [("Content-Type", kind), *headers], body)


def as_json(document):
    return post(json.dumps(document), "application/json")


def as_form(text):
    return post(text, "application/x-www-form-urlencoded")


def as_xml(text):
    return post(text, "application/xml")


def multipart(**fields):
    parts = (
        f'--b0\r\nContent-Disposition: form-data; name="{n}"\r\n\r\n{v}\r\n'
        for n, v in fields.items()
    )
    return post("".join(parts) + "--b0--\r\n", "multipart/form-data; boundary=b0")


def gzipped(text):
    kind = "application/x-www-form-urlencoded"
    return post(gzip.compress(text.encode()), kind, [("Content-Encoding", "gzip")])


def iis(cookie):
    fields = "date time cs-method cs-uri-stem cs-uri-query c-ip cs(Cookie) sc-status"
    line = f"2026-03-01 10:00:00 GET /s q=<script>alert(1)</script> 203.0.113.7 {cookie} 200"
    return f"#Fields: {fields}\n{line}\n"


SCIM = "urn:ietf:params:scim:schemas:core:2.0:User:password"
# Each gives a request, or the text of a log.
LAYOUTS = {
    "typed": lambda p: as_json({"type": "password", "value": p}),
    "JSON Patch": lambda p: as_json([{"op": "replace", "path": "/password", "value": p}]),
    "SCIM": lambda p: as_json({"Operations": [{"op": "replace", "value": p, "path": SCIM}]}),
    "value first": lambda p: as_json([{"value": p, "name": "password"}]),
    "XML field": lambda p: as_xml(f'<a><field name="password">{escape(p)}</field></a>'),
    "positional": lambda p: as_json({"method": "call", "params": ["sam", p]}),
    "other language": lambda p: as_form(urlencode({"benutzer": "sam", "kennwort": p})),
    "unknown name": lambda p: as_form(urlencode({"u": "sam", "p": p})),
    "database URL": lambda p: as_json({"url": f"postgres://user:{p}@host/db"}),
    "cut": lambda p: as_form(f"user=a&password=Tr0ub&{p}<svg/onload=f()>x"),
    "cut and gzipped": lambda p: gzipped(f"user=a&password=Tr0ub&{p}<svg/onload=f()>x"),
    "confirm": lambda p: as_form(urlencode({"password": p, "confirm": p, "bio": ATTACK})),
    "parent": lambda p: as_json({"pwd": {"new": p}, "bio": ATTACK}),
    "YAML": lambda p: post(f"login:\n  word: {p}\nbio: {ATTACK}\nagain: {p}\n", "application/yaml"),
    "XML neighbour": lambda p: as_xml(f"<a><w>{escape(p)}</w>{ATTACK}</svg><x>{escape(p)}</x></a>"),
    "IIS cookie": lambda p: iis(f"a={p.replace(' ', '+')};+b=1"),
    "YAML attempt": lambda p: post(f"word: {p}\nbio: {ATTEMPT}\nx: {p}\n", "application/yaml"),
    "unencoded": lambda p: as_form(f"user=o'neil&password={p}&next=/home"),
    "in the query": lambda p: Request("GET", f"/?q={quote(ATTACK)}&pw={p}"),
    "in the Referer": lambda p: Request(
        "GET", "/", {"Referer": f"http://a.example/?pw={p}&q={ATTACK}"}
    ),
    "mistyped": lambda p: as_form(urlencode({"password": "x", "confirm": p})),
    "login call": lambda p: as_json({"method": "user.login", "params": ["sam", p]}),
    "pair": lambda p: as_json([["user", "sam"], ["password", p]]),
    "form array": lambda p: as_form(urlencode({"f[0][value]": p, "f[0][name]": "password"})),
    "multipart": lambda p: multipart(pass1=p, note=f"{ATTACK} I typed {p}"),
    "XML attribute": lambda p: as_xml(f'<a><add value={quoteattr(p)} key="Password"/></a>'),
    "XML-RPC": lambda p: as_xml(
        f"<member><name>password</name><value><string>{escape(p)}</string></value></member>"
    ),
    "GraphQL": lambda p: as_json({"query": f"mutation {{ login(password: {json.dumps(p)}) }}"}),
    "JSON in a form": lambda p: as_form(urlencode({"d": json.dumps({"pwd": p, "bio": ATTACK})})),
    "JSON as a form": lambda p: as_form(json.dumps({"bio": ATTACK, "password": p})),
    "damaged JSON": lambda p: post(json.dumps({"senha": p, "b": ATTACK})[:-1], "application/json"),
    "header": lambda p: Request("GET", "/", {"X-Auth-Key": p}),
    "JSON log": lambda p: json.dumps({"event": {"value": p, "field": "password"}}) + "\n",
    "CSV": lambda p: f'user,wachtwoord,bio\nsam,"{p.replace(chr(34), chr(34) * 2)}",{ATTACK}\n',
}


def records_of(sent):
    if isinstance(sent, Request):
        return [Record(line=1, kind="request", requests=[sent])]
    blocks = [b"", sent.encode()]
    return list(read_records(lambda _: blocks.pop() if blocks else b"", "log"))


def outputs(guard, sent):
    """Every text that is shown or stored of it, with the name of its output."""
    labeller = Labeller(guard)
    for record in records_of(sent):
        labeller.add(record, "log")
        outcome = judge(guard, "log", record)
        for shown in outcome.findings:
            yield "scan", f"{outcome.route} {shown.field} {''.join(shown.excerpt or ())}"
    yield from (("row", row.text) for row in labeller.rows)
    if not isinstance(sent, Request):
        return
    verdict = guard.inspect(sent)
    for finding in verdict.findings:
        excerpt = "".join(redaction.excerpt(finding) or ())
        yield "redaction", f"{redaction.redact_field(finding)} {excerpt}"
    if verdict.findings:
        for shown in describe(verdict, sent, guard.route(sent), "http").findings:
            excerpt = "".join(shown.excerpt.model_dump().values()) if shown.excerpt else ""
            yield "alert", f"{shown.field} {excerpt}"
    head = b"".join(b"%s: %s\r\n" % header for header in sent.headers)
    raw = b"%s %s HTTP/1.1\r\n%s\r\n%s" % (sent.method.encode(), sent.target, head, sent.body)
    row = Row(label=0, kind="request", raw=raw)
    yield from (("federation", value.text) for value in values_of(row))


def leaks(guard, layout, passwords):
    for password in passwords:
        spellings = {password, json.dumps(password)[1:-1], escape(password), quote(password)}
        spellings.add(password.replace(" ", "+"))
        for output, text in outputs(guard, LAYOUTS[layout](password)):
            if any(spelling in text for spelling in spellings):
                yield password, output, text


def passwords(count, seed):
    rng = random.Random(seed)
    return [make_password(rng) for _ in range(count)]


if __name__ == "__main__":
    shared = Guard()
    for name in sys.argv[2:] or LAYOUTS:
        found = {leak[0]: leak for leak in leaks(shared, name, passwords(int(sys.argv[1]), name))}
        print(name, len(found), *list(found.values())[:8], sep="\n    ", flush=True)
