"""The OpenAPI document as one page that loads nothing from anywhere."""

import base64
import hashlib
import json
from html import escape
from typing import Any

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 54rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #8884 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25rem 1rem .25rem 0 }
tr + tr { border-top: 1px solid #8883 }
textarea, pre { box-sizing: border-box; width: 100%; font: 14px ui-monospace, monospace }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
"""
_SCRIPT = """
const token = document.getElementById("token");
for (const form of document.forms) form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const answer = form.querySelector("pre");
  try {
    const response = await fetch(form.action, {
      method: "POST", body: form.question.value,
      headers: {"Content-Type": "application/json", "X-Xssguard-Token": token.value},
    });
    const text = response.status == 401
      ? await response.text() : JSON.stringify(await response.json(), null, 2);
    answer.textContent = `${response.status}\\n${text}`;
  } catch (error) {
    answer.textContent = error;
  }
});
"""
_FORWARD_AUTH = """<h2><code>/forward-auth</code></h2>
<p>For nginx, Caddy and Traefik. Send the request's own headers, with <code>X-Forwarded-Uri</code>
and <code>X-Forwarded-Method</code>. The answer is 200 to let it through, or 403.</p>
<h2><code>/ext-authz/…</code></h2>
<p>For Envoy. <code>xssguard recipe</code> writes the configuration for each proxy.</p>"""


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; connect-src 'self'; script-src {_digest(_SCRIPT)}; "
    f"style-src {_digest(_STYLE)}; frame-ancestors 'none'"
)


def render_page(document: dict[str, Any]) -> str:
    info, schemas = document["info"], document["components"]["schemas"]
    operations = [
        _operation(path, item["post"], schemas) for path, item in document["paths"].items()
    ]
    types = [
        f'<h3 id="{escape(name)}">{escape(name)}</h3>{_table(schema)}'
        for name, schema in schemas.items()
        if not name.endswith(("Question", "ValidationError"))
    ]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>xssguard API</title><style>{_STYLE}</style>
<h1>xssguard API {escape(info["version"])}</h1>
<p>{escape(info["summary"])} For tools: <a href="openapi.json">the OpenAPI document</a>.</p>
<p><label>If the service demands a token, send it in <code>X-Xssguard-Token</code>:
<input id="token" type="password" autocomplete="off"></label></p>
{"".join(operations)}{_FORWARD_AUTH}<h2>Types</h2>{"".join(types)}
<script>{_SCRIPT}</script></html>"""


def _operation(path: str, operation: dict[str, Any], schemas: dict[str, Any]) -> str:
    question = schemas[_name(operation["requestBody"]["content"]["application/json"]["schema"])]
    answer = operation["responses"]["200"]["content"]["application/json"]["schema"]
    example = json.dumps(question["examples"][0], indent=2)
    return f"""<h2><code>POST {escape(path)}</code></h2>
<p>{escape(operation["summary"])}. Gives an {_type(answer)}.</p>{_table(question)}
<form action="{escape(path.lstrip("/"))}">
<p><textarea name="question" rows="5" aria-label="JSON to send">{escape(example)}</textarea></p>
<button>Send</button><pre aria-live="polite"></pre></form>"""


def _table(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f"<p>{', '.join(f'<code>{escape(value)}</code>' for value in schema['enum'])}</p>"
    rows = [
        f"<tr><td><code>{escape(name)}</code>{'' if name in schema['required'] else ' (optional)'}"
        f"<td>{_type(field)}<td>{escape(field.get('description', ''))}"
        for name, field in schema["properties"].items()
    ]
    return f"<table><tr><th>Field<th>Type<th>Meaning{''.join(rows)}</table>"


def _type(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = escape(_name(schema))
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "prefixItems" in schema:
        return f"[{', '.join(map(_type, schema['prefixItems']))}]"
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return escape(schema["type"])


def _name(schema: dict[str, str]) -> str:
    return schema["$ref"].rpartition("/")[2]
