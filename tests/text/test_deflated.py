import base64
import gzip
import json
import random
import tracemalloc
import zlib
from urllib.parse import quote, urlencode

import pytest

from xssguard import Request
from xssguard.limits import MIB

SAML = (
    '<samlp:AuthnRequest xmlns:samlp="urn:oasis:names:tc:SAML:2.0:protocol" ID="_4fee3b04" '
    'Version="2.0" AssertionConsumerServiceURL="https://sp.example/acs?tenant=7&amp;lang=en">'
    '<saml:Issuer xmlns:saml="urn:oasis:names:tc:SAML:2.0:assertion">{}</saml:Issuer>'
    '<samlp:NameIDPolicy AllowCreate="true"/></samlp:AuthnRequest>'
)
ATTACK = SAML.format("<img src=x onerror=track(7)>").encode()


def in_small_blocks(data):
    stream = zlib.compressobj(wbits=-15)
    blocks = (stream.compress(bytes([byte])) + stream.flush(zlib.Z_SYNC_FLUSH) for byte in data)
    return b"".join(blocks) + stream.flush()


PACKERS = {
    "bare": lambda data: zlib.compress(data, wbits=-15),
    "zlib": zlib.compress,
    "gzip": gzip.compress,
    "gzip members": lambda data: b"".join(gzip.compress(bytes([byte])) for byte in data),
    "small blocks": in_small_blocks,
    "junk after": lambda data: zlib.compress(data, wbits=-15) + b"\xff" * 30,
}
CARRIERS = {
    "query": lambda token: Request("GET", "/sso?" + urlencode({"SAMLRequest": token})),
    "referer": lambda token: Request(
        "GET", "/", {"Referer": "https://idp.example/?SAMLRequest=" + quote(token, safe="")}
    ),
    "json in json": lambda token: Request("POST", "/", {}, json.dumps([json.dumps({"a": token})])),
}


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize("packer", PACKERS)
def test_an_attack_is_found_and_an_honest_request_passes(guard, packer, carrier, encode):
    def judge(document):
        return guard.inspect(CARRIERS[carrier](encode(PACKERS[packer](document)).decode()))

    assert judge(ATTACK).is_attack
    assert judge(SAML.format("https://sp.example/metadata").encode()).is_clean


def test_long_deflated_text_is_not_cut_out_as_a_file_is(guard):
    def judge(data):
        token = base64.b64encode(gzip.compress(data)).decode()
        return guard.inspect(Request("POST", "/", {}, json.dumps({"state": token})))

    noise = random.Random(0).randbytes(2 * MIB)
    assert judge(noise[:8000].hex(" ", 3).encode() + ATTACK).is_attack
    assert judge(noise).is_clean


def test_wrapped_lines_are_joined(guard):
    (finding,) = guard.check(base64.encodebytes(zlib.compress(ATTACK)).decode()).findings
    assert "onerror=track(7)" in finding.reading


def test_random_tokens_are_clean(guard):
    rng = random.Random(0)
    tokens = [base64.b64encode(rng.randbytes(rng.randint(15, 300))).decode() for _ in range(2000)]
    assert guard.inspect(Request("POST", "/", {}, json.dumps(tokens))).is_clean


def test_a_bomb_is_a_gap_and_takes_little_memory(guard):
    token = base64.b64encode(zlib.compress(b" " * 32 * MIB + ATTACK)).decode()
    tracemalloc.start()
    verdict = guard.inspect(Request("POST", "/", {}, json.dumps([token])))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [gap.kind for gap in verdict.gaps] == ["too-much-work"]
    assert peak < 12 * MIB
