"""Entry point of `python -m goldlog.cli`."""

from goldlog.cli.entry_point import run_cli

run_cli()
