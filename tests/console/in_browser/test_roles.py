"""What each role is offered, and what it may do."""

import pytest
from consoles import LESSON, alert_for, request_with

from xssguard.console.store import policies, proposals
from xssguard.policy.issued import TypeCure

WATCH = TypeCure(route="/a", field="form:a", type="watch", reason="Staff only")
MARKS = {"Attack", "False alarm", "Unmark", "Undo"}
ADMINISTERS = {
    *("Apply this to shop", "Remove", "Roll back to before this", "Accept", "Reject"),
    *("Revoke", "New token", "Set role", "New password", "Add user"),
}
READS = {"Search", "Update the preview", "Download", "Export TOML"}
# Sends a page's own form, as somebody who has put a missing button back would.
FORCE = """([action, fields]) => {
    const form = document.querySelector("form[action='/logout']");
    form.action = action;
    for (const [name, value] of fields)
        form.append(Object.assign(document.createElement("input"), {type: "hidden", name, value}));
}"""


@pytest.mark.parametrize(
    ("role", "offered", "statuses"),
    [
        ("viewer", READS, [403, 403]),
        ("analyst", READS | MARKS, [200, 403]),
        ("admin", READS | MARKS | ADMINISTERS, [200, 200]),
    ],
)
def test_each_role_is_offered_and_allowed_only_its_share(site, role, offered, statuses):
    tab, [alert] = getattr(site, role), site.send(alert_for(request_with(LESSON), observer="shop"))
    page = site.analyst.alert(alert).click("button.false-alarm").page.url.partition("?")[0]
    policies.add(site.database, [WATCH], "test")
    proposals.add(site.database, [WATCH.model_copy(update={"route": "/b"})], "test")
    own = page.removeprefix(site.url)
    paths = "/alerts", own, f"{own}/exception", "/history", "/policy", "/policy/proposals"
    seen = {b for path in (*paths, "/setup", "/team") for b in tab.peek(path, "main button")}
    assert seen - {""} == offered

    forms = [
        ["/alerts/label", [["id", own.rpartition("/")[2]], ["label", "attack"]]],
        ["/policy", [["restore", "0"]]],
    ]
    for form, status in zip(forms, statuses, strict=True):
        tab.open("/history").page.evaluate(FORCE, form)
        assert tab.click(".rail button").answer.status == status
    assert len(site.viewer.peek("/history", ".samples li")) == 2 + statuses.count(200)


def test_a_person_is_added_and_removed_with_their_session_and_their_tokens_shown(site):
    admin = site.admin.open("/team")
    admin.page.fill(".grow[name=name]", "leaver")
    admin.page.select_option(".card.row [name=role]", "admin")
    leaver = site.tab(admin.click("text=Add user").texts("pre")[0]).open("/setup")
    [cookie] = leaver.page.context.cookies()
    assert (cookie["httpOnly"], cookie["secure"]) == (True, site.url.startswith("https:"))
    leaver.page.fill("[name=name]", "theirs")
    leaver.click("text=New token")

    admin.open("/team").click("li:has-text('leaver') >> text=Remove")
    assert "revoke them under Set-up: theirs." in admin.texts(".warning")[0]
    assert admin.click("button.primary").texts(".badge") == ["Its maker was removed"]
    assert leaver.open("/").page.url == f"{site.url}/login"
    assert leaver.log_in().answer.status == 401
