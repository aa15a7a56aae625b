"""`xssguard recipe`: the files with which a proxy asks the decision service."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from xssguard.gateway.proxies.recipe_files import Recipe, write_recipe
from xssguard.terminal import safe


def command(
    proxy: Annotated[Recipe, Argument(help="The last two show xssguard no body.")],
    out: Annotated[Path, Option(help="The folder to write. No file is overwritten.")],
) -> None:
    """Write the configuration with which a proxy asks the decision service."""
    for path in write_recipe(proxy, out):
        print(safe(str(path)))
