"""The URI by which SQLite opens a file."""

import os
from pathlib import Path
from urllib.parse import quote


def format_file_uri(path: Path) -> str:
    """Return the URI of the absolute `path`. `Path.as_uri` imports `urllib.request`, a tenth of a command's time."""
    return f"file:{quote(os.fsencode(path))}"
