import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xssguard.limits import Budget, Limits
from xssguard.text.decoding import MAX_LAYERS, readings
from xssguard.text.escapes import decode_entities
from xssguard.text.secrets import is_secret_name
from xssguard.text.tokens import decode_token
from xssguard.text.windows import END, PAD, START, WINDOW, cut_window, to_classes, window_start

MARKUP = '<img src="x" onerror=probe(1)>'
ENCODERS = {
    "percent": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "entities": html.escape,
    "decimal": lambda text: "".join(f"&#{ord(c):07d}" for c in text),
    "escapes": lambda text: "".join(f"\\u{ord(c):04x}" for c in text),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64url": lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "hex": lambda text: text.encode().hex(),
    "json": lambda text: json.dumps({"a": [1, text]}),
    "url": lambda text: "https://app.example/go?a=1&next=" + quote_plus(text),
}


def read(text):
    return {reading.text: reading.steps for reading in readings(text, Budget(Limits().work))}


@pytest.mark.parametrize("padding", ["", " <b>bold</b>" * 200], ids=["short", "long"])
@given(st.lists(st.sampled_from(sorted(ENCODERS)), max_size=3))
def test_stacked_encodings_are_undone(padding, names):
    text = original = MARKUP + padding
    for name in names:
        text = ENCODERS[name](text)
    found = read(text)
    assert found[text] == ()
    assert original in found


def test_a_long_form_is_undone_as_the_third_layer():
    original = "a + b; " * 400
    assert original in read(quote_plus(json.dumps({"a": quote_plus(original)})))


def test_an_outer_layer_is_undone_first_though_a_long_inner_one_saves_more():
    inner = "".join(f"&#x{ord(c):04x};" for c in 'a\n"b" ' * 100)
    assert inner in read(quote(json.dumps({"a": inner}), safe="&#;{}:"))


@pytest.mark.parametrize(
    ("text", "decoded", "steps"),
    [
        ("%253Cb%253E", "<b>", ("percent", "percent")),
        ("%u003cb%u003e", "<b>", ("percent",)),
        ("%c0%bcb%c0%be", "<b>", ("percent",)),
        ("\\74b\\x3e\\u{21}", "<b>!", ("script-escapes",)),
        ("a:\\65 xp\\r\\65ss", "a:express", ("css-escapes",)),
        ("new\t+Image(\n)", "new\t Image(\n)", ("plus",)),
        ('a b"\tonclick+="f', 'a b"\tonclick ="f', ("plus",)),
        ("javascript:throw+9", "javascript:throw 9", ("plus",)),
        ("+ADw-b+AD4-", "<b>", ("utf-7",)),
        ("＜b＞", "<b>", ("look-alikes",)),
        ("<scr\0ipt>", "<script>", ("invisible",)),
        ("on\u202eer\u2066ror\u061c=a", "onerror=a", ("invisible",)),
        ("<scr<!--esi-->i<!--esipt-->>", "<script>", ("edge-includes",)),
        ('o<esi:comment text=""/>n<esi:remove>x</esi:remove>cut=', "oncut=", ("edge-includes",)),
        ("al/* padding */ert", "alert", ("comments",)),
        ("o<x>nfocus=a", "onfocus=a", ("stripped-tags",)),
        ("&#" + "0" * 5000 + "60;b>", "<b>", ("entities",)),
        ("/go/state/PHN2ZyBvbmxvYWQ9YSgpPg", "<svg onload=a()>", ("base64",)),
    ],
)
def test_each_layer_is_named(text, decoded, steps):
    assert read(text)[decoded] == steps


@settings(max_examples=300)
@given(st.text(st.characters(codec="utf-8"), min_size=6), st.sampled_from(["base64", "base64url"]))
def test_base64_of_any_text_is_decoded(text, name):
    assert (text := text + "(\u2028)\xa0") in read(ENCODERS[name](text))


@pytest.mark.parametrize("length", range(8, 14))
def test_base64_of_short_ascii_is_decoded(length):
    text = "<b>" + "x" * (length - 3)
    assert text in read(ENCODERS["base64url"](text) + ".png")


def test_junk_after_base64_text_does_not_hide_it():
    token = base64.b64encode(MARKUP.encode() + b"\xff\xfe\x00").decode()
    assert MARKUP in read(token)


