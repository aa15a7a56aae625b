import pytest

from xssguard.captures.script_shapes import shape_of


def test_long_scripts_that_differ_only_in_their_data_have_one_shape():
    first, second = (shape_of(f'load("{name}", {len(name)});' * 2000) for name in ("a", "bcd"))
    assert first.code == second.code
    assert set(second.strings) == {"bcd"}


@pytest.mark.parametrize("piece", ['")}]-1(@', "await+"], ids=["broken", "ambiguous"])
def test_a_script_that_would_take_hours_to_parse_is_compared_as_it_stands(piece):
    script = piece * 50_000 + "1"
    assert shape_of(script) == (script.encode(), ())
