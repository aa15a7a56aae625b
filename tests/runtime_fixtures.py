"""The same site behind the ASGI middleware, the WSGI middleware and the gateway."""

import pytest
from runtime_servers import Recorder, gunicorn, serve, uvicorn, write_config

POLICY = """
[[routes]]
path = "/monitor/*"
mode = "monitor"
limits = { text_bytes = 1048576 }

[[routes]]
path = "/sanitise/*"
mode = "sanitise"

[[routes]]
path = "/small/*"
limits = { text_bytes = 2000, depth = 8 }

[[routes]]
path = "/lenient/*"
on_gap = "alert"

[server]
body_bytes = 20971520
body_idle_seconds = 2
body_seconds = 4
browser_path = "/monitor/_xssguard"
"""


@pytest.fixture(scope="session")
def unguarded(tmp_path_factory):
    with uvicorn(tmp_path_factory.mktemp("site"), "runtime_sites:asgi_site", "--factory") as server:
        yield server


@pytest.fixture(scope="session")
def asgi(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asgi")
    env = {"SITE_CONFIG": str(write_config(folder, POLICY))}
    with uvicorn(folder, "runtime_sites:guarded_asgi_site", "--factory", env=env) as server:
        yield server


@pytest.fixture(scope="session")
def wsgi(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wsgi")
    env = {"SITE_CONFIG": str(write_config(folder, POLICY))}
    options = ["--preload", "--threads=8"]
    with gunicorn(folder, "runtime_sites:guarded_wsgi_site()", *options, env=env) as server:
        yield server


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, unguarded):
    with serve(tmp_path_factory.mktemp("gateway"), unguarded.url, config=POLICY) as server:
        yield server


@pytest.fixture(params=["asgi", "wsgi", "gateway"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def shared_recorder():
    with Recorder() as recorder:
        yield recorder


@pytest.fixture
def upstream(shared_recorder):
    shared_recorder.reset()
    return shared_recorder
