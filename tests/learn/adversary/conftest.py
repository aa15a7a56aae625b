import pytest
from support import need_program

from xssguard.learn.adversary.engines import Engine
from xssguard.learn.adversary.oracle import Oracle
from xssguard.learn.adversary.placements import FRAMEWORKS


@pytest.fixture(scope="session")
def oracle(tmp_path_factory):
    need_program("chromium")
    with Oracle(tmp_path_factory.mktemp("oracle"), patience=60) as opened:
        yield opened


@pytest.fixture(scope="module", params=Engine)
def either_oracle(request, tmp_path_factory):
    """Each browser in turn, with the frameworks' pages."""
    need_program("firefox-esr" if request.param is Engine.FIREFOX else "chromium")
    if not all(path.is_file() for path in FRAMEWORKS.values()):
        pytest.skip("libjs-angularjs and libjs-vue are not installed")
    cache = tmp_path_factory.mktemp("oracle")
    with Oracle(cache, patience=60, engine=request.param, frameworks=True) as opened:
        yield opened
