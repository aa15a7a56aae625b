"""The files in a zip archive."""

import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import cast

from xssguard.captures.streams import Source
from xssguard.errors import InputError

ZIP = b"PK\x03\x04"
# Office's and OpenDocument's files are archives too.
_DOCUMENT_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_FAULTS = (
    zipfile.BadZipFile,
    NotImplementedError,
    EOFError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
)


def read_members(source: Source) -> Iterator[tuple[str, Source]]:
    """Each with its name. Raises `InputError` with a clause."""
    # An archive's index is at its end, and a pipe cannot be read twice.
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(source, copy)
        try:
            archive = zipfile.ZipFile(copy)
        except _FAULTS as error:
            raise InputError(source.fault or "the zip archive is damaged or cut short") from error
        if _DOCUMENT_PARTS.intersection(archive.namelist()):
            raise InputError("it is a workbook or a document; save it as CSV UTF-8")
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.is_dir() and not member.filename.startswith("__MACOSX/"):
                yield member.filename, _open(archive, member)


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Source:
    try:
        return Source(cast(io.BufferedIOBase, archive.open(member)).read1)
    except (*_FAULTS, RuntimeError, OSError):
        return Source.failed("it is encrypted, damaged or packed by an unknown method")
