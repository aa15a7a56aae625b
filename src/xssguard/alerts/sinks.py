"""Where alerts go. `send` takes one line of JSON, may block, and raises unless it arrived."""

import http.client
import logging
import os
import socket
import ssl
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from xssguard.errors import ConfigError
from xssguard.limits import MIB
from xssguard.policy.runtime_settings import AlertFormat, AlertSettings, Webhook
from xssguard.records.alerts import Alert
from xssguard.records.ocsf import to_ocsf

CONSOLE_TOKEN = "XSSGUARD_CONSOLE_TOKEN"

_SYSLOG_PRIORITY = 16 * 8 + 4  # Facility local0, severity warning.
_SYSLOG_SECONDS = 5


class SinkError(Exception):
    """Its message is safe to log."""


class Sink(Protocol):
    name: str
    # What tells its spool from others. None if its alerts belong to this process alone.
    destination: str | None
    # Whether `send` takes several lines at once.
    takes_batches: bool = False

    def send(self, line: str) -> None: ...


class LoggingSink(Sink):
    name = "logging"
    destination = None

    def __init__(self) -> None:
        # Not at import: an application's `dictConfig` disables the loggers that exist by then.
        self._logger = logging.getLogger("xssguard.alerts")

    def send(self, line: str) -> None:
        # WARNING is the lowest level that Python shows when logging is not configured.
        self._logger.warning("%s", line)


class FileSink(Sink):
    """Opens the file for each line, so rotation needs no signal and workers can share it."""

    name = "file"

    def __init__(self, path: Path) -> None:
        if path.is_dir() or not path.parent.is_dir():
            raise ConfigError(f"alerts.file: {path} must be a file in a folder that exists.")
        self._path = path.absolute()
        self.destination = self._path.as_uri()

    def send(self, line: str) -> None:
        data = f"{line}\n".encode()
        file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            written = os.write(file, data)
            if written < len(data):
                # Half a line would spoil the next one too.
                end = os.lseek(file, 0, os.SEEK_CUR)
                if end == os.fstat(file).st_size:
                    os.ftruncate(file, end - written)
                raise SinkError("the disk is full")
        finally:
            os.close(file)


class SyslogSink(Sink):
    """RFC 5424 over UDP or TCP, and the short form that local daemons read on a socket."""

    name = "syslog"

    def __init__(self, address: str) -> None:
        self._address = urlsplit(address)
        self.destination = address

    def send(self, line: str) -> None:
        if not self._address.scheme:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local:
                local.settimeout(_SYSLOG_SECONDS)
                message = f"<{_SYSLOG_PRIORITY}>xssguard[{os.getpid()}]: {line}"
                local.sendto(message.encode(), self._address.path)
            return
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        head = f"<{_SYSLOG_PRIORITY}>1 {time} {socket.gethostname()} xssguard {os.getpid()} - -"
        host, port = self._address.hostname, self._address.port or 514
        if self._address.scheme == "tcp":
            # A kept connection would swallow a line, unnoticed, whenever the server restarts.
            with socket.create_connection((host, port), _SYSLOG_SECONDS) as stream:
                stream.sendall(f"{head} {line}\n".encode())
            return
        family, kind, _, _, peer = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as datagrams:
            datagrams.settimeout(_SYSLOG_SECONDS)
            datagrams.sendto(f"{head} {line}".encode(), peer)


class WebhookSink(Sink):
    """Follows no redirect and uses no proxy, so an alert goes only where it was told to."""

    def __init__(self, name: str, webhook: Webhook) -> None:
        self.name = name
        self.destination = f"{webhook.url} {webhook.authorization_env}"
        self._url = urlsplit(webhook.url)
        self._seconds = webhook.timeout_seconds
        self._tls = ssl.create_default_context() if self._url.scheme == "https" else None
        self._headers = {"Content-Type": "application/json", "User-Agent": "xssguard"}
        if variable := webhook.authorization_env:
            if not (value := os.environ.get(variable, "").strip()):
                raise ConfigError(f"alerts.webhooks: the variable {variable} is not set.")
            self._headers["Authorization"] = value

    def send(self, line: str) -> None:
        self.post(line, 0)

    def post(self, line: str, most_bytes: int = 16 * MIB) -> bytes:
        url, seconds = self._url, self._seconds
        connection = (
            http.client.HTTPSConnection(url.netloc, timeout=seconds, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(url.netloc, timeout=seconds)
        )
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        try:
            connection.request("POST", target, line.encode(), self._headers)
            response = connection.getresponse()
            if not 200 <= response.status < 300:
                raise SinkError(f"it answered {response.status}")
            return response.read(most_bytes)
        finally:
            connection.close()


class ConsoleSink(WebhookSink):
    takes_batches = True

    def __init__(self, url: str, subject: str = "alerts") -> None:
        super().__init__("console", Webhook(url=f"{url}/api/{subject}"))
        if not (token := os.environ.get(CONSOLE_TOKEN, "").strip()):
            raise ConfigError(f"alerts.console: set {CONSOLE_TOKEN} to an ingest token.")
        self._headers["Authorization"] = f"Bearer {token}"


class OcsfSink(Sink):
    """The spool holds ECS, so a change of format also applies to what is waiting."""

    def __init__(self, sink: Sink) -> None:
        self.name, self.destination, self._sink = sink.name, sink.destination, sink

    def send(self, line: str) -> None:
        self._sink.send(to_ocsf(Alert.from_json(line)))


def build_sinks(settings: AlertSettings) -> list[Sink]:
    sinks: list[Sink] = [LoggingSink()] if settings.logging else []
    if settings.file:
        sinks.append(FileSink(settings.file))
    if settings.syslog:
        sinks.append(SyslogSink(settings.syslog))
    sinks = [_in_format(sink, settings.format) for sink in sinks]
    if settings.console:
        sinks.append(ConsoleSink(settings.console))
    # A webhook is named by its number, because its address is often a credential.
    for number, hook in enumerate(settings.webhooks, 1):
        sinks.append(
            _in_format(WebhookSink(f"webhook-{number}", hook), hook.format or settings.format)
        )
    return sinks


def _in_format(sink: Sink, wanted: AlertFormat) -> Sink:
    return OcsfSink(sink) if wanted == "ocsf" else sink
