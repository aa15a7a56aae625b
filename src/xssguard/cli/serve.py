"""`xssguard serve`: the gateway, or without an upstream the decision service."""

from pathlib import Path
from typing import Annotated

from typer import Option

from xssguard.errors import ConfigError


def command(
    upstream: Annotated[
        str | None, Option(metavar="URL", help="The site to protect, as http://127.0.0.1:8000.")
    ] = None,
    port: Annotated[int | None, Option(help="Port to listen on.", show_default="8080")] = None,
    host: Annotated[
        str | None, Option(help="Address to listen on.", show_default="127.0.0.1")
    ] = None,
    workers: Annotated[int | None, Option(help="Worker processes.", show_default="1")] = None,
    config: Annotated[Path | None, Option(help="An xssguard.toml.")] = None,
    model: Annotated[Path | None, Option(help="A model bundle's folder.")] = None,
    admin_port: Annotated[
        int | None, Option(help="Serve /healthz, /readyz and /metrics on this port.")
    ] = None,
    admin_host: Annotated[
        str | None, Option(help="Address of the admin port.", show_default="127.0.0.1")
    ] = None,
    tls_certificate: Annotated[Path | None, Option(help="PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, Option(help="PEM private key.")] = None,
    token_env: Annotated[
        str | None,
        Option(metavar="NAME", help="The variable with the decision service's token."),
    ] = None,
) -> None:
    """Protect a site as a reverse proxy. Without --upstream, run the decision service."""
    from pydantic import ValidationError

    from xssguard.gateway.run import serve
    from xssguard.guard import Guard
    from xssguard.policy.runtime_settings import ServerSettings

    options = {
        "upstream": upstream,
        "port": port,
        "host": host,
        "workers": workers,
        "admin_port": admin_port,
        "admin_host": admin_host,
        "tls_certificate": tls_certificate,
        "tls_key": tls_key,
        "token_env": token_env,
    }
    given = {name: value for name, value in options.items() if value is not None}
    guard = Guard(config=config, model=model)
    try:
        settings = ServerSettings.model_validate(guard.config.server.model_dump() | given)
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        why = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise ConfigError(f"--{option} {why}.") from None
    serve(guard, settings)
