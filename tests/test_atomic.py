import pytest

from xssguard.atomic import replacing, write_atomically


def test_a_file_is_old_until_it_is_wholly_new(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, b"old")
    with replacing(path, 0o600) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, b"old")
    with pytest.raises(TypeError):
        write_atomically(path, "not bytes")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
