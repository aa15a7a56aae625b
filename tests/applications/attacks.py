"""Requests that must be refused in front of each application, with or without its profile."""

from typing import NamedTuple
from urllib.parse import urlencode

from applications.samples import fenced

SCRIPT = "<script>alert(document.cookie)</script>"
HANDLER = "<img src=x onerror=alert(1)>"
BREAK_OUT = '" autofocus onfocus="alert(1)'
SCRIPT_URL = "javascript:alert(1)"


class Attack(NamedTuple):
    """`field` is where the payload goes, as findings name it. `beside` are more of that place."""

    name: str
    target: str
    field: str
    payload: str = HANDLER
    method: str | None = None
    beside: tuple[tuple[str, str], ...] = ()

    def send(self, client, site):
        place, _, name = self.field.partition(":")
        values = dict([*self.beside, (name, self.payload)])
        if place == "query":
            joint = "&" if "?" in self.target else "?"
            return client.request(
                self.method or "GET", site + self.target + joint + urlencode(values)
            )
        body = {
            "form": {"data": values},
            "json": {"json": values},
            "filename": {"files": {name: (self.payload, "Hello")}},
        }
        return client.request(self.method or "POST", site + self.target, **body[place])


_REPOSITORY, _API = "/ada/site", "/api/v1/repos/ada/site"
_COMMENTS = f"{_REPOSITORY}/issues/1/comments"
_POST = "/wp-json/wp/v2/posts/1"
_PAGE = "/admin/pages/3/edit/"

ATTACKS = {
    "gitea": [
        Attack("search of repositories", "/explore/repos", "query:q", SCRIPT),
        Attack("search of issues", f"{_REPOSITORY}/issues", "query:q", BREAK_OUT),
        Attack("beside a search of code", f"{_REPOSITORY}/search?q=tea", "query:l"),
        Attack("redirect", "/user/login", "query:redirect_to", SCRIPT_URL),
        Attack("issue's title", f"{_REPOSITORY}/issues/new", "form:title"),
        Attack("issue's title in the API", f"{_API}/issues", "json:title", SCRIPT),
        Attack("wiki page's title", f"{_REPOSITORY}/wiki?action=_new", "form:title"),
        Attack("file's name", f"{_REPOSITORY}/_new/main/", "form:tree_path"),
        Attack("upload's name", f"{_REPOSITORY}/upload-file", "filename:file"),
        Attack("repository's description", "/repo/create", "form:description"),
        Attack("raw HTML in Markdown", _COMMENTS, "form:content"),
        Attack("raw HTML after a fence", _COMMENTS, "form:content", f"{fenced('1')}\n\n{SCRIPT}"),
        Attack("link in Markdown", _COMMENTS, "form:content", f"[Read on]({SCRIPT_URL})"),
        Attack("raw Markdown in the wiki", f"{_REPOSITORY}/wiki", "form:content", SCRIPT),
        Attack("raw Markdown in the API", f"{_API}/issues/1/comments", "json:body"),
        Attack("raw Markdown in a preview", f"{_REPOSITORY}/markup", "form:text"),
        Attack("odd path", f"{_REPOSITORY}/_new/%2e%2e/issues/1/comments", "form:content"),
    ],
    "wordpress": [
        Attack("search", "/", "query:s", SCRIPT),
        Attack("search in the API", "/wp-json/wp/v2/posts", "query:search"),
        Attack("redirect", "/wp-login.php", "query:redirect_to", SCRIPT_URL),
        Attack("post's title", _POST, "json:title"),
        Attack("post's title by ?rest_route=", "/?rest_route=/wp/v2/posts/1", "json:title"),
        Attack("post's title in the classic editor", "/wp-admin/post.php", "form:post_title"),
        Attack("comment", "/wp-comments-post.php", "form:comment", SCRIPT),
        Attack(
            "comment's link", "/wp-comments-post.php", "form:comment", f"<a href={SCRIPT_URL}>a</a>"
        ),
        Attack("comment's author", "/wp-comments-post.php", "form:author", BREAK_OUT),
        Attack("comment's site", "/wp-comments-post.php", "form:url", SCRIPT_URL),
        Attack("comment in the API", "/wp-json/wp/v2/comments", "json:content"),
        Attack("comment by ?rest_route=", "/?rest_route=/wp/v2/comments", "json:content"),
        Attack(
            "comment under a post's path", f"{_POST}?rest_route=/wp/v2/comments", "json:content"
        ),
        Attack("comment by ?rest.route=", f"{_POST}?rest.route=/wp/v2/comments", "json:content"),
        Attack(
            "comment by a second ?rest_route=",
            "/?rest_route=/wp/v2/posts&rest_route=/wp/v2/comments",
            "json:content",
        ),
        Attack(
            "another action than the file editor's",
            "/wp-admin/admin-ajax.php",
            "form:newcontent",
            beside=(("action", "contact"),),
        ),
    ],
    "jupyter": [
        Attack("redirect", "/login", "query:next", SCRIPT_URL),
        Attack("search of extensions", "/lab/api/extensions", "query:query", SCRIPT),
        Attack("link into the file browser", "/lab", "query:file-browser-path"),
        Attack("file's new name", "/api/contents/a.ipynb", "json:path", method="PATCH"),
        Attack("saved file's name", "/api/contents/a.ipynb", "json:name", method="PUT"),
        Attack("session's name", "/api/sessions", "json:name"),
    ],
    "wagtail": [
        Attack("search", "/search/", "query:query", SCRIPT),
        Attack("search in the admin", "/admin/pages/search/", "query:q", BREAK_OUT),
        Attack("redirect", "/admin/login/", "query:next", SCRIPT_URL),
        Attack("redirect after saving", _PAGE, "form:next", SCRIPT_URL),
        Attack("stored redirect", "/admin/redirects/add/", "form:redirect_link", SCRIPT_URL),
        Attack("page's title", _PAGE, "form:title"),
        Attack("page's description", _PAGE, "form:search_description", BREAK_OUT),
        Attack("snippet's name", "/admin/snippets/home/embed/add/", "form:name"),
        Attack("visitor's form", "/contact/", "form:message"),
        Attack("login", "/admin/login/", "form:username"),
    ],
    "openai": [
        Attack("search of stored completions", "/v1/chat/completions", "query:model", SCRIPT),
        Attack("model's name", "/v1/chat/completions", "json:model"),
        Attack("user's id", "/v1/responses", "json:user"),
        Attack("assistant's name", "/v1/assistants", "json:name", SCRIPT),
        Attack("file's name", "/v1/files", "filename:file"),
    ],
}
