import os
import sys
import uuid

import pytest
from hypothesis import settings

# The networks are tiny, and on a busy machine several threads spend their time waiting.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["runtime_fixtures"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that the tests need, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _own_spool(tmp_path_factory):
    """Ports are reused, and one test's sink must not get what another left in the spool."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.getbasetemp() / f"state/{uuid.uuid4()}")


@pytest.fixture(autouse=True)
def _keeps_the_processors_mode():
    """A test that left tiny numbers flushed to zero would fail some other one, much later."""
    yield
    assert sys.float_info.min / 2 != 0


@pytest.fixture(scope="session")
def guard():
    from xssguard import Guard

    return Guard()
