"""`xssguard federate`: a site's word on what it is offered."""

from typing import Annotated

import typer

from xssguard.cli.federate_options import SiteArgument
from xssguard.terminal import Terminal

app = typer.Typer()


@app.command()
def review(folder: SiteArgument) -> None:
    """Test the offers that are waiting. A running site does this by itself."""
    from xssguard.federation.folders import SiteFolder
    from xssguard.federation.site.approval import describe_candidate
    from xssguard.federation.site.review import review_waiting

    site, terminal = SiteFolder.open(folder), Terminal()
    if not (decisions := review_waiting(site)):
        terminal.line("No offer is waiting. `federate status` shows the earlier ones.")
    for decision in decisions:
        for line in (str(decision), *describe_candidate(site, decision)):
            terminal.line(line)


@app.command()
def install(
    folder: SiteArgument,
    untried: Annotated[
        bool, typer.Option("--untried", help="Even if no guard has tried it on live traffic.")
    ] = False,
) -> None:
    """Approve the candidate in shadow, and make it the site's models/current."""
    from xssguard.federation.folders import SiteFolder
    from xssguard.federation.site import approval

    Terminal().line(str(approval.install(SiteFolder.open(folder), untried=untried)))


@app.command()
def reject(folder: SiteArgument) -> None:
    """Turn down the candidate in shadow. Its lessons stay out of later ones."""
    from xssguard.federation.folders import SiteFolder
    from xssguard.federation.site import approval

    Terminal().line(str(approval.reject(SiteFolder.open(folder))))
