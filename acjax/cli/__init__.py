"""The `acjax` command. Each subcommand is a module here with a click command called `command`.

These modules import JAX only inside a command's body, once its options have been checked.
"""

import importlib
import sys
from typing import Any, NoReturn

import click

import acjax
from acjax.cli.runtime import Stopped, collect_garbage_rarely, stopping_in_order
from acjax.errors import InputError

COMMANDS = (
    "demo",
    "check",
    "locate",
    "listen",
    "calibrate",
    "view",
    "simulate",
    "train",
    "sweep",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"acjax.cli.{cmd_name}").command

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Runs a command. A refusal is one or two lines on standard error, and status 2."""
        kwargs["standalone_mode"] = False
        try:
            with stopping_in_order():
                sys.exit(super().main(*args, **kwargs) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
            sys.exit(0)
        except click.ClickException as error:
            message, status = " ".join(error.format_message().split()), 2
        except InputError as error:
            message, status = str(error), 2
        except MemoryError:
            message, status = "Out of memory. Use fewer bands, or a wider --spacing.", 2
        except click.Abort:
            message, status = "Interrupted.", 130
        except Stopped as stop:
            message, status = "Stopped.", 128 + stop.args[0]
        click.echo(f"acjax: {message}", err=True)
        sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(acjax.__version__, prog_name="acjax")
def main() -> None:
    """Find where the sound sources in front of a microphone array are, and how loud."""
    collect_garbage_rarely()
