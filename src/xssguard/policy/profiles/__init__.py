"""Policies for known applications: one TOML file each, beside this one."""

import tomllib
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


def profile_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def read_profile(name: str) -> dict[str, Any]:
    return tomllib.loads((FOLDER / f"{name}.toml").read_text("utf-8"))
