"""Decorators that turn a function into a command with a help section, an example, a client and `--json`."""

from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from textwrap import indent

import click

from goldlog.cli.framework.completion import enable_shell_completion
from goldlog.cli.framework.settings import create_connection_options, open_client


class HelpSection(StrEnum):
    """The section headings of `goldlog --help`, in display order."""

    DATA = "Start, and move data in and out"
    DECIDE = "Build the gold set and its rubric"
    LABEL = "Run a reviewer and label its findings"
    AUDIT = "Check labels, and approve changes"
    EXPLAIN = "Score a run, and explain its numbers"
    COMPARE = "Compare reviewers"
    LOOK_UP = "Look things up"
    OPERATE = "Run a store for a team"


class Command(click.Command):
    """A command whose `epilog` is a usage example. `help_section` is None for a subcommand of a `Group`."""

    help_section: HelpSection | None = None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse `args`. The error for a missing option shows its help; that for a missing argument, the example."""
        try:
            return super().parse_args(ctx, args)
        except click.MissingParameter as error:
            hint = getattr(error.param, "help", None) or f"For example:\n{indent(self.epilog or '', '  ')}"
            raise click.MissingParameter(hint, ctx, error.param) from None

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            for line in (self.epilog or "").splitlines():
                formatter.write(f"  {line}\n")


class Group(click.Group):
    """A command with subcommands, whose `epilog` is a usage example."""

    help_section: HelpSection | None = None
    format_epilog = Command.format_epilog


_COMMON_OPTIONS = (
    click.Option(["--json"], is_flag=True, help="Print the API response as JSON."),
    *create_connection_options(hidden=True),
)
"""Every command shares these instances, since `--help` defines all commands."""


def define_command(
    help_section: HelpSection | None, example: str, name: str | None = None, *, requires_client: bool = True
) -> Callable[[Callable[..., None]], Command]:
    """Return a decorator that creates a command, listed under `help_section` and with `example` in its help.

    `name` defaults to the function's name. If `requires_client`, the function's first argument is an open `Client`.
    Its options and arguments are passed by keyword; `--json` and the connection options are added but not passed.
    """

    def create_command(function: Callable[..., None]) -> Command:
        @wraps(function)
        def invoke_command(**arguments: object) -> None:
            click.get_current_context().meta["goldlog.json"] = arguments.pop("json")
            function(*([open_client()] if requires_client else []), **arguments)

        command = click.command(name or function.__name__.rstrip("_"), cls=Command, epilog=example)(invoke_command)
        command.params += _COMMON_OPTIONS
        command.params, command.help_section = enable_shell_completion(command.params), help_section
        return command

    return create_command


def define_group(help_section: HelpSection, name: str, help_text: str, example: str, *commands: Command) -> Group:
    """Create the group `name` of `commands`, listed under `help_section` and with `example` in its help."""
    group = Group(name, list(commands), help=help_text, epilog=example)
    group.help_section = help_section
    return group
