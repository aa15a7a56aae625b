"""The `[alerts]`, `[fleet]` and `[server]` tables of the configuration."""

import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from xssguard.limits import MIB


def _split(address: str, schemes: tuple[str, ...], complaint: str) -> SplitResult:
    try:
        parts = urlsplit(address.strip())
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        # Its message quotes the address.
        pass
    raise ValueError(complaint)


class _Table(BaseModel):
    # Webhook and upstream addresses can hold secrets, so errors never repeat a value.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


AlertFormat = Literal["ecs", "ocsf"]


class Webhook(_Table):
    url: str = Field(repr=False)
    format: AlertFormat | None = None
    authorization_env: str | None = None
    timeout_seconds: PositiveFloat = 5

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parts = _split(url, ("http", "https"), "must be an http:// or https:// address")
        if parts.username is not None:
            raise ValueError("must hold no password; name a variable in authorization_env")
        return parts.geturl()


class AlertSettings(_Table):
    format: AlertFormat = "ecs"
    logging: bool = True
    file: Path | None = None
    syslog: str | None = None
    console: str | None = None
    webhooks: tuple[Webhook, ...] = ()
    queue_size: PositiveInt = 1000
    spool_directory: Path | None = None
    spool_bytes: PositiveInt = 64 * MIB

    @field_validator("console")
    @classmethod
    def _check_console(cls, url: str | None) -> str | None:
        if url is None:
            return None
        complaint = "must be the console's address, as in http://127.0.0.1:8090"
        parts = _split(url, ("http", "https"), complaint)
        if parts.username is not None or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError(complaint)
        return f"{parts.scheme}://{parts.netloc}"

    @field_validator("syslog")
    @classmethod
    def _check_syslog(cls, address: str | None) -> str | None:
        if address is None or address.startswith("/"):
            return address
        complaint = "must be udp://HOST:PORT, tcp://HOST:PORT or a socket's path"
        return _split(address, ("udp", "tcp"), complaint).geturl()


_Change = Literal["exceptions", "html", "markdown", "watch"]


class FleetSettings(_Table):
    """With the console's public `key`, its policy is taken, and kept in `file`."""

    name: str = Field(pattern=r"^[\w.:@/-]{1,64}$")
    key: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/]{43}=$")
    file: Path | None = None
    may_change: tuple[_Change, ...] = ("exceptions", "html", "markdown", "watch")

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if (self.key is None) != (self.file is None):
            raise ValueError("to take the console's policy, set both key and file")
        return self


class ServerSettings(_Table):
    # The middleware reads these too.
    body_bytes: PositiveInt = 1024 * MIB
    body_seconds: PositiveFloat = 600
    body_idle_seconds: PositiveFloat = 30
    spool_bytes: PositiveInt = 4096 * MIB
    spool_directory: Path | None = None
    reload_seconds: PositiveFloat = 2
    contact: str | None = None
    refusal_page: Path | None = None
    browser_path: str | None = None

    # Only `xssguard serve` reads these.
    upstream: str | None = None
    upstream_ca: Path | None = None
    # An empty address would mean every interface.
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8080, ge=0, le=65535)
    admin_host: str = Field(default="127.0.0.1", min_length=1)
    admin_port: int | None = Field(default=None, ge=0, le=65535)
    workers: PositiveInt = 1
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    client_seconds: PositiveInt = 75
    connect_seconds: PositiveFloat = 5
    response_seconds: PositiveFloat = 300
    shutdown_seconds: PositiveInt = 30
    token_env: str | None = Field(default=None, min_length=1)
    decision_seconds: PositiveFloat = 20

    @field_validator("browser_path")
    @classmethod
    def _check_browser_path(cls, path: str | None) -> str | None:
        if path is not None and not re.fullmatch(r"(?:/\.?[\w~-][\w.~-]*)+/?", path, re.ASCII):
            raise ValueError("must be a folder that the site does not use, as in /_xssguard")
        return path and path.rstrip("/")

    @field_validator("upstream")
    @classmethod
    def _check_upstream(cls, url: str | None) -> str | None:
        if url is None:
            return None
        complaint = "must start with http:// or https://, as in http://127.0.0.1:8000"
        parts = _split(url, ("http", "https"), complaint)
        if parts.username is not None or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError("must be only a scheme, host and port: targets are passed unchanged")
        return f"{parts.scheme}://{parts.netloc}"
