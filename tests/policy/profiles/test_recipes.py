"""The recipes in docs/guides/profiles.md."""

import json
import re
from urllib.parse import urlencode

from policies import ATTACK, flagged, guard_with, post
from support import ROOT

GUIDE = (ROOT / "docs/guides/profiles.md").read_text("utf-8")
FORM = "application/x-www-form-urlencoded"


def recipe(folder, word):
    (text,) = (block for block in re.findall(r"```toml\n(.*?)```", GUIDE, re.S) if word in block)
    return guard_with(folder, text.removeprefix("version = 1\n"))


def test_wordpress_with_index_php_in_its_links_and_a_post_type_of_its_own(tmp_path):
    guard = recipe(tmp_path, "/index.php")

    def refused(path):
        return flagged(guard.inspect(post(json.dumps({"content": ATTACK}), path=path)))

    assert refused("/index.php/wp-json/wp/v2/posts/1") == []
    assert refused("/index.php/wp-json/wp/v2/comments") == ["json:content"]
    assert refused("/index.php/wp-json/wp/v2/recipes/1") == []
    assert refused("/index.php/wp-json/wp/v2/recipes/1?rest_route=/wp/v2/comments")


def test_a_field_is_taken_back_from_a_profile(tmp_path):
    guard = recipe(tmp_path, "form:subtitle")
    form = urlencode({"subtitle": ATTACK, "intro": ATTACK})
    request = post(form, FORM, "/admin/pages/3/edit/")
    assert flagged(guard.inspect(request)) == ["form:subtitle"]
