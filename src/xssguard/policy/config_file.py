"""Read xssguard.toml, with errors that name the key and the fix."""

import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from xssguard.detect.operator.files import read_text
from xssguard.errors import ConfigError
from xssguard.policy.config import CONFIG_VERSION, Config


def load_config(path: str | PathLike[str]) -> Config:
    path = Path(path).absolute()
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from error
    # Required, so that a file caught empty in mid-save never reloads as the default policy.
    if "version" not in document:
        raise ConfigError(f"{path} has no version. Start it with `version = {CONFIG_VERSION}`.")
    version = document["version"]
    if isinstance(version, int) and version > CONFIG_VERSION:
        raise ConfigError(
            f"{path} has format version {version}, but this release reads {CONFIG_VERSION}. "
            "Upgrade xssguard."
        )
    try:
        config = Config.model_validate(document)
    except ValidationError as error:
        problems = "".join(f"\n  {_explain(detail)}" for detail in error.errors())
        # Pydantic's own message quotes values, and a webhook's URL is a credential.
        raise ConfigError(f"{path} cannot be used:{problems}") from None
    anchored: Config = _anchor(config, path.parent)
    return anchored


def _anchor(value: Any, folder: Path) -> Any:
    """Make every path in a section relative to `folder`."""
    if isinstance(value, Path):
        return folder / value.expanduser()
    if isinstance(value, BaseModel):
        changed = {key: _anchor(getattr(value, key), folder) for key in value.model_fields_set}
        return value.model_copy(update=changed)
    if isinstance(value, tuple | list):
        return type(value)(_anchor(item, folder) for item in value)
    return value


def _explain(detail: ErrorDetails) -> str:
    location = [part for part in detail["loc"] if part != "[key]"]
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
    match detail["type"]:
        case "extra_forbidden":
            problem = f"unknown key. {_suggest(location)}"
        case "missing":
            problem = "missing. Add it"
        case "tuple_type" | "list_type" if isinstance(detail["input"], dict):
            problem = f"should be a list of tables. Write [[{key}]]"
        case "tuple_type" | "list_type":
            problem = "should be a list. Put it in [square brackets]"
        case "model_type" | "dict_type":
            problem = "should be a table"
        case kind if kind.startswith("date_"):
            problem = "should be a day, such as 2030-01-31"
        case _:
            problem = detail["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{key}: {problem}" if key else problem


def _suggest(location: list[int | str]) -> str:
    *parents, name = (part for part in location if isinstance(part, str))
    section: type[BaseModel] = Config
    for parent in parents:
        if parent in section.model_fields:
            section = next(_sections(section.model_fields[parent].annotation), section)
    if close := get_close_matches(name.lower(), section.model_fields, n=1, cutoff=0.7):
        return f"Did you mean {close[0]}?"
    if parents and name in Config.model_fields:
        return "Move it above the first [table]"
    return f"The keys here are {', '.join(section.model_fields)}"


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
