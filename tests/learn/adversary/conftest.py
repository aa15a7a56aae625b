import pytest
from support import need_program

from xssguard.learn.adversary.oracle import Oracle


@pytest.fixture(scope="session")
def oracle(tmp_path_factory):
    need_program("chromium")
    with Oracle(tmp_path_factory.mktemp("oracle"), patience=60) as opened:
        yield opened