def test_text_that_an_editor_escaped_stays_escaped_but_its_attributes_do_not():
    found = read('<p><a href="&#106;s">x</a><code>&lt;script&gt;</code></p>')
    assert '<p><a href="js">x</a><code>&lt;script&gt;</code></p>' in found
    assert not any("<script" in text for text in found)


def test_a_redirect_loops_pile_of_layers_is_read_to_the_end():
    assert "<b" in read("%" + "25" * 60 + "3Cb")


def test_layers_past_the_bound_are_marked():
    text = MARKUP
    for _ in range(MAX_LAYERS + 1):
        text = ENCODERS["base64"](text)
    assert readings(text, Budget(Limits().work))[-1].unfinished


@given(st.text(st.characters() | st.sampled_from("%&#;\\ux0123<>\"'=+/*{}[]")))
def test_any_text_has_distinct_readings_and_one_class_for_each_character(text):
    found = readings(text, Budget(Limits().work))
    assert len({reading.text for reading in found}) == len(found)
    assert len(to_classes(text)) == len(text)


def test_a_window_marks_where_its_text_starts_and_ends():
    assert cut_window(b"ab", window_start(1, 2)) == bytes([START, 97, 98, END]) + bytes([PAD]) * 124
    long = b"a" * 500 + b"X"
    assert cut_window(long, window_start(500, 501)) == b"a" * (WINDOW - 2) + b"X" + bytes([END])


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "user.newPassword",
        "X-Api-Key",
        "Authorization",
        "PHPSESSID",
        "pin[]",
        "newpass",
        "userpwd",
        "psw",
    ],
)
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", ["passenger", "author", "shipping", "session.title", "design"])
def test_ordinary_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    ("document", "decoded"),
    [
        (json.dumps(["＜b＞"]), "<b>"),
        ('["PGI\\u002BPHN2Zy8\\u002B"]', "<b><svg/>"),
        ('{"a": "Pz8\\/PHN2Zy8+"}', "???<svg/>"),
        ('["\\u002bADw-b\\u002bAD4-"]', "<b>"),
    ],
)
def test_a_json_string_whose_only_punctuation_is_its_escapes_is_read(document, decoded):
    assert decoded in read(document)


def test_a_token_with_many_prefixes_gives_each_run_once():
    runs = b"".join(b"some printable text, no. %02d\xff\xff\xff" % n for n in range(10))
    token = b"x/" + b"AAAAAAAAAAA/" * 15 + base64.b64encode(runs)
    assert sum("printable" in text for _, text in decode_token(token)) == 10


@given(st.text(st.characters(min_codepoint=0x20, max_codepoint=0x7E), min_size=20), st.binary())
def test_printable_text_is_found_in_base64_after_any_bytes(text, junk):
    token = base64.b64encode(junk + b"<svg/>" + text.encode()).decode()
    assert any(text in reading for reading in read(token))


def test_json_is_decoded_whole_for_what_spans_its_strings():
    assert """["'+","+f()+","+'"]""" in read('["%27%2B","%2Bf()%2B","%2B%27"]')


def test_the_backslashes_of_json_are_undone_only_in_its_strings():
    inner = json.dumps({"b": "%41"})
    document = json.dumps({"a": inner})
    expected = {document, document.replace("%41", "A"), inner, '{"b": "A"}', "%41", "A"}
    assert set(read(document)) == expected


def test_a_token_under_an_escape_is_found_inside_json():
    token = quote(base64.b64encode(b"???<svg onload=f()>"), safe="")
    assert "%2F" in token
    assert "???<svg onload=f()>" in read(json.dumps({"a": token}))


@pytest.mark.parametrize("shift", range(4))
def test_references_are_undone_across_the_pieces_of_a_long_text(shift):
    text = "x" * shift + "&lt;&#65&amp;b" * 3000 + "<p>&lt;</p>" * 2000
    assert decode_entities(text) == "x" * shift + "<A&b" * 3000 + "<p>&lt;</p>" * 2000


@pytest.mark.parametrize("other", ["%20", "%20\n", "%20&amp;"])
def test_a_token_behind_a_plus_is_found_inside_json(other):
    token = base64.b64encode(b"<svg onload=f()>").decode().rstrip("=")
    assert "<svg onload=f()>" in read(json.dumps({"a": other, "b": "x+" + token}))
