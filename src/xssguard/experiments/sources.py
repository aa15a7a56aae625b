"""Rows by the name of their source: the public corpus's, or generated ones in their place."""

import hashlib
import json
import zlib
from pathlib import Path

from xssguard.errors import InputError
from xssguard.learn.data.corpus import read_sources
from xssguard.learn.data.files import read_rows
from xssguard.learn.data.generate import generate_rows
from xssguard.records.rows import Row

_GENERATED_A_SOURCE = 200


class Sources:
    """`identity` changes with the data. `evaluate` files are read too: no model here ships."""

    def __init__(self, corpus: Path | None) -> None:
        self.corpus, self.identity = corpus, "generated"
        self._paths: dict[str, Path] = {}
        self._read: dict[str, list[Row]] = {}
        if corpus:
            self._paths = {source.name: source.path for source in read_sources(corpus)}
            self.identity = hashlib.sha256((corpus / "sources.json").read_bytes()).hexdigest()

    def values(self, name: str) -> list[Row]:
        rows = self._rows(name)
        if any(row.raw is not None for row in rows):
            raise InputError(f"{name} holds whole requests. Name a source of single values.")
        return rows

    def requests(self, name: str) -> list[Row]:
        """A source of JSON documents gives the requests that would post them."""
        return [row if row.raw is not None else self._posted(row) for row in self._rows(name)]

    def _rows(self, name: str) -> list[Row]:
        if name not in self._read:
            if not self.corpus:
                rows = generate_rows(_GENERATED_A_SOURCE, zlib.crc32(name.encode()))
            elif name in self._paths:
                rows = [row for row in read_rows(self._paths[name]) if not row.doubtful]
            else:
                raise InputError(f"{self.corpus} has no source named {name}.")
            self._read[name] = rows
        return self._read[name]

    @staticmethod
    def _posted(row: Row) -> Row:
        document = row.text if row.kind == "json" else json.dumps({"text": row.text})
        head = "POST /api HTTP/1.1\r\nContent-Type: application/json\r\nSec-Fetch-Dest: empty"
        return Row(label=row.label, raw=f"{head}\r\n\r\n{document}".encode(), source=row.source)
