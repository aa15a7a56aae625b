"""From monitor mode through `tune` to block mode, in front of a real application."""

import pytest
from runtime_servers import ATTACK_QUERY, FORM, message, serve
from scan_helpers import run
from tuning_wiki import first_round, second_round, third_round, wiki, writing
from tunings import ATTACK

MONITOR = 'mode = "monitor"\n[alerts]\nfile = "alerts.jsonl"\n'
# No first-round request had code in a commit message, or a page four folders deep.
NEW_IN_THIRD_ROUND = {"Review", "Archive/2025/Q4/Retro"}


@pytest.fixture(scope="module")
def monitored(tmp_path_factory):
    """The running wiki, and a folder with the first round's capture and alerts."""
    folder = tmp_path_factory.mktemp("wiki")
    with wiki(folder / "site") as site:
        with serve(folder, site.url, config=MONITOR) as gateway, writing(gateway, site) as writer:
            first_round(writer)
        saved = (
            message(each.method, each.url.raw_path.decode(), each.headers.items(), each.content)
            for each in writer.sent
        )
        (folder / "round.http").write_bytes(b"".join(saved))
        yield site, folder


def blocking(monitored, folder, traffic):
    site, source = monitored
    status, _, err = run("tune", source / traffic, "--honest", "--out", folder / "tuned.toml")
    assert status == 0, err
    policy = (folder / "tuned.toml").read_text()
    return serve(folder, site.url, config=policy.removeprefix("version = 1\n"))


def refused_pages(round_of_work, gateway, site):
    with writing(gateway, site) as writer:
        round_of_work(writer)
    return {line.partition("/")[2].rpartition("/")[0] for line in writer.refused}


def test_a_policy_from_one_rounds_capture_passes_another(monitored, tmp_path):
    site, _ = monitored
    with blocking(monitored, tmp_path, "round.http") as gateway:
        assert not refused_pages(second_round, gateway, site)
        assert refused_pages(third_round, gateway, site) == NEW_IN_THIRD_ROUND
        assert gateway.ask("GET", f"/Home?{ATTACK_QUERY}").status == 403
        for path, field in [
            ("/Home/save", "commit"),
            ("/-/create", "pagename"),
            ("/-/a", "content"),
        ]:
            assert gateway.ask("POST", path, [FORM], f"{field}={ATTACK}").status == 403


def test_alerts_alone_miss_only_code_that_markdown_does_not_cover(monitored, tmp_path):
    site, _ = monitored
    with blocking(monitored, tmp_path, "alerts.jsonl") as gateway:
        assert refused_pages(second_round, gateway, site) <= {"Tools", "Incidents/Blank Checkout"}
        assert gateway.ask("POST", "/Home/save", [FORM], f"content={ATTACK}").status == 403
