"""A new Wagtail project with articles and snippets, through its admin's forms and a browser."""

import contextlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from runtime_servers import Server, free_port

from applications.desk import (
    PASSWORD,
    USER,
    assert_shown_as_text,
    need_python_program,
    sending,
)
from applications.samples import ANALYTICS, BUTTON, FORM, JAVASCRIPT, PAGE, SCRIPT_TAG, SVELTE, VUE

NEW_ARTICLE = "/admin/pages/add/home/article/3/"
TEMPLATE = (
    "{% load wagtailcore_tags %}<h1>{{ page.title }}</h1>{{ page.intro|richtext }}{{ page.body }}"
)
# A hole for the tests of echoes. No round of work sends this field.
HOME_TEMPLATE = '{% extends "base.html" %}{% block content %}<a title="{{ request.GET.ref|safe }}">'
HOME_TEMPLATE += "Home</a>{% endblock %}"
SETTINGS = """
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
WAGTAILADMIN_BASE_URL = "http://127.0.0.1"
WAGTAILEMBEDS_FINDERS = []
WAGTAIL_AUTOSAVE_INTERVAL = 0  # It would race with the browser's clicks.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
"""
INSTALL = f"""
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection

connection.cursor().execute("PRAGMA synchronous = OFF")
call_command("makemigrations", "home", verbosity=0)
call_command("migrate", verbosity=0)
User.objects.create_superuser("{USER}", password="{PASSWORD}")
"""


@contextlib.contextmanager
def start():
    python = need_python_program("wagtail")
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        subprocess.run([python.with_name("wagtail"), "start", "shop", folder], check=True)
        shutil.copy(Path(__file__).with_name("wagtail_site") / "models.py", f"{folder}/home")
        Path(folder, "home/templates/home/article.html").write_text(TEMPLATE)
        Path(folder, "home/templates/home/home_page.html").write_text(HOME_TEMPLATE)
        Path(folder, "shop/settings/local.py").write_text(SETTINGS)
        manage = [python, "manage.py"]
        env = {"DJANGO_SETTINGS_MODULE": "shop.settings.dev"}
        subprocess.run([*manage, "shell", "--command", INSTALL], cwd=folder, env=env, check=True)
        command = [*manage, "runserver", "--noreload", "--skip-checks", f"127.0.0.1:{port}"]
        with Server(folder, command, port, env) as server:
            yield server


def sign_in(desk):
    with desk.action("Sign in"):
        desk.get("/admin/login/")
        submit(desk, "/admin/login/", {"username": USER, "password": PASSWORD})


def submit(desk, path, form, expect=302, **options):
    form = form | {"csrfmiddlewaretoken": desk.client.cookies["csrftoken"]}
    return desk.post(path, data=form, expect=expect, **options)


def rich_text(text):
    block = {"key": "a1b2c", "type": "unstyled", "text": text, "depth": 0, "data": {}}
    block |= {"inlineStyleRanges": [], "entityRanges": []}
    return json.dumps({"blocks": [block], "entityMap": {}})


def article(slug, intro="Fresh every week.", *blocks, publish=True):
    form = {"title": "Tea & <3 cake", "slug": slug, "intro": rich_text(intro)}
    form |= {"body-count": len(blocks), "comments-TOTAL_FORMS": 0, "comments-INITIAL_FORMS": 0}
    for n, (kind, value) in enumerate(blocks):
        form |= {f"body-{n}-type": kind, f"body-{n}-order": n, f"body-{n}-deleted": ""}
        if kind == "listing":
            form |= {f"body-{n}-value-language": "html", f"body-{n}-value-code": value}
        else:
            form[f"body-{n}-value"] = rich_text(value) if kind == "text" else value
    return form | ({"action-publish": "action-publish"} if publish else {})


