"""Debian's WordPress on MariaDB, through its editors, its REST API and a visitor's comments."""

import contextlib
import getpass
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from runtime_servers import Server, free_port
from support import need_program

from applications.desk import PASSWORD, USER, inputs_of, sending
from applications.samples import ANALYTICS, BUTTON, FORM, JAVASCRIPT, PAGE, SCRIPT_TAG

SOURCE = Path("/usr/share/wordpress")
THEME = "twentytwentyone"
AJAX = "/wp-admin/admin-ajax.php"

SETTINGS = """<?php
define('DB_HOST', '127.0.0.1:%d');
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('WP_DEFAULT_THEME', '%s');
define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1'));
define('WP_SITEURL', WP_HOME);
// WordPress names its login cookies after its address, and it has two here.
define('COOKIEHASH', 'test');
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
ISOLATION = """<?php
add_filter('pre_http_request', fn() => new WP_Error('offline', 'No outside requests'));
add_filter('pre_wp_mail', '__return_true');
add_filter('pre_option_show_avatars', '__return_zero');
add_filter('wp_is_comment_flood', '__return_false', 99);
add_filter('should_load_remote_block_patterns', '__return_false');
remove_action('wp_head', 'print_emoji_detection_script', 7);
"""
INSTALL = f"""<?php
define('WP_INSTALLING', true);
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';
wp_install('Tea shop', '{USER}', 'ada@example.org', false, '', '{PASSWORD}');
update_option('permalink_structure', '/%postname%/');
update_option('rewrite_rules', '');
update_option('comment_previously_approved', 0);
"""


@contextlib.contextmanager
def start():
    php = [need_program("php"), "-d", "opcache.enable_cli=1"]
    if not SOURCE.is_dir():
        pytest.skip("wordpress is not installed")
    with tempfile.TemporaryDirectory() as folder, _database(Path(folder)) as database:
        root, port = Path(folder, "site"), free_port()
        shutil.copytree(SOURCE, root, ignore=shutil.ignore_patterns(".htaccess"))
        (root / "wp-config.php").write_text(SETTINGS % (database.port, THEME))
        (root / "wp-content/mu-plugins").mkdir()
        (root / "wp-content/mu-plugins/isolation.php").write_text(ISOLATION)
        (root / "wp-content/plugins/banner.php").write_text("<?php\n// Plugin Name: Banner\n")
        subprocess.run(php, input=INSTALL, cwd=root, text=True, check=True)
        command = [*php, "-S", f"127.0.0.1:{port}", "-t", root]
        with Server(folder, command, port, {"PHP_CLI_SERVER_WORKERS": "4"}) as server:
            yield server


def _database(folder):
    port, data = free_port(), folder / "data"
    (data / "wordpress").mkdir(parents=True)
    program = shutil.which("mariadbd", path="/usr/sbin") or need_program("mariadbd")
    options = [
        "--no-defaults",
        f"--datadir={data}",
        f"--socket={folder}/socket",
        f"--port={port}",
        f"--user={getpass.getuser()}",
        "--bind-address=127.0.0.1",
        "--skip-grant-tables",
        "--innodb-flush-log-at-trx-commit=0",
        "--innodb-log-file-size=8M",
    ]
    return Server(folder, [program, *options], port)


class Administrator:
    def __init__(self, desk, route):
        """`route` is how this site spells the address of a REST route."""
        self.desk, self.route = desk, route
        with desk.action("Sign in"):
            desk.get("/wp-login.php")
            desk.post("/wp-login.php", data={"log": USER, "pwd": PASSWORD}, expect=302)
            self.nonce = desk.get(AJAX, action="rest-nonce").text

    def rest(self, route, method="POST", **body):
        # WordPress's own client sends PUT like this.
        headers = {"X-WP-Nonce": self.nonce}
        headers |= {} if method == "POST" else {"X-HTTP-Method-Override": method}
        return self.desk.post(self.route % route, json=body, headers=headers).json()

    def edit_file(self, page, text):
        form = inputs_of(self.desk.get(f"/wp-admin/{page}"), "#template")
        form |= {"action": "edit-theme-plugin-file", "newcontent": text}
        assert self.desk.post(AJAX, data=form).json()["success"]


def html_block(code):
    return f"<!-- wp:html -->\n{code}\n<!-- /wp:html -->"


def code_block(code):
    shown = code.replace("&", "&amp;").replace("<", "&lt;")
    listing = f'<pre class="wp-block-code"><code>{shown}</code></pre>'
    return f"<!-- wp:code -->\n{listing}\n<!-- /wp:code -->"


def leave_comment(desk, post, text):
    form = {"comment_post_ID": post, "author": "Grace O'Neill", "email": "grace@example.org"}
    form |= {"comment": text, "url": "https://example.org/"}
    reply = desk.post("/wp-comments-post.php", data=form, headers={"Cookie": ""}, expect=302)
    return int(reply.headers["location"].rpartition("-")[2])


def first_round(desk):
    admin = Administrator(desk, "/wp-json%s")
    with desk.action("Publish a post with a Custom HTML block"):
        body = {"title": f"Our shop {desk.mark}", "content": html_block(ANALYTICS)}
        post = admin.rest("/wp/v2/posts", status="publish", **body)
        assert "dataLayer.push" in desk.get(f"/{post['slug']}/").text
    with desk.action("Autosave a post"):
        admin.rest(f"/wp/v2/posts/{post['id']}/autosaves", content=html_block(FORM))
    with desk.action("Add a Code block"):
        admin.rest(f"/wp/v2/posts/{post['id']}", "PUT", content=code_block(PAGE))
    with desk.action("Publish a page with a form"):
        admin.rest("/wp/v2/pages", title="Tea & cake", content=html_block(FORM), status="publish")
    with desk.action("Add a Custom HTML widget"):
        instance = {"raw": {"title": "Statistics", "content": ANALYTICS}}
        admin.rest("/wp/v2/widgets", id_base="custom_html", sidebar="sidebar-1", instance=instance)
    with desk.action("Edit a plugin"):
        code = f"<?php\n// Plugin Name: Banner\nfunction banner() {{ ?>{ANALYTICS}<?php }}\n"
        admin.edit_file("plugin-editor.php?plugin=banner.php&file=banner.php", code)
    with desk.action("Comment as a visitor, with escaped code"):
        leave_comment(desk, post["id"], f"Try <code>{SCRIPT_TAG.replace('<', '&lt;')}</code>")
        assert "&lt;script src" in desk.get(f"/{post['slug']}/").text
    with desk.action("Search the site"):
        assert post["slug"] in desk.get("/", s=f"shop {desk.mark}").text
    with desk.action("Save a Custom HTML block in a browser"), desk.browser() as tab:
        tab.goto("/wp-admin/post-new.php")
        tab.wait_for_selector(".editor-post-title")
        tab.evaluate(
            """content => {
                wp.data.dispatch("core/preferences").set("core/edit-post", "welcomeGuide", false)
                const block = wp.blocks.createBlock("core/html", {content})
                wp.data.dispatch("core/block-editor").insertBlocks(block)
            }""",
            ANALYTICS,
        )
        with sending(tab, "dataLayer"):
            tab.click(".editor-post-save-draft")


def second_round(desk):
    admin = Administrator(desk, "/index.php?rest_route=%s&_locale=user")
    with desk.action("Publish a post through ?rest_route="):
        body = {"title": f"Baskets {desk.mark}", "content": html_block(PAGE), "excerpt": "Baskets"}
        post = admin.rest("/wp/v2/posts", status="publish", **body)
    with desk.action("Save a reusable block through ?rest_route="):
        admin.rest("/wp/v2/blocks", title="Save button", content=html_block(BUTTON))
    with desk.action("Save a post in the classic editor"):
        page = desk.get("/wp-admin/post.php", post=post["id"], action="edit")
        form = inputs_of(page, "form.metabox-base-form")
        form |= {"post_title": body["title"], "content": FORM, "comment_status": "open"}
        desk.post("/wp-admin/post.php", data=form, expect=302)
        assert "validate(this)" in desk.get(f"/{post['slug']}/").text
    with desk.action("Autosave in the classic editor"):
        nonce = re.search(r'heartbeatSettings = \{[^}]*"nonce":"(\w+)"', page.text)[1]
        saved = {"post_id": post["id"], "post_type": "post", "_wpnonce": form["_wpnonce"]}
        saved |= {"content": f"<script>{JAVASCRIPT}</script>"}
        data = {f"data[wp_autosave][{name}]": value for name, value in saved.items()}
        reply = desk.post(AJAX, data={"action": "heartbeat", "_nonce": nonce, **data})
        assert reply.json()["wp_autosave"]["success"]
    with desk.action("Preview a legacy widget"):
        instance = {"raw": {"title": "", "content": FORM}}
        admin.rest("/wp/v2/widget-types/custom_html/encode", instance=instance)
    with desk.action("Save widgets in a browser"), desk.browser() as tab:
        tab.goto("/wp-admin/widgets.php")
        tab.wait_for_selector(".wp-block-widget-area [data-block]", state="attached")
        tab.evaluate(
            """content => {
                wp.data.dispatch("core/preferences").set("core/edit-widgets", "welcomeGuide", false)
                const area = wp.data.select("core/block-editor").getBlocks()[0].clientId
                const block = wp.blocks.createBlock("core/html", {content})
                wp.data.dispatch("core/block-editor").insertBlocks(block, 0, area)
            }""",
            BUTTON,
        )
        with sending(tab, "onclick"):
            tab.click(".edit-widgets-header__actions .is-primary")
    with desk.action("Save a widget and a style in the Customizer"):
        page = desk.get("/wp-admin/customize.php")
        settings = json.loads(re.search(r"_wpCustomizeSettings = (\{.*\});", page.text)[1])
        changes = {
            f"custom_css[{THEME}]": {"value": "nav > a { color: teal }"},
            "widget_block[90]": {"value": {"raw_instance": {"content": html_block(ANALYTICS)}}},
        }
        form = {
            "action": "customize_save",
            "wp_customize": "on",
            "nonce": settings["nonce"]["save"],
        }
        form |= {"customize_changeset_uuid": settings["changeset"]["uuid"]}
        form |= {"customized": json.dumps({name: each["value"] for name, each in changes.items()})}
        form |= {"customize_changeset_data": json.dumps(changes)}
        assert desk.post(AJAX, data=form).json()["success"]
    with desk.action("Preview a widget in the Customizer"):
        del form["action"], form["customize_changeset_data"]
        desk.post("/sample-page/", data=form | {"nonce": settings["nonce"]["preview"]})
    with desk.action("Edit a theme's script"):
        admin.edit_file(f"theme-editor.php?theme={THEME}&file=assets/js/polyfills.js", JAVASCRIPT)
    with desk.action("Comment as a visitor, with a link"):
        text = 'See <a href="https://example.org/?a=1&amp;b=2">this</a>, <em>if</em> n < 3.'
        comment = leave_comment(desk, post["id"], text)
    with desk.action("Reply to a comment, with escaped code"):
        text = f"Use <code>{BUTTON.replace('<', '&lt;')}</code>"
        admin.rest("/wp/v2/comments", post=post["id"], parent=comment, content=text)
