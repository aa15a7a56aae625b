import pytest

from xssguard import Request
from xssguard.echoes.novelty import Novelty


@pytest.mark.parametrize(
    ("target", "is_new"),
    [
        ("/find?q=black+coffee+to+go&page=9", False),
        ("/find?page=1&q=%E6%9D%B1%E4%BA%AC+tea", False),
        ("/find?q=O%27Brien+tea&page=1", True),
        ("/find?q=tea&page=green+tea", True),
        ("/other?q=green+tea&page=1", True),
    ],
)
def test_only_other_marks_fields_or_pages_are_new(target, is_new):
    novelty = Novelty()
    assert novelty.is_new(Request("GET", "/find?q=green+tea&page=1"))
    assert novelty.is_new(Request("GET", target)) is is_new
