"""The `gazeserver` command: gathers the sub-commands and turns failures into one line."""

import io
import pkgutil
import sys
from importlib import import_module

import click

from gazeserver.cli import commands
from gazeserver.garbage import collecting_rarely
from protocol.errors import GazeError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="gazeserver")
def gazeserver() -> None:
    """Gaze-contingent experiments that answer within one frame."""


for module in pkgutil.iter_modules(commands.__path__):
    gazeserver.add_command(import_module(f"{commands.__name__}.{module.name}").command, module.name)


@collecting_rarely()
def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Redirected on Windows, it lacks most letters.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(gazeserver(prog_name="gazeserver", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        reason, status = error.format_message(), error.exit_code
    except click.Abort:
        reason, status = "Stopped by Ctrl-C.", 1
    except GazeError as error:
        reason, status = str(error), error.exit_status
    except OSError as error:
        if not error.filename:
            raise
        reason, status = f"Cannot use {error.filename}: {error.strerror}.", 2
    click.echo(f"gazeserver: {reason}", err=True)
    sys.exit(status)
