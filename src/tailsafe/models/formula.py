"""Parse a formula, and find the columns that it reads.

formulaic's own list leaves out the arguments of splines, and any column named like a function.
"""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import TRANSFORMS

from tailsafe.base.errors import InputError

INTERCEPT = "Intercept"
_QUOTED_NAME = re.compile(r"""`([^`]*)`|\bQ\(["']([^"']*)["']\)""")
_CATEGORY_OF_COLUMN = re.compile(r"C\((?:`([^`]*)`|(\w+))[,)]")
# Parts of formulaic's messages.
_DOT_OPERATOR = "The `.` operator"
_LISTED_LEVELS = re.compile(r"\{(.*)\}")
_NUMPY_SPELLING = re.compile(r"np\.\w+\((.*?)\)")


@dataclass(frozen=True)
class Formula:
    """formulaic's parse, with the names of columns.

    Attributes:
        targets: Those that the left side reads.
        features: Those that the right side reads.
        bare: Those that stand alone as a target or in a term, outside any function.
        categories: Those that are given to `C`.
    """

    parsed: Any
    targets: list[str]
    features: list[str]
    bare: set[str]
    categories: set[str]

    @classmethod
    def parse(cls, text: str) -> "Formula":
        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ x', got {type(text).__name__}")
        with formula_errors():
            parsed = formulaic.Formula(text)
            if not hasattr(parsed, "lhs") or isinstance(parsed.rhs, tuple):
                raise InputError(f"formula must have the form 'target ~ terms', got {text!r}")
            left, right = _factors(parsed.lhs), _factors(parsed.rhs)
            formula = cls(
                parsed,
                targets=_columns(left),
                features=_columns(right),
                bare={factor.expr for factor in left + right if _is_bare(factor)},
                categories=set(_columns([f for f in right if f.expr.startswith("C(")])),
            )
        if not formula.targets:
            raise InputError(f"formula {text!r} has no column for its target")
        if INTERCEPT in formula.features:
            raise InputError(f"{INTERCEPT!r} names the constant term; rename that column")
        return formula

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.targets + self.features))


@contextlib.contextmanager
def formula_errors() -> Iterator[None]:
    """formulaic only warns of a level that it has not seen, and takes it for the baseline."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            yield
        except InputError:
            raise
        except DataMismatchWarning as error:
            raise InputError(_unknown_levels(str(error))) from error
        except (FormulaicError, SyntaxError, TypeError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            if _DOT_OPERATOR in reason:
                reason = (
                    "'.' does not stand for the other columns here; name each, as in 'y ~ a + b'"
                )
            raise InputError(f"the formula cannot be used: {reason}") from error


def _unknown_levels(warning: str) -> str:
    listed = _LISTED_LEVELS.search(warning)
    values = _NUMPY_SPELLING.sub(r"\1", listed[1]) if listed else "a value"
    return f"a C(...) term has {values}, unseen in the fit or left out of its levels"


def levels_of_columns(spec: Any) -> dict[str, list[Any]]:
    """The levels in a fit of each column that is given to `C` as it stands."""
    levels = {}
    for code, (_, state) in spec.encoder_state.items():
        if match := _CATEGORY_OF_COLUMN.match(code):
            levels[match[1] or match[2]] = state.get("categories")
    return {name: known for name, known in levels.items() if known is not None}


def _factors(side: Any) -> list[Any]:
    return [factor for term in side for factor in term.factors]


def _is_bare(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def _columns(factors: list[Any]) -> list[str]:
    names = []
    for factor in factors:
        if _is_bare(factor):
            names.append(factor.expr)
        elif factor.eval_method.value == "python":
            names += _columns_in_code(factor.expr)
    return list(dict.fromkeys(names))


def _columns_in_code(code: str) -> list[str]:
    quoted = [in_ticks or in_q for in_ticks, in_q in _QUOTED_NAME.findall(code)]
    nodes = list(ast.walk(ast.parse(_QUOTED_NAME.sub("(0)", code), mode="eval")))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
    return quoted + [name for name in names if not _is_namespace(name)]


def _is_namespace(name: str) -> bool:
    """Such as `np` and `contr`, or a kind of contrast."""
    return isinstance(TRANSFORMS.get(name), type | type(np))
