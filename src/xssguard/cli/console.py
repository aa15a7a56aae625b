"""`xssguard console`: alerts and triage."""

from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from xssguard.cli.check import ConfigOption, ModelOption
from xssguard.errors import ConfigError, InputError
from xssguard.terminal import Terminal

if TYPE_CHECKING:
    from xssguard.console.store.database import Database

app = typer.Typer()

DatabaseOption = Annotated[
    str | None,
    Option(
        envvar="XSSGUARD_DATABASE",
        metavar="FILE|URL",
        help="A SQLite file, or a postgresql:// URL.",
        show_default="console.db in your configuration folder",
    ),
]


@app.callback(invoke_without_command=True)
def console(
    context: typer.Context,
    port: Annotated[int, Option(min=0, max=65535, help="Port to listen on.")] = 8090,
    host: Annotated[str, Option(help="Address to listen on.")] = "127.0.0.1",
    database: DatabaseOption = None,
    retention_days: Annotated[
        int | None,
        Option(min=0, max=36500, help="0 keeps all. It is remembered.", show_default="90"),
    ] = None,
    runs: Annotated[Path, Option(metavar="DIR", help="Holds federation runs.")] = Path("runs"),
    trusted_proxy: Annotated[
        list[str] | None, Option(metavar="RANGE", help="Believe its X-Forwarded headers.")
    ] = None,
    tls_certificate: Annotated[Path | None, Option(help="PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, Option(help="PEM private key.")] = None,
    model: ModelOption = None,
    config: ConfigOption = None,
) -> None:
    """See alerts, triage them, and export labels. With no command, start the console."""
    context.obj = database
    if context.invoked_subcommand:
        for name in context.params:
            if name != "database" and _is_typed(context, name):
                raise ConfigError(
                    f"--{name.replace('_', '-')} is for starting the console, and "
                    f"`console {context.invoked_subcommand}` would ignore it."
                )
        return
    from xssguard.console.run import serve
    from xssguard.console.site import Site
    from xssguard.detect.bundle import Bundle
    from xssguard.guard import Guard
    from xssguard.policy.runtime_settings import ServerSettings

    try:
        proxies = [str(ip_network(proxy)) for proxy in trusted_proxy or ()]
    except ValueError:
        raise ConfigError("--trusted-proxy is an address or a range, as 10.0.0.0/8.") from None
    settings = ServerSettings(
        host=host or "127.0.0.1", port=port, tls_certificate=tls_certificate, tls_key=tls_key
    )
    guard = Guard(config, model)
    store = _open(context, None)
    if retention_days is not None:
        store.set("retention_days", str(retention_days))
    bundle = Bundle.load(model or guard.config.model.path)
    serve(Site(store, guard, bundle, runs.absolute()), settings, proxies)


@app.command()
def load(
    context: typer.Context,
    files: Annotated[list[Path], Argument(metavar="FILE...", exists=True, dir_okay=False)],
    database: DatabaseOption = None,
) -> None:
    """Load alerts, `scan --format jsonl` results, browser reports, snapshots or data sets."""
    from xssguard.cli.console_loading import load_file

    store = _open(context, database)
    for path in files:
        Terminal().line(f"{path}: {load_file(store, path)}")


@app.command()
def export(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="FILE", help="The .jsonl or .jsonl.gz to write.")],
    database: DatabaseOption = None,
) -> None:
    """Write the labelled rows as a data set for `train` and `federate`."""
    from xssguard.console.store.labels import labelled_rows
    from xssguard.learn.data.files import write_rows

    store = _open(context, database)
    if not (rows := labelled_rows(store)):
        raise InputError(f"Nothing is labelled in {store.name}. Mark some alerts first.")
    attacks = sum(row.label for row in rows)
    write_rows(out, rows)
    Terminal().line(f"{out}: {attacks:,} XSS, {len(rows) - attacks:,} benign")


@app.command()
def password(context: typer.Context, database: DatabaseOption = None) -> None:
    """Print a new password. The old one, and every session, stop working."""
    from xssguard.console.store.credentials import Kind, issue

    print(issue(_open(context, database), Kind.PASSWORD))


@app.command()
def token(
    context: typer.Context,
    name: Annotated[str, Argument(help="What will use it, such as a host's name.")],
    revoke: Annotated[bool, Option("--revoke", help="End this token instead.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Print a new ingest token. It replaces the token of that name."""
    from xssguard.console.store.credentials import Kind, issue, revoke_token

    store = _open(context, database)
    if not revoke:
        print(issue(store, Kind.INGEST, name))
    elif not revoke_token(store, name):
        raise InputError("No token has that name. The console's Set-up page lists them.")


def _open(context: typer.Context, database: str | None) -> "Database":
    """--database may stand before or after the command, and either beats the variable."""
    from xssguard.console.store.database import Database

    named: str | None = database if database and _is_typed(context, "database") else context.obj
    store = Database(named or Path(typer.get_app_dir("xssguard")) / "console.db")
    if store.is_new:
        # A mistyped name would otherwise give a password or token that no console knows.
        Terminal(stderr=True).line(f"Made a new, empty database: {store.name}")
    return store


def _is_typed(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"
