"""Start the console, say how to log in, and keep house in the background."""

import logging
import signal
import sys
import threading
from collections.abc import Callable

import uvicorn

from xssguard.alerts.sinks import CONSOLE_TOKEN
from xssguard.console.app import build_app
from xssguard.console.pages.sign_on import Provider
from xssguard.console.site import Site
from xssguard.console.store import alerts, credentials, users
from xssguard.console.store.database import Database, StoreError
from xssguard.console.store.history import COMMAND_LINE
from xssguard.console.store.users import FIRST_ADMIN, Role
from xssguard.gateway.logs import configure_logging
from xssguard.gateway.run import check_tls, listen, url_of
from xssguard.policy.runtime_settings import ServerSettings

_EXPIRY_SECONDS = 3600
_SAVING_SECONDS = 2

log = logging.getLogger("xssguard")


def serve(
    site: Site, settings: ServerSettings, proxies: list[str], provider: Provider | None
) -> None:
    check_tls(settings)
    configure_logging()
    config = uvicorn.Config(
        build_app(site, provider),
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        # uvicorn would believe any X-Forwarded-For that comes over loopback.
        proxy_headers=bool(proxies),
        forwarded_allow_ips=proxies,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )
    # Bound first: a start that fails must not use up the only showing of the password.
    listener = listen(settings.host, settings.port)
    print(_welcome(site.database, url_of(listener, settings)), flush=True)
    stopping = threading.Event()
    for chore in ((_expire, _EXPIRY_SECONDS), (site.quota.save_dropped, _SAVING_SECONDS)):
        threading.Thread(None, _repeat, args=(*chore, site.database, stopping), daemon=True).start()
    for stop in (signal.SIGINT, signal.SIGTERM):
        # uvicorn raises the signal again once it has shut down.
        signal.signal(stop, lambda *_: sys.exit(0))
    try:
        uvicorn.Server(config).run([listener])
    finally:
        stopping.set()
        site.database.close()


def _welcome(database: Database, url: str) -> str:
    days = alerts.retention_days(database)
    kept = f"for {days} days" if days else "without end"
    lines = [f"The console is at {url}", f"It keeps alerts {kept}, in {database.name}", ""]
    with database.reading() as connection:
        has_users, has_tokens = users.everyone(connection), credentials.tokens(connection)
    if has_users:
        return "\n".join([*lines, "For a new password, run: xssguard console password"])
    lines += ["Log in with this password. It is shown only once.", ""]
    lines += [f"  Password: {users.add(database, FIRST_ADMIN, Role.ADMIN, COMMAND_LINE)}", ""]
    if not has_tokens:
        token = credentials.issue_token(database, "first", COMMAND_LINE)
        lines += [
            "To send alerts here, save this as xssguard.toml:",
            "",
            "  version = 1",
            "  [alerts]",
            f'  console = "{url}"',
            "",
            "and start your application, or `xssguard serve --config xssguard.toml`, with:",
            "",
            f"  export {CONSOLE_TOKEN}={token}",
        ]
    return "\n".join(lines)


def _expire(database: Database) -> None:
    if deleted := alerts.expire(database):
        log.info("Deleted %s alerts that were past their retention.", f"{deleted:,}")


def _repeat(
    chore: Callable[[Database], None], seconds: float, database: Database, stopping: threading.Event
) -> None:
    while not stopping.is_set():
        try:
            chore(database)
        except StoreError as error:
            log.error("Housekeeping failed, and will be tried again. %s", error)
        stopping.wait(seconds)
