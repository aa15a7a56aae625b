"""Files in object stores, and wherever else fsspec reaches. It needs the `cluster` extra."""

import errno
import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from fsspec.core import url_to_fs

from xssguard.errors import InputError
from xssguard.terminal import safe

_SECRETS = re.compile(r"(?<=://)[^/@]*+@|(?<=[^/])\?\S*=\S*+")
_VERSION_KEYS = ("ETag", "etag", "generation", "ino")
_WEB = ("http://", "https://")


class Listed(NamedTuple):
    """`path` is in the file system that the URL stands for."""

    name: str
    path: str
    size: int | None
    version: object
    store: str


def list_url(url: str) -> list[Listed]:
    """The file, the files in the folder, or the files in whatever matches, in order of name."""
    shown = safe(_SECRETS.sub("", url))
    try:
        system, path = url_to_fs(url)
        if url.startswith(_WEB):
            # Not every server tells a size, or serves a part of a file.
            return [Listed(_SECRETS.sub("", url), path, None, None, "")]
        is_pattern = glob.has_magic(path) and not system.exists(path)
        tops = system.glob(path, detail=True) if is_pattern else {path: system.info(path)}
        found: dict[str, dict[str, Any]] = {}
        for top, about in tops.items():
            found |= system.find(top, detail=True) if about["type"] == "directory" else {top: about}
    except ImportError as error:
        raise InputError(
            f"Cannot read {shown}: {error}. The 'cluster' extra has what S3 needs. "
            'In a clone of xssguard, run: pip install -c constraints.txt ".[cluster]"'
        ) from error
    except Exception as error:
        raise InputError(f"Cannot read {shown}: {safe(_cause(error))}.") from error
    if not found:
        raise InputError(f"There are no files at {shown}.")
    # Two hosts, or two archives, may have the same paths.
    store = system.to_json()
    return [
        Listed(system.unstrip_protocol(path), path, about.get("size"), _version(about), store)
        for path, about in sorted(found.items(), key=lambda each: each[0].split("/"))
        # Consoles make an empty object for each folder.
        if not path.endswith("/")
    ]


class RemoteStream:
    """Every store's library has errors of its own. Here they are all `OSError`."""

    def __init__(self, url: str, path: str, block_size: int) -> None:
        with _as_os_error():
            size = 0 if url.startswith(_WEB) else block_size
            # Some file systems close their files when they are dropped.
            self._system = url_to_fs(url)[0]
            self._file = self._system.open(path, "rb", block_size=size)
            self.version = _version(getattr(self._file, "details", None) or {}) if size else None

    def read(self, size: int) -> bytes:
        with _as_os_error():
            return bytes(self._file.read(size))

    read1 = read

    def readline(self, size: int) -> bytes:
        # fsspec's own takes no limit.
        with _as_os_error():
            start = self._file.tell()
            line, ending, _ = self.read(min(size, 4096)).partition(b"\n")
            self._file.seek(start + len(line + ending))
            return line + ending

    def seek(self, offset: int) -> int:
        with _as_os_error():
            return int(self._file.seek(offset))

    def close(self) -> None:
        self._file.close()


def _version(about: dict[str, Any]) -> object:
    return next(filter(None, map(about.get, _VERSION_KEYS)), None)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OSError(errno.EIO, _cause(error)) from error


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file or folder"
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return _SECRETS.sub("", text).rstrip(".")
