"""What tests share: the regression cases, and outside things that may be absent."""

import base64
import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parent.parent


class Case(NamedTuple):
    id: str
    raw: bytes
    is_attack: bool


def read_cases():
    lines = (ROOT / "tests/data/cases.jsonl").read_text("utf-8").splitlines()
    return [
        Case(
            row["id"],
            base64.b64decode(row["raw_b64"]) if "raw_b64" in row else row["raw"].encode(),
            bool(row["label"]),
        )
        for row in map(json.loads, lines)
    ]


CASES = read_cases()


def need_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def need_corpus():
    folder = Path(os.environ.get("XSSGUARD_CORPUS", ROOT / "corpus"))
    if not (folder / "sources.json").is_file():
        pytest.skip("set XSSGUARD_CORPUS to the folder of the public corpus")
    return folder
