"""Optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, from the {extra} extra: "
            f'run pip install ".[{extra}]" in your clone of tailsafe'
        ) from error
