from pathlib import Path

import pytest
from support import ROOT

from xssguard.errors import ConfigError
from xssguard.policy.config import Config
from xssguard.policy.config_file import load_config

EXCEPTION = '[[exceptions]]\nroute = "/a"\nfield = "query:q"\nreason = "r"\nexpires = 2030-01-01\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "xssguard.toml"
        path.write_bytes(text if isinstance(text, bytes) else f"version = 1\n{text}".encode())
        return load_config(path)

    return load


def test_an_empty_policy_is_the_default(load):
    assert load("").model_dump() == Config().model_dump()


def test_the_example_loads_however_it_is_saved(load):
    text = (ROOT / "examples/xssguard.toml").read_text("utf-8")
    config = load(text.encode())
    assert config.routes[0].path == "/api/posts/{id}"
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == config


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load('[rules]\nfiles = ["a.yar", "/b.yar"]\n[alerts]\nfile = "log/alerts.jsonl"')
    assert config.rules.files == (tmp_path / "a.yar", Path("/b.yar"))
    assert config.alerts.file == tmp_path / "log/alerts.jsonl"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('mdoe = "block"', "mdoe: unknown key. Did you mean mode?"),
        ('mode = "sanitize"', "mode: should be 'monitor', 'sanitise' or 'block'"),
        ('on_gap = "allow"', "on_gap: should be 'block' or 'alert'"),
        ('[limits]\nmode = "monitor"', "limits.mode: unknown key. Move it above the first [table]"),
        ("[limits]\nfields = 0", "limits.fields: should be greater than 0"),
        ("[limits]\nfields = true", "limits.fields: should be a valid integer"),
        ('[[route]]\npath = "/"', "route: unknown key. Did you mean routes?"),
        ('[routes]\npath = "/"', "routes: should be a list of tables. Write [[routes]]"),
        ('[[routes]]\npath = "/"\nlimits.dept = 1', "routes[1].limits.dept: unknown key. Did you"),
        ('[[routes]]\nmode = "block"', "routes[1].path: missing"),
        ('[[routes]]\npath = "admin"', 'routes[1].path: a path starts with "/"'),
        ('[[routes]]\npath = "/a*"', 'routes[1].path: write "{name}"'),
        ('[[routes]]\npath = "/a/:id"', 'routes[1].path: write "{name}"'),
        ('[[routes]]\npath = "/a?b=1"', "routes[1].path: write the plain, decoded path"),
        ('[[routes]]\npath = "/{a}"\n[[routes]]\npath = "/{b}/"', "routes[1] and routes[2] both"),
        ('[fields]\ncomment = "html"', 'fields.comment: name a field as findings do, such as "'),
        ('[fields]\n"form:a" = "rich"', "should be 'text', 'html', 'markdown', 'secret', 'code'"),
        ('[fields]\nform = "ignore"', 'fields.form: add the name, as in "form:comment"'),
        ('trusted_proxies = ["0.0.0.0/0"]', "trusted_proxies[1]: trusting everybody"),
        ('trusted_proxies = ["10.0.0.1/8"]', "trusted_proxies[1]: 10.0.0.1/8 has host bits set"),
        ('trusted_proxies = "10.0.0.0/8"', "trusted_proxies: should be a list"),
        ("[[alerts.webhooks]]\nurll = 1", "alerts.webhooks[1].urll: unknown key. Did you mean url"),
        (EXCEPTION.replace('"r"', '" "'), "exceptions[1].reason:"),
        (EXCEPTION.replace("expires = 2030-01-01", ""), "exceptions[1].expires: missing"),
        (EXCEPTION.replace("2030-01-01", '"1/2/30"'), "exceptions[1].expires: should be a day"),
        (EXCEPTION.replace("query:q", "query:*"), "an exception is for one field"),
        ("mode = block", "not valid TOML: Invalid value (at line 2"),
        (b"", "has no version"),
        (b"version = 2\nnew_key = 1", "format version 2, but this release reads 1"),
        ("version = 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_errors_name_the_key_and_the_fix(load, text, message):
    with pytest.raises(ConfigError) as caught:
        load(text)
    assert message in str(caught.value)
    assert "xssguard.toml" in str(caught.value)


def test_an_error_does_not_repeat_a_webhook(load):
    with pytest.raises(ConfigError) as caught:
        load('[[alerts.webhooks]]\nurl = "ftp://hooks.example/s3cret"')
    assert "s3cret" not in str(caught.value)
    assert caught.value.__suppress_context__
