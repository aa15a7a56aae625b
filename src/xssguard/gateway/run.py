"""Bind the ports, start the workers and stop them gracefully."""

import contextlib
import logging
import os
import socket
import ssl
import tempfile
from functools import partial
from typing import TYPE_CHECKING

import uvicorn

from xssguard.errors import ConfigError
from xssguard.forking import prepare_to_fork
from xssguard.guard import Guard
from xssguard.policy.runtime_settings import ServerSettings

if TYPE_CHECKING:
    from xssguard.gateway.service import Service

log = logging.getLogger("xssguard")

_BACKLOG = 2048


def serve(guard: Guard, settings: ServerSettings) -> None:
    """Return after SIGTERM or SIGINT, once the requests in flight have been answered."""
    if not hasattr(os, "fork"):
        raise ConfigError("xssguard serve needs Linux or macOS. Use the container, or WSL.")
    check_tls(settings)
    with tempfile.TemporaryDirectory(prefix="xssguard-metrics-") as folder:
        # prometheus_client reads this as it is imported, so all that uses it is imported later.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        _serve(guard, settings)


def _serve(guard: Guard, settings: ServerSettings) -> None:
    from xssguard.alerts.outlet import FLUSH_SECONDS, flush_all
    from xssguard.gateway.logs import configure_logging
    from xssguard.gateway.service import Service
    from xssguard.gateway.workers import Workers
    from xssguard.transport.spool import QUOTA

    configure_logging()
    _allow_many_connections()
    QUOTA.shares = settings.workers
    site = listen(settings.host, settings.port)
    admin = (
        None if settings.admin_port is None else listen(settings.admin_host, settings.admin_port)
    )
    if admin and _port(admin) == _port(site):
        raise ConfigError("The admin port must differ from the site's port.")
    listeners = [site, admin] if admin else [site]
    service = Service(guard, settings, _port(admin) if admin else None)
    supervisor = os.getpid()

    async def stop_if_unwanted() -> None:
        if workers.stopping or os.getppid() != supervisor:
            server.should_exit = True

    def work() -> None:
        server.run(listeners)
        flush_all()

    config = _uvicorn_config(service, settings)
    config.callback_notify, config.timeout_notify = stop_if_unwanted, 0
    config.load()
    server = uvicorn.Server(config)
    workers = Workers(work, settings.workers)

    job = f"Gateway to {settings.upstream}" if settings.upstream else "Decision service"
    mode = guard.config.mode
    log.info("%s on %s, in %s mode, model %s.", job, url_of(site, settings), mode, guard.model_id)
    if admin:
        log.info("Health and metrics on %s.", url_of(admin, settings))
    prepare_to_fork()
    try:
        workers.run(partial(service.enforcer.reload, is_worker=False), settings.reload_seconds)
    finally:
        log.info("Stopping: requests in flight have %s s to finish.", settings.shutdown_seconds)
        for listener in listeners:
            listener.close()
        workers.stop(settings.shutdown_seconds + FLUSH_SECONDS + 2)


def _allow_many_connections() -> None:
    """With the usual 1,024, a crowd of clients would make us look dead to a proxy."""
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS refuses the limit that it reports.
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _uvicorn_config(service: "Service", settings: ServerSettings) -> uvicorn.Config:
    return uvicorn.Config(
        service,
        interface="asgi3",
        http=service.protocol,
        # A proxy asks about a WebSocket handshake with its Upgrade header still on.
        ws="websockets-sansio" if settings.upstream else "none",
        # uvicorn inflates all that one read holds at once, a thousand bytes for each on the wire.
        ws_per_message_deflate=False,
        lifespan="on",
        backlog=_BACKLOG,
        log_config=None,
        access_log=False,
        # uvicorn would believe any X-Forwarded-For that comes over loopback.
        proxy_headers=False,
        server_header=False,
        date_header=not settings.upstream,
        timeout_keep_alive=settings.client_seconds,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )


def listen(host: str, port: int) -> socket.socket:
    """The supervisor listens too, so connections wait while a worker is being replaced."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(
            (host.strip("[]"), port), family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        why = (error.strerror or "").partition(" (")[0]
        raise ConfigError(f"Cannot listen on {host} port {port}: {why}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def check_tls(settings: ServerSettings) -> None:
    certificate, key = settings.tls_certificate, settings.tls_key
    if certificate is None:
        if key is not None:
            raise ConfigError("A TLS key needs its certificate: add --tls-certificate.")
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise ConfigError(
            f"{certificate} and {key or 'the key in it'} must be a readable PEM certificate and "
            f"its key, with no passphrase: {error.strerror}."
        ) from error


def _port(listener: socket.socket) -> int:
    return int(listener.getsockname()[1])


def url_of(listener: socket.socket, settings: ServerSettings) -> str:
    host = listener.getsockname()[0]
    scheme = "https" if settings.tls_certificate else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{_port(listener)}"
