import pytest
from support import ROOT
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.errors import ConfigError


def recipe(name, folder):
    words = ["recipe", name, "--out", str(folder)]
    return CliRunner().invoke(build_app(("recipe",)), words, catch_exceptions=False)


def test_files_are_named_and_never_overwritten(tmp_path):
    assert str(tmp_path / "xssguard.lua") in recipe("nginx", tmp_path).stdout.splitlines()
    with pytest.raises(ConfigError, match="exists already"):
        recipe("haproxy", tmp_path)
    assert not (tmp_path / "haproxy.cfg").exists()


def test_released_paths_still_lead_to_their_recipes(tmp_path):
    for name in ("caddy", "nginx-auth-request", "traefik-forward-auth"):
        recipe(name, tmp_path / name)
    written = {path.name: path.read_text() for path in tmp_path.glob("*/*")}
    written["traefik.yml"] = written.pop("routes.yml")
    assert {path.name: path.read_text() for path in ROOT.glob("examples/proxies/*")} == written
