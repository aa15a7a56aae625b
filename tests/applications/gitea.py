"""Gitea, through its forms, its API, git and a browser."""

import base64
import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from runtime_servers import Server, free_port
from support import need_program

from applications.desk import PASSWORD, USER, RefusedError, assert_shown_as_text, inputs_of, sending
from applications.samples import (
    BUTTON,
    FORM,
    JAVASCRIPT,
    PAGE,
    SCRIPT_TAG,
    SVELTE,
    SVG,
    VUE,
    fenced,
    inline,
)

SETTINGS = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[attachment]
ALLOWED_TYPES = */*
[log]
LEVEL = Warn
"""


@contextlib.contextmanager
def start():
    with tempfile.TemporaryDirectory() as folder:
        port, settings = free_port(), Path(folder, "app.ini")
        settings.write_text(SETTINGS.format(folder=folder, port=port))
        # A copy, because Gitea will not run as root, and `nobody` may not reach the original.
        command = [shutil.copy(need_program("gitea"), folder), "--config", settings]
        if os.geteuid() == 0:
            for path in (folder, settings):
                shutil.chown(path, "nobody")
            command[:0] = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        env = {"HOME": folder, "USER": "nobody", "PATH": os.defpath}
        account = ["--username", USER, "--password", PASSWORD, "--email", "ada@example.org"]
        for words in (["migrate"], ["admin", "user", "create", "--admin", *account]):
            subprocess.run([*command, *words], cwd=folder, env=env, check=True)
        with Server(folder, [*command, "web"], port, env) as server:
            yield server


class Repository:
    def __init__(self, desk):
        self.desk, self.path = desk, f"/{USER}/site-{desk.mark}"
        with desk.action("Sign in and create a repository"):
            desk.get("/user/login")
            desk.post("/user/login", data={"user_name": USER, "password": PASSWORD}, expect=303)
            page = desk.get("/repo/create")
            form = inputs_of(page, "form[action='/repo/create']")
            form |= {"repo_name": f"site-{desk.mark}", "auto_init": "on", "readme": "Default"}
            desk.post("/repo/create", data=form, expect=303)

    def submit(self, path, /, expect=None, upload=None, **form):
        headers = {"X-Csrf-Token": self.desk.client.cookies["_csrf"]}
        path, files = f"{self.path}/{path}", upload and {"file": upload}
        return self.desk.post(path, data=form, files=files, headers=headers, expect=expect)

    def page(self, path, **query):
        return self.desk.get(f"{self.path}/{path}", **query)

    def api(self, method, path, **body):
        path = path if path.startswith("/") else f"/repos{self.path}/{path}"
        return self.call(method, f"/api/v1{path}", json=body)

    def call(self, method, path, **options):
        return self.desk.send(method, path, auth=(USER, PASSWORD), **options)

    def commit(self, path, **form):
        own = inputs_of(self.page(path), "form.form-fetch-action, form.edit")
        return self.submit(path, **(own | {"commit_choice": "direct"} | form))

    def push(self, branch, files, message, *settings):
        with tempfile.TemporaryDirectory() as folder:

            def git(*words):
                who = ["user.name=Ada", "user.email=ada@example.org", *settings]
                command = ["git", *(word for each in who for word in ("-c", each)), *words]
                env = {"HOME": folder, "PATH": os.defpath}
                done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
                if "HTTP 403" in done.stderr:
                    raise RefusedError
                assert done.returncode == 0, done.stderr

            def remote(site):
                return site.replace("//", f"//{USER}:{PASSWORD}@") + f"{self.path}.git"

            self.desk.attempt(lambda site: git("clone", remote(site), "."))
            for name, text in files.items():
                Path(folder, name).write_text(text)
            git("add", ".")
            git("commit", "--message", message)
            self.desk.attempt(lambda site: git("push", remote(site), f"HEAD:refs/heads/{branch}"))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def first_round(desk):
    repository = Repository(desk)
    submit, page, api = repository.submit, repository.page, repository.api
    with desk.action("Open an issue with a fenced Vue component"):
        submit("issues/new", title="The counter stays at 0", content=fenced(VUE, "vue"))
        assert_shown_as_text(page("issues/1"), "<script setup>")
    with desk.action("Preview a comment with fenced HTML"):
        assert_shown_as_text(submit("markup", mode="comment", text=fenced(PAGE)), BUTTON)
    with desk.action("Comment with a tag in a code span"):
        submit("issues/1/comments", content=inline(SCRIPT_TAG))
        assert_shown_as_text(page("issues/1"), SCRIPT_TAG)
    with desk.action("Rename an issue"):
        submit("issues/1/title", title="The counter stays at 0 when n > 1")
    with desk.action("Write a wiki page with fenced HTML"):
        submit("wiki?action=_new", 303, title="Layout", content=fenced(PAGE), message="Add layout")
        assert_shown_as_text(page("wiki/Layout"), BUTTON)
    with desk.action("Create index.html in the editor"):
        repository.commit("_new/main/", tree_path="index.html", content=PAGE)
        assert_shown_as_text(page("src/branch/main/index.html"), BUTTON)
        assert page("raw/branch/main/index.html").headers["content-type"].startswith("text/plain")
    with desk.action("Edit index.html, and name a tag in the commit message"):
        message = f"Keep {SCRIPT_TAG} in the head"
        repository.commit("_edit/main/index.html", content=PAGE + FORM, commit_message=message)
        assert_shown_as_text(page("commits/branch/main"), SCRIPT_TAG)
    with desk.action("Upload about.html"):
        upload = submit("upload-file", upload=("about.html", PAGE, "text/html"))
        submit("_upload/main/", commit_choice="direct", files=upload.json()["uuid"])
        assert page("raw/branch/main/about.html").text == PAGE
    with desk.action("Search the code for a tag"):
        assert_shown_as_text(page("search", q=SCRIPT_TAG), SCRIPT_TAG)
    with desk.action("Search the issues for words"):
        assert "The counter" in page("issues", q="", state="open").text
        page("issues", q="counter stays")
    with desk.action("Push a branch with git"):
        repository.push("counter", {"Counter.vue": VUE}, "Add a counter")
    with desk.action("Open a pull request with a fenced component"):
        submit("compare/main...counter", title="Add a counter", content=fenced(VUE, "vue"))
        assert_shown_as_text(page("pulls/2"), "<script setup>")
    with desk.action("Comment on a line of the diff"):
        line = {"origin": "diff", "side": "proposed", "line": 1, "path": "Counter.vue"}
        submit("pulls/2/files/reviews/comments", content=inline(BUTTON), single_review="1", **line)
        assert_shown_as_text(page("pulls/2"), BUTTON)
    with desk.action("Publish a release with fenced HTML"):
        tag = {"tag_name": "v1.0", "tag_target": "main", "title": "First release"}
        submit("releases/new", 303, content=fenced(PAGE), **tag)
        assert_shown_as_text(page("releases"), BUTTON)
    with desk.action("Open an issue through the API"):
        api("POST", "issues", title="Blank page", body=fenced(PAGE))
    with desk.action("Create a file through the API"):
        api("POST", "contents/shop.html", content=encoded(PAGE), message="Add the shop")
    with desk.action("Search the code in a browser, and open a result"), desk.browser() as tab:
        tab.goto(f"{repository.path}/search")
        tab.fill("input[name=q]", BUTTON)
        with sending(tab, "onclick"):
            tab.press("input[name=q]", "Enter")
        with sending(tab, "/src/"):
            tab.click(".repository a[href*='/src/'][href$='index.html']")


def second_round(desk):
    repository = Repository(desk)
    submit, page, api = repository.submit, repository.page, repository.api
    with desk.action("Push uncompressed pages with git"):
        files = {"form.html": FORM, "basket.js": JAVASCRIPT, "App.svelte": SVELTE}
        repository.push("main", files, "Add the form", "core.compression=0")
    with desk.action("Push a pack that is sent in chunks"):
        files = {"noise.txt": secrets.token_hex(1 << 20), "spinner.svg": SVG}
        repository.push("spinner", files, "Add a spinner")
    with desk.action("Attach a page that shows the fault"):
        upload = submit("issues/attachments", upload=("fault.html", FORM, "text/html"))
        served = desk.get(f"/attachments/{upload.json()['uuid']}")
        assert served.headers["content-type"].startswith("text/plain")
    with desk.action("Preview and open an issue in a browser"), desk.browser() as tab:
        tab.goto(f"{repository.path}/issues/new")
        tab.fill("#issue_title", "The form does not validate")
        tab.fill("textarea[name=content]", fenced(FORM))
        with sending(tab, "onsubmit"):
            tab.click("[data-tab-for=markdown-previewer]")
        with sending(tab, "/issues/new"):
            tab.click("#new-issue button.primary")
    with desk.action("Edit an issue"):
        number = api("POST", "issues", title="Slow basket", body="It is slow.").json()["number"]
        submit(f"issues/{number}/content", content=fenced(JAVASCRIPT, "js"), content_version=0)
    with desk.action("Comment through the API"):
        comment = api("POST", f"issues/{number}/comments", body=fenced(SVELTE, "svelte")).json()
    with desk.action("Edit a comment"):
        submit(f"comments/{comment['id']}", content=fenced(FORM), content_version=0)
    with desk.action("Edit a comment through the API"):
        api("PATCH", f"issues/comments/{comment['id']}", body=inline(BUTTON))
    with desk.action("Plan a milestone"):
        submit("milestones/new", 303, title="No inline handlers", content=inline(BUTTON))
        assert_shown_as_text(page("milestones"), BUTTON)
    with desk.action("Start a project"):
        submit("projects/new", 303, title="Clean-up", content=inline(SCRIPT_TAG))
        assert_shown_as_text(page("projects"), SCRIPT_TAG)
    with desk.action("Write a wiki page through the API"):
        api("POST", "wiki/new", title="Forms", content_base64=encoded(fenced(FORM)))
    with desk.action("Edit a wiki page"):
        submit("wiki/Forms?action=_edit", 303, title="Forms", content=fenced(SVELTE, "svelte"))
    with desk.action("Preview the changes to a file"):
        assert_shown_as_text(submit("_preview/main/form.html", content=FORM + BUTTON), BUTTON)
    with desk.action("Change several files through the API"):
        files = [{"operation": "create", "path": "a.svelte", "content": encoded(SVELTE)}]
        api("POST", "contents", files=files, message=f"Replace {BUTTON}")
    with desk.action("Open a pull request through the API"):
        body = {"head": "spinner", "base": "main", "title": "Add a spinner"}
        pull = api("POST", "pulls", body=fenced(SVG, "xml"), **body).json()["number"]
    with desk.action("Review a pull request"):
        submit(f"pulls/{pull}/files/reviews/submit", type="comment", content=fenced(FORM))
    with desk.action("Review a pull request through the API"):
        remark = {"path": "spinner.svg", "new_position": 1, "body": inline(BUTTON)}
        api("POST", f"pulls/{pull}/reviews", event="COMMENT", body="One remark", comments=[remark])
    with desk.action("Publish a release with a file through the API"):
        release = api("POST", "releases", tag_name="v2", body=fenced(FORM)).json()["id"]
        assets = f"/api/v1/repos{repository.path}/releases/{release}/assets"
        repository.call("POST", assets, files={"attachment": ("demo.html", PAGE)})
    with desk.action("Render Markdown through the API"):
        assert_shown_as_text(api("POST", "/markdown", Text=inline(BUTTON), Mode="gfm"), BUTTON)
    with desk.action("Publish a generic package"):
        target = f"/api/packages/{USER}/generic/demo-{desk.mark}/1.0/demo.html"
        repository.call("PUT", target, content=PAGE)
    with desk.action("Search the code for a handler"):
        assert_shown_as_text(
            page("search", q='<img src="logo.png" onerror='), '<img src="logo.png"'
        )