def first_round(desk):
    sign_in(desk)
    slug = f"tea-{desk.mark}"
    with desk.action("Save a draft in plain words"):
        edit = submit(desk, NEW_ARTICLE, article(slug, publish=False)).headers["location"]
    with desk.action("Preview a code block"):
        form = article(slug, "A page", ("listing", PAGE))
        assert submit(desk, f"{edit}preview/", form, 200).json()["is_valid"]
    with desk.action("Publish a code block"):
        submit(desk, edit, form)
        assert_shown_as_text(desk.get(f"/{slug}/"), BUTTON)
    with desk.action("Publish rich text that mentions a script tag"):
        submit(desk, NEW_ARTICLE, article(f"{slug}-2", f"Put {SCRIPT_TAG} in the head."))
        assert_shown_as_text(desk.get(f"/{slug}-2/"), SCRIPT_TAG)
    with desk.action("Add a snippet with a script"):
        submit(desk, "/admin/snippets/home/embed/add/", {"name": "Counter", "markup": ANALYTICS})
    with desk.action("Search the site and the admin"):
        desk.get("/search/", query="tea & cake")
        desk.get("/admin/pages/search/", q="cake")
    with desk.action("Type about a tag and save in a browser"), desk.browser() as tab:
        tab.goto(NEW_ARTICLE)
        tab.fill("#id_title", f"Handlers {desk.mark}")
        tab.click(".public-DraftEditor-content")
        tab.keyboard.type(f"Avoid {BUTTON}")
        tab.wait_for_function("document.querySelector('#id_intro').value.includes('</button>')")
        with sending(tab, "onclick"):
            tab.click("button.action-save")


def second_round(desk):
    sign_in(desk)
    slug = f"cake-{desk.mark}"
    with desk.action("Preview a new page with a raw HTML block"):
        form = article(slug, "Order here", ("text", "Fill it in."), ("html", FORM), publish=False)
        assert submit(desk, f"{NEW_ARTICLE}preview/", form, 200).json()["is_valid"]
    with desk.action("Save a draft with a raw HTML block"):
        edit = submit(desk, NEW_ARTICLE, form).headers["location"]
    with desk.action("Autosave it"):
        assert submit(desk, edit, form, 200, headers={"Accept": "application/json"}).json()[
            "success"
        ]
    with desk.action("Publish a long article with several listings"):
        listings = [("listing", code) for code in (VUE, SVELTE, JAVASCRIPT)]
        submit(desk, edit, article(slug, "Three ways", ("text", f"Not {BUTTON}"), *listings))
        assert_shown_as_text(desk.get(f"/{slug}/"), "<script setup>")
    with desk.action("Leave a colleague a comment about a tag"):
        comment = {"text": f"Mention {SCRIPT_TAG}", "contentpath": "title", "position": ""}
        comment |= {"replies-TOTAL_FORMS": 0, "replies-INITIAL_FORMS": 0}
        comments = {f"comments-0-{name}": value for name, value in comment.items()}
        submit(desk, edit, article(slug) | comments | {"comments-TOTAL_FORMS": 1})
    with desk.action("Go back to an earlier revision"):
        history = desk.get(edit.replace("/edit/", "/history/"))
        submit(desk, re.findall(r"/admin/pages/\d+/revisions/\d+/revert/", history.text)[-1], form)
    with desk.action("Edit a snippet"):
        submit(desk, "/admin/snippets/home/embed/add/", {"name": "Order form", "markup": "Soon"})
        submit(desk, "/admin/snippets/home/embed/edit/1/", {"name": "Order form", "markup": FORM})
    with desk.action("Upload a price list"):
        upload = {"file": ("prices.csv", "tea,price\nAssam,<5\n", "text/csv")}
        submit(desk, "/admin/documents/add/", {"title": "Prices"}, files=upload)
    with desk.action("Add a redirect"):
        form = {"old_path": f"/old-{slug}", "redirect_link": "https://example.org/?from=shop"}
        submit(desk, "/admin/redirects/add/", form)
