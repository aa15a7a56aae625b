import pytest
from proxy_servers import faulty_service

POLICY = """
[[routes]]
path = "/monitor/*"
mode = "monitor"

[[routes]]
path = "/hooks"
methods = ["POST"]
mode = "monitor"

[[routes]]
path = "/sanitise/*"
mode = "sanitise"

[[routes]]
path = "/small/*"
limits = { text_bytes = 2000 }

[[routes]]
path = "/lenient/*"
on_gap = "alert"

[server]
body_bytes = 3_000_000
"""


@pytest.fixture(scope="session")
def decider(tmp_path_factory):
    config = f'{POLICY}token_env = "XSSGUARD_SERVICE_TOKEN"'
    with faulty_service(tmp_path_factory.mktemp("decider"), config) as server:
        yield server


@pytest.fixture(scope="session")
def strained_decider(tmp_path_factory):
    """It soon runs out of time, and has no room for a body on disk. It demands no token."""
    config = f"{POLICY}decision_seconds = 0.2\nspool_bytes = 1"
    with faulty_service(tmp_path_factory.mktemp("strained"), config) as server:
        yield server
