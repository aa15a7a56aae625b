"""The examples, with no configuration, under real servers."""

import httpx
import pytest
from runtime_servers import ATTACK, PNG, gunicorn, uvicorn
from support import ROOT


@pytest.mark.parametrize(
    ("start", "app"),
    [
        (uvicorn, "fastapi_app:app"),
        (gunicorn, "flask_app:app"),
        (gunicorn, "django_app:wsgi_application"),
        (uvicorn, "django_app:asgi_application"),
    ],
)
def test_example(tmp_path, start, app):
    text = "<p>Grüße & <b>1 < 2</b></p>"
    with (
        start(tmp_path, app, source=ROOT / "examples/apps") as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client,
    ):
        assert client.get("/search", params={"q": text}).json() == {"query": text}
        assert client.post("/comments", data={"text": text}).json() == {"text": text}
        photo = PNG + bytes(3_000_000)
        assert client.post("/files", files={"file": photo}).json() == {"bytes": len(photo)}

        refused = [
            client.get("/search", params={"q": ATTACK}),
            client.post("/comments", data={"text": ATTACK}),
            client.post("/files", files={"file": ("a.svg", "<svg onload=alert(1)>")}),
        ]
        assert [response.status_code for response in refused] == [403] * 3
        assert server.alert_for(refused[0])["url"]["path"] == "/search"
