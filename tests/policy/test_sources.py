import pytest
from policies import ATTACK, get, guard_with, write

from xssguard import Action
from xssguard.policy import sources

HEAD = 'mode = "monitor"\n'
ROUTE = '[[routes]]\npath = "/pay"\nmode = "block"\n'
PAYMENT = get("/pay", q=ATTACK)


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(sources, "SETTLE_SECONDS", 0)


def test_no_cut_of_a_policy_loads(tmp_path):
    guard, path = guard_with(tmp_path, HEAD + ROUTE), tmp_path / "xssguard.toml"
    whole = path.read_text()
    for cut in range(len(whole)):
        write(path, whole[:cut])
        guard.reload()
        assert guard.inspect(PAYMENT).action is Action.BLOCK, whole[:cut]


def test_a_writer_that_stalls_with_the_file_open_is_awaited(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CUT_SHORT_SECONDS", 0)
    guard = guard_with(tmp_path, "")
    with (tmp_path / "xssguard.toml").open("w") as file:
        print(f"version = 1\n{HEAD}", file=file, flush=True)
        assert [guard.reload(), guard.reload()] == [False, False]
        file.write(ROUTE)
    assert guard.reload()
    assert (guard.config.mode, guard.inspect(PAYMENT).action) == ("monitor", Action.BLOCK)


def test_a_writer_that_comes_back_while_the_file_settles_is_awaited(tmp_path, monkeypatch):
    guard = guard_with(tmp_path, "")
    path = write(tmp_path / "xssguard.toml", f"version = 1\n{HEAD}")
    with monkeypatch.context() as patch:
        patch.setattr(sources.time, "sleep", lambda _: write(path, f"version = 1\n{HEAD}{ROUTE}"))
        assert not guard.reload()
    assert guard.reload()
    assert guard.inspect(PAYMENT).action is Action.BLOCK


@pytest.mark.parametrize(
    ("section", "line"),
    [
        ("rules", 'rule {0} {{ strings: $a = "{0}" condition: $a }}\n'),
        ("intelligence", "{0}.example\n"),
    ],
)
def test_a_file_that_lost_its_end_loads_only_after_a_wait(tmp_path, monkeypatch, section, line):
    path = write(tmp_path / "entries", line.format("first") + line.format("second"))
    guard = guard_with(tmp_path, f'{section}.files = ["entries"]')
    write(path, line.format("first"))
    assert (guard.reload(), guard.check("https://second.example").is_attack) == (False, True)
    monkeypatch.setattr(sources, "CUT_SHORT_SECONDS", 0)
    assert (guard.reload(), guard.check("https://second.example").is_attack) == (True, False)


def test_a_shorter_file_that_is_renamed_into_place_loads_at_once(tmp_path):
    guard = guard_with(tmp_path, HEAD + ROUTE)
    write(tmp_path / "draft", f"version = 1\n{HEAD}").replace(tmp_path / "xssguard.toml")
    assert guard.reload()
    assert guard.inspect(PAYMENT).action is Action.ALERT
