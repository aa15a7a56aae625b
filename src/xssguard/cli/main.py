"""The entry point. Each command is a module of this package, imported only when it is named."""

import atexit
import gc
import sys
import traceback
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from xssguard.errors import XssGuardError

COMMANDS = (
    *("check", "scan", "tune", "serve", "recipe", "console", "model"),
    *("data", "train", "evaluate", "harden", "federate", "experiment"),
    *("explain", "mine", "clean"),
)
EXTRAS = {"serve": "server", "console": "server", "federate": "federation"} | dict.fromkeys(
    ("data", "train", "evaluate", "harden", "experiment", "explain", "mine", "clean"), "train"
)
EXTRAS |= dict.fromkeys(("scan", "tune"), "cluster")
EXIT_ERROR = 2


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """A command module defines either a function `command` or a group `app`."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def xssguard(
        _: Annotated[
            bool,
            typer.Option("--version", callback=_print_version, help="Show the release."),
        ] = False,
    ) -> None:
        """Find and stop cross-site scripting in web requests."""

    for name in names:
        module = import_module(f"xssguard.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print("xssguard", version("xssguard"))
        raise typer.Exit


def main() -> None:
    named = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    if named in (("check",), ("scan",)):
        # Nearly all of their objects come from imports and live to the end, or are soon dropped.
        # Searching them for garbage, then and again at exit, would take a fifth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        build_app(named or COMMANDS)()
    except (XssGuardError, OSError) as error:
        _fail(f"xssguard: {error}")
    except ModuleNotFoundError as error:
        extra = EXTRAS.get(named[0]) if named else None
        _fail(
            f"xssguard: this command needs the '{extra}' extra ({error.name} is missing). "
            f'In a clone of xssguard, run: pip install -c constraints.txt ".[{extra}]"'
            if extra
            else traceback.format_exc()
        )
    except Exception:
        # Python's own exit status for a crash is 1, which here would mean a finding.
        _fail(traceback.format_exc())


def _fail(message: str) -> NoReturn:
    from xssguard.terminal import safe

    print(*map(safe, message.splitlines()), sep="\n", file=sys.stderr)
    sys.exit(EXIT_ERROR)
