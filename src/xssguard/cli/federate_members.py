"""`xssguard federate`: creating, joining and leaving."""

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
        int, typer.Option(min=1, max=10**9, help="About how many values it trains on. Public.")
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
) -> None:
    """Sign a site's certificate, and make it a member."""
    from xssguard.federation import membership
    from xssguard.federation.folders import CoordinatorFolder

    name, approval = membership.approve(CoordinatorFolder.open(folder), request)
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
    Terminal().line(f"{site.settings.name} is a member. Pin its peers with `federate trust`.")


@app.command()
def trust(
    folder: SiteArgument,
    keys: Annotated[list[Path], typer.Argument(metavar="KEY...", help="Peers' NAME.pub files.")],
) -> None:
    """Pin other sites' keys. A site sums with no peer whose key it has not pinned."""
    from xssguard.federation import membership
    from xssguard.federation.folders import SiteFolder

    for key in keys:
        Terminal().line(f"Pinned {membership.trust(SiteFolder.open(folder), key)} for {key.stem}.")


@app.command()
def leave(folder: SiteArgument) -> None:
    """Stop the site and delete its certificate. Its ledger, data and models stay."""
    from xssguard.federation import membership
    from xssguard.federation.folders import SiteFolder

    membership.leave(site := SiteFolder.open(folder))
    Terminal().line(f"{site.settings.name} has left. Ask the coordinator to remove it.")


@app.command()
def remove(folder: CoordinatorArgument, name: Annotated[str, typer.Argument()]) -> None:
    """Ask nothing more of a site, from the next round on."""
    from xssguard.federation import membership
    from xssguard.federation.folders import CoordinatorFolder

    membership.remove(CoordinatorFolder.open(folder), name)
    Terminal().line(f"Removed {name}.")
