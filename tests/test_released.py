"""What the first release documented still works, and what it stored still opens."""

import json
import pkgutil
import shlex
import tarfile

import pytest
import torch
from support import ROOT
from typer.main import get_command
from typer.testing import CliRunner

from xssguard import Guard, Request
from xssguard.cli.main import build_app
from xssguard.console.store import alerts, credentials, labels, tallies
from xssguard.console.store.database import Database
from xssguard.federation.coordinator.checkpoint import RunState
from xssguard.federation.folders import CoordinatorFolder, SiteFolder
from xssguard.federation.site.ledger import Ledger
from xssguard.learn.data.files import read_rows
from xssguard.learn.training.checkpoints import Checkpoint
from xssguard.records.alerts import Alert
from xssguard.records.runs import read_report

RELEASED = ROOT / "tests/data/released"
ATTACK = "<svg onload=alert(1)>"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(RELEASED / "files.tar.xz") as archive:
        archive.extractall(folder, filter="tar")
    return folder


def run(*words):
    return CliRunner().invoke(build_app(words[:1]), list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize("name", (RELEASED / "imports.txt").read_text().split())
def test_documented_name_imports(name):
    assert pkgutil.resolve_name(name)


def test_documented_commands_and_their_options_exist():
    program = get_command(build_app())
    for line in (RELEASED / "commands.txt").read_text().splitlines():
        command, words = program, [word.strip("[]") for word in shlex.split(line)[1:]]
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        assert command.callback, line
        assert not (words and getattr(command, "commands", ()) and words[0][0] != "-"), line
        options = {
            name for option in command.params for name in option.opts + option.secondary_opts
        }
        assert {word for word in words if word.startswith("--")} <= options, line


def test_signed_bundle(files, tmp_path):
    key = files / "bundle.pub"
    assert run("model", "install", files / "bundle", tmp_path, "--key", key).exit_code == 0
    guard = Guard(model=files / "bundle")
    assert [guard.check(text).is_attack for text in (ATTACK, "hello")] == [True, False]


def test_configuration(files):
    guard = Guard(files / "xssguard.toml")
    modes = [guard.route(Request("GET", path)).mode for path in ("/", "/beta/page")]
    assert modes == ["block", "monitor"]


def test_data_set(files):
    rows = [(row.label, row.text) for row in read_rows(files / "rows.jsonl.gz")]
    assert rows == [(1, "<svg onload=f()>"), (0, "café \ud800")]


def test_alert(files):
    line = (files / "alerts.jsonl").read_text()
    assert json.loads(Alert.from_json(line).to_json()) == json.loads(line)


def test_trace(files):
    result = run("scan", files / "traces.jsonl", "--format", "jsonl")
    assert (result.exit_code, len(json.loads(result.stdout)["findings"])) == (1, 1)


def test_console_store(files):
    database = Database(files / "console.db")
    [[stored]] = alerts.stream(database, alerts.Filter())
    assert (stored.alert.id, stored.label) == ("a" * 32, "attack")
    assert [row.text for row in labels.labelled_rows(database)] == [ATTACK]
    token = (files / "console-token.txt").read_text()
    with database.reading() as connection:
        assert credentials.name_of(connection, credentials.Kind.INGEST, token)
        assert tallies.unreviewed(connection) == 0
        reason = stored.alert.findings[0].reason
        assert alerts.find(connection, alerts.Filter(q=f"{stored.alert.observer} {reason}"), 2)
    database.close()


def test_training_checkpoint(files):
    model = torch.nn.Linear(2, 1)
    optimiser = torch.optim.AdamW(model.parameters())
    assert Checkpoint(files / "checkpoint.safetensors", "run").restore(model, optimiser) == 3
    assert (model.weight.tolist(), optimiser.state[model.weight]["step"]) == ([[0.5, 0.5]], 1)


def test_coordinators_folder_and_checkpoint(files):
    home = CoordinatorFolder.open(files / "home")
    assert "Members: shop" in run("federate", "status", home.path).stdout
    state = RunState.load(home.run("spring"))
    assert (state.velocity.tolist(), state.pace) == ([1, 2.5], 0.5)
    assert state.model == (files / "checkpoint.safetensors").read_bytes()
    assert state.report.rounds == read_report(home.run("spring")).rounds


def test_sites_folder_and_ledger(files):
    site = SiteFolder.open(files / "shop")
    assert site.identity().name == "shop"
    assert site.invitation == CoordinatorFolder.open(files / "home").invitation
    assert Ledger(site.ledger, site.settings.privacy).epsilon() == pytest.approx(3.579071)
