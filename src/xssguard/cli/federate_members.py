"""`xssguard federate`: creating, joining, keys and leaving."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli.federate_options import CoordinatorArgument, SiteArgument
from xssguard.terminal import Terminal

app = typer.Typer()


@app.command()
def create(
    folder: CoordinatorArgument,
    name: Annotated[str, typer.Option(help="The federation's name.")] = "xssguard",
    host: Annotated[
        str, typer.Option(help="The name by which sites reach it. Any other listens on all.")
    ] = "localhost",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8002,
) -> None:
    """Make a federation: its certificate authority, signing key and hardened kit."""
    from xssguard.federation import membership
    from xssguard.federation.folders import INVITATION

    membership.create(folder, name, host, port)
    Terminal().line(f"Created {name}. Give {folder / INVITATION} to each site.")


@app.command()
def join(
    folder: SiteArgument,
    invitation: Annotated[Path, typer.Argument(help="The coordinator's invitation.json.")],
    name: Annotated[str, typer.Option(help="This site's name.")],
    declared_values: Annotated[
        int, typer.Option(min=1, max=10**9, help="About how many labelled values it holds. Public.")
    ] = 1000,
) -> None:
    """Make a site with its own keys, and its request to join."""
    from xssguard.federation import membership

    request, key = membership.join(folder, invitation, name, declared_values)
    Terminal().line(f"Send {request} to the coordinator.")
    Terminal().line(f"Send {key} to the other sites, and not through the coordinator.")


@app.command()
def approve(
    folder: CoordinatorArgument,
    request: Annotated[Path, typer.Argument(help="A site's NAME.request.zip.")],
    renew: Annotated[
        bool, typer.Option("--renew", help="Replace, and so revoke, the certificate of that name.")
    ] = False,
) -> None:
    """Sign a site's certificate, and make it a member."""
    from xssguard.federation import membership
    from xssguard.federation.folders import CoordinatorFolder

    name, approval = membership.approve(CoordinatorFolder.open(folder), request, renew)
    Terminal().line(f"Approved {name}. Send it {approval}.")


@app.command()
def accept(
    folder: SiteArgument,
    approval: Annotated[Path, typer.Argument(help="The coordinator's NAME.signed.zip.")],
) -> None:
    """Check an approval against the invitation, and build the site's hardened kit."""
    from xssguard.federation import membership
    from xssguard.federation.folders import SiteFolder

    membership.accept(site := SiteFolder.open(folder), approval)
    step = "Start it." if site.identity().peers else "Pin its peers with `federate trust`."
    Terminal().line(f"{site.settings.name} has its certificate. {step}")


@app.command()
def trust(
    folder: SiteArgument,
    keys: Annotated[list[Path], typer.Argument(metavar="KEY...", help="Peers' NAME.pub files.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Take a new key for a peer that has one pinned.")
    ] = False,
) -> None:
    """Pin other sites' keys. A site sums with no peer whose key it has not pinned."""
    from xssguard.federation import membership
    from xssguard.federation.folders import SiteFolder

    for key in keys:
        pinned = membership.trust(SiteFolder.open(folder), key, replace)
        Terminal().line(f"Pinned {pinned} for {key.stem}.")


@app.command()
def untrust(folder: SiteArgument, name: Annotated[str, typer.Argument(help="The peer.")]) -> None:
    """Unpin a peer's key, and so sum with it no more."""
    from xssguard.federation import membership
    from xssguard.federation.folders import SiteFolder

    membership.untrust(SiteFolder.open(folder), name)
    Terminal().line(f"Unpinned {name}.")


@app.command()
def rotate(folder: SiteArgument) -> None:
    """Replace the site's signing key. Its ledger and its models stay."""
    from xssguard.federation import membership
    from xssguard.federation.folders import SiteFolder

    key = membership.rotate(SiteFolder.open(folder))
    Terminal().line(f"Send {key} to the other sites, for `federate trust --replace`.")
    Terminal().line("This site is left out of runs until they have pinned it.")


@app.command()
def renew(
    folder: Annotated[Path, typer.Argument(help="A coordinator's or a site's folder.")],
) -> None:
    """Ask for a site's next certificate, or replace a stopped coordinator's own."""
    from xssguard.federation import membership
    from xssguard.federation.folders import CoordinatorFolder, SiteFolder

    if (folder / "site.toml").exists():
        request = membership.request_certificate(SiteFolder.open(folder))
        Terminal().line(f"Send {request} to the coordinator, for `federate approve --renew`.")
    else:
        membership.renew_own_certificates(CoordinatorFolder.open(folder))
        Terminal().line("Renewed. The sites need to change nothing.")


@app.command()
def leave(folder: SiteArgument) -> None:
    """Stop the site and delete its certificate. Its ledger, data and models stay."""
    from xssguard.federation import membership
    from xssguard.federation.folders import SiteFolder

    membership.leave(site := SiteFolder.open(folder))
    Terminal().line(f"{site.settings.name} has left. Ask the coordinator to remove it.")


@app.command()
def remove(folder: CoordinatorArgument, name: Annotated[str, typer.Argument()]) -> None:
    """Revoke a site's certificate, and ask nothing more of it."""
    from xssguard.federation import membership
    from xssguard.federation.folders import CoordinatorFolder

    membership.remove(CoordinatorFolder.open(folder), name)
    Terminal().line(f"Removed {name}, and revoked its certificate.")
