"""`xssguard console`: alerts and triage."""

import os
import re
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from xssguard.cli.check import ConfigOption, ModelOption
from xssguard.errors import ConfigError, InputError
from xssguard.terminal import Terminal

if TYPE_CHECKING:
    from xssguard.console.store.database import Database

_OIDC_SECRET = "XSSGUARD_OIDC_SECRET"
_SAFE_ISSUER = re.compile(r"https://|http://(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?(?:/|$)")

app = typer.Typer()
user_app = typer.Typer(help="Add, list and remove operators.")
app.add_typer(user_app, name="user")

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
    oidc_issuer: Annotated[
        str | None, Option(metavar="URL", help="Offer single sign-on with this provider.")
    ] = None,
    oidc_client_id: Annotated[
        str | None, Option(help=f"Its secret goes in {_OIDC_SECRET}.")
    ] = None,
    oidc_claim: Annotated[str, Option(help="The claim that is a user's name here.")] = "email",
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
    from xssguard.console.pages.sign_on import Provider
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
    provider, secret = None, os.environ.get(_OIDC_SECRET, "").strip()
    if oidc_issuer or oidc_client_id:
        if not (oidc_issuer and oidc_client_id and secret and _SAFE_ISSUER.match(oidc_issuer)):
            raise ConfigError(
                f"Single sign-on needs an https --oidc-issuer, --oidc-client-id and {_OIDC_SECRET}."
            )
        provider = Provider(oidc_issuer, oidc_client_id, secret, oidc_claim)
    guard = Guard(config, model)
    store = _open(context, None)
    if retention_days is not None:
        store.set("retention_days", str(retention_days))
    bundle = Bundle.load(model or guard.config.model.path)
    serve(Site(store, guard, bundle, runs.absolute()), settings, proxies, provider)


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

    store = _open(context, database, may_create=False)
    if not (rows := labelled_rows(store)):
        raise InputError(f"Nothing is labelled in {store.name}. Mark some alerts first.")
    attacks = sum(row.label for row in rows)
    write_rows(out, rows)
    Terminal().line(f"{out}: {attacks:,} XSS, {len(rows) - attacks:,} benign")


@app.command()
def password(
    context: typer.Context,
    name: Annotated[str | None, Argument(show_default="the first admin")] = None,
    database: DatabaseOption = None,
) -> None:
    """Print a user's new password. Their old one, and their sessions, stop working."""
    from xssguard.console.store import users
    from xssguard.console.store.history import COMMAND_LINE

    store = _open(context, database, may_create=False)
    with store.reading() as connection:
        admins = [user.name for user in users.everyone(connection) if user.is_at_least("admin")]
    if name is None and not admins:
        print(users.add(store, users.FIRST_ADMIN, users.Role.ADMIN, COMMAND_LINE))
    else:
        print(users.renew_password(store, name or admins[0], COMMAND_LINE))


@user_app.command("add")
def add_user(
    context: typer.Context,
    name: str,
    role: Annotated[Literal["viewer", "analyst", "admin"], Option()] = "viewer",
    database: DatabaseOption = None,
) -> None:
    """Add a user, and print their password."""
    from xssguard.console.store import users
    from xssguard.console.store.history import COMMAND_LINE

    print(users.add(_open(context, database), name, users.Role(role), COMMAND_LINE))


@user_app.command("list")
def list_users(context: typer.Context, database: DatabaseOption = None) -> None:
    """Print each user and their role."""
    from xssguard.console.store.users import everyone

    with _open(context, database, may_create=False).reading() as connection:
        for user in everyone(connection):
            Terminal().line(f"{user.role:8} {user.name}")


@user_app.command("remove")
def remove_user(context: typer.Context, name: str, database: DatabaseOption = None) -> None:
    """Remove a user, end their sessions, and list the ingest tokens that they made."""
    from xssguard.console.store.history import COMMAND_LINE
    from xssguard.console.store.users import remove

    for token in remove(_open(context, database, may_create=False), name, COMMAND_LINE):
        Terminal().line(f"They made the ingest token {token}, which works until you revoke it.")


@app.command()
def token(
    context: typer.Context,
    name: Annotated[str, Argument(help="What will use it, such as a host's name.")],
    revoke: Annotated[bool, Option("--revoke", help="End this token instead.")] = False,
    database: DatabaseOption = None,
) -> None:
    """Print a new ingest token. It replaces the token of that name."""
    from xssguard.console.store.credentials import issue_token, revoke_token
    from xssguard.console.store.history import COMMAND_LINE

    store = _open(context, database, may_create=not revoke)
    if revoke:
        revoke_token(store, name, COMMAND_LINE)
    else:
        print(issue_token(store, name, COMMAND_LINE))


def _open(context: typer.Context, database: str | None, *, may_create: bool = True) -> "Database":
    """--database may stand before or after the command, and either beats the variable."""
    from xssguard.console.store.database import Database

    named: str | None = database if database and _is_typed(context, "database") else context.obj
    store = Database(
        named or Path(typer.get_app_dir("xssguard")) / "console.db", may_create=may_create
    )
    if store.is_new:
        # A mistyped name would otherwise give a password or token that no console knows.
        Terminal(stderr=True).line(f"Made a new, empty database: {store.name}")
    return store


def _is_typed(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"
