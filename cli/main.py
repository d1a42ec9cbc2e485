"""The root `goldlog` command group, which imports each subcommand's module on demand."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import takewhile
lazy from difflib import get_close_matches

import click

from goldlog.cli.framework.completion import enable_shell_completion
from goldlog.cli.framework.decorators import Command, Group, HelpSection
from goldlog.cli.framework.settings import create_connection_options
from goldlog.cli.output.errors import format_error, print_error, print_problem
from goldlog.cli.output.terminal import print_text
from goldlog.projections.errors import GoldlogError, Refused
from goldlog.service.common.distribution import translate_missing_dependency

COMMAND_MODULES = frozendict(
    {
        "add": "goldlog.cli.commands.add",
        "adjudicate": "goldlog.cli.commands.adjudicate",
        "agreement": "goldlog.cli.commands.agreement",
        "attacks": "goldlog.cli.commands.attacks",
        "audit": "goldlog.cli.commands.audit",
        "backup": "goldlog.cli.commands.backup",
        "case": "goldlog.cli.commands.case",
        "cases": "goldlog.cli.commands.cases",
        "ceiling": "goldlog.cli.commands.ceiling",
        "compare": "goldlog.cli.commands.compare",
        "datasets": "goldlog.cli.commands.datasets",
        "demo": "goldlog.cli.commands.demo",
        "dimensions": "goldlog.cli.commands.dimensions",
        "export": "goldlog.cli.commands.export",
        "fetch-diffs": "goldlog.cli.commands.fetch_diffs",
        "gate": "goldlog.cli.commands.gate",
        "import": "goldlog.cli.commands.import_",
        "init": "goldlog.cli.commands.init",
        "judge": "goldlog.cli.commands.judge",
        "label": "goldlog.cli.commands.label",
        "leaderboard": "goldlog.cli.commands.leaderboard",
        "log": "goldlog.cli.commands.log",
        "match": "goldlog.cli.commands.match",
        "mcp": "goldlog.cli.commands.mcp",
        "metrics": "goldlog.cli.commands.metrics",
        "mine": "goldlog.cli.commands.mine",
        "overturn": "goldlog.cli.commands.overturn",
        "proposals": "goldlog.cli.commands.proposals",
        "queue": "goldlog.cli.commands.queue",
        "reaffirm": "goldlog.cli.commands.reaffirm",
        "reclassify": "goldlog.cli.commands.reclassify",
        "redact": "goldlog.cli.commands.redact",
        "repeats": "goldlog.cli.commands.repeats",
        "replay": "goldlog.cli.commands.replay",
        "report": "goldlog.cli.commands.report",
        "restore": "goldlog.cli.commands.restore",
        "retire": "goldlog.cli.commands.retire",
        "retract": "goldlog.cli.commands.retract",
        "rubric": "goldlog.cli.commands.rubric",
        "run": "goldlog.cli.commands.run",
        "runs": "goldlog.cli.commands.runs",
        "sample": "goldlog.cli.commands.sample",
        "score": "goldlog.cli.commands.score",
        "serve": "goldlog.cli.commands.serve",
        "settle": "goldlog.cli.commands.settle",
        "suspects": "goldlog.cli.commands.suspects",
        "tag": "goldlog.cli.commands.tag",
        "token": "goldlog.cli.commands.token",
        "trend": "goldlog.cli.commands.trend",
        "uphold": "goldlog.cli.commands.uphold",
        "verify": "goldlog.cli.commands.verify",
        "whoami": "goldlog.cli.commands.whoami",
        "why": "goldlog.cli.commands.why",
    }
)
"""Command name -> module. The command is the attribute that has the module's own name, such as `import_.import_`."""


def _load_command(name: str) -> Command | Group:
    module_name = COMMAND_MODULES[name]
    command: Command | Group = getattr(import_module(module_name), module_name.rpartition(".")[2])
    return command


class RootGroup(click.Group):
    """Dispatches to `COMMAND_MODULES`, groups the help by section, and prints a `GoldlogError` with exit code 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Command | Group | None:
        if cmd_name in COMMAND_MODULES:
            return _load_command(cmd_name)
        close_matches = get_close_matches(cmd_name, COMMAND_MODULES, 1)
        if close_matches and not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {close_matches[0]!r}?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = {name: _load_command(name) for name in self.list_commands(ctx)}
        for section in HelpSection:
            rows = [
                (name.ljust(11), command.get_short_help_str(formatter.width - 15))
                for name, command in commands.items()
                if command.help_section == section
            ]
            if rows:
                with formatter.section(section.value):
                    formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A usage error can precede the parsing of `--json`. What follows `--` belongs to another program.
        ctx.meta["goldlog.json"] = "--json" in takewhile(lambda argument: argument != "--", args)
        with _report_errors(ctx):  # `--help` and `--version` print while they are parsed.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _report_errors(ctx), translate_missing_dependency("This command"):
            return super().invoke(ctx)


@contextmanager
def _report_errors(ctx: click.Context) -> Iterator[None]:
    """Print an error that the block raises, and exit with code 1, or with code 2 for a usage error."""
    try:
        with _exit_on_full_disk(ctx):
            yield
    except GoldlogError as error:
        print_error(ctx, error)
        ctx.exit(1)
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        print_problem(ctx, Refused("wrong_usage", error.format_message()))
        raise click.UsageError(format_error(error.format_message()).removeprefix("Error: "), error.ctx) from None


@contextmanager
def _exit_on_full_disk(ctx: click.Context) -> Iterator[None]:
    """Print one line and exit with code 1 if a write in the block, such as to standard output, finds no space."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        with suppress(OSError):
            sys.stdout.close()  # Otherwise the interpreter flushes its buffer again at exit, and reports that too.
        print_text(format_error(f"Cannot write {error.filename or 'the output'}: {error.strerror}."), to_stderr=True)
        ctx.exit(1)


@click.group(
    "goldlog",
    cls=RootGroup,
    params=enable_shell_completion(create_connection_options(hidden=False)),
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with `goldlog demo`, which explains a metric change. `goldlog COMMAND --help` shows an example.",
)
@click.version_option(package_name="goldlog")
def main() -> None:
    """Store the labels of a code-review evaluation as events, and explain every metric from them."""
