"""Optional dependencies."""

import importlib
from types import ModuleType


class MissingExtraError(ImportError):
    """A job needs an extra that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"this needs {package}, from the {extra} extra: "
            f'run pip install ".[{extra}]" in your clone of tailsafe'
        ) from error
