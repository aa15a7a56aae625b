"""Made-up requests that a guard inspects as it starts.

RE2 builds an automaton as text reaches it, and parsers and patterns are loaded when first needed.
Otherwise a worker's first users would pay for that, and each forked worker would pay again.
"""

import json
from functools import cache
from random import Random
from string import ascii_letters, ascii_lowercase, digits, hexdigits
from urllib.parse import quote

from xssguard.inputs.request import Request

_ALPHABETS = (ascii_lowercase, ascii_letters + digits, hexdigits, ascii_lowercase + "é中")
_WORDS = 600
_CODE = (
    "<a href='javascript:f(1)' onclick=f(1)>",
    '<p>Tea &amp; <b>cake</b>, "at four" (it\'s 50%)</p><iframe src=a> ${a(} {{b(}} /* c */',
    "top['a'+'b'](document.cookie); open(1)",
)
_PART = '--b\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\n{}\r\n--b--\r\n'


@cache
def first_requests() -> list[Request]:
    choices = Random(0).choices
    requests = [Request("GET", "/?a=" + quote(code)) for code in _CODE]
    for alphabet in _ALPHABETS:
        marks = choices("/.-_=:, ", k=_WORDS)
        words = ["".join(choices(alphabet, k=2 + n % 24)) + mark for n, mark in enumerate(marks)]
        requests.append(Request("POST", "/", {}, json.dumps(words)))
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    return [*requests, Request("POST", "/", headers, _PART.format("".join(map(chr, range(256)))))]
