"""The entry point of the `goldlog` program. Imports take most of its start-up time, so it makes them lazy."""

import gc
import sys

lazy from goldlog.cli.main import main

_CLIENT_PACKAGES = ("certifi", "click", "filelock", "goldlog", "h11", "httpcore", "httpx", "stamina", "tenacity")
_SERVER_PACKAGES = ("anyio", "litestar", "prometheus_client", "structlog", "uvicorn")
LAZY_PACKAGES = frozenset({*_CLIENT_PACKAGES, *_SERVER_PACKAGES})
"""The packages, besides the standard library, whose modules are tested with lazy imports.

The filter also applies to explicit `lazy` imports, so those of any other package become eager.
"""
EAGER_MODULES = ("httpcore", "httpx")
"""These set attributes on the names that they import, which an unresolved import does not allow."""
GC_THRESHOLD = 100_000
"""Events and states form no reference cycles. At the default threshold, GC takes a third of a large job's time."""


def run_cli() -> None:
    """Run the `goldlog` command, and exit."""
    sys.set_lazy_imports_filter(_allows_lazy_imports)
    sys.set_lazy_imports("all")
    gc.set_threshold(GC_THRESHOLD)
    try:
        main()
    finally:
        gc.freeze()  # The interpreter then skips these objects in its collections at exit.


def _allows_lazy_imports(importer: str | None, *_: object) -> bool:
    package = (importer or "").partition(".")[0]
    return importer not in EAGER_MODULES and (package in LAZY_PACKAGES or package in sys.stdlib_module_names)
