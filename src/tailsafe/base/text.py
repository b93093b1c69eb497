"""Numbers and labels as people read them."""

import math
from collections.abc import Iterable, Sequence

_GAP_DIGITS = 3  # A number is shown to this many digits of its uncertainty.
_MOST_DECIMALS = 9
_FLOAT_DIGITS = 17


def round_together(estimate: float, low: float, high: float) -> list[str]:
    """The three numbers, to three digits of the nearer limit's distance from the estimate."""
    gap = nearer_gap(estimate, low, high)
    return [number(value, gap) for value in (estimate, low, high)]


def nearer_gap(estimate: float, low: float, high: float) -> float | None:
    """The distance to the nearer limit, among those that are finite and not the estimate."""
    gaps = [gap for gap in (estimate - low, high - estimate) if 0 < gap < math.inf]
    return min(gaps, default=None)


def number(value: float, gap: float | None = None) -> str:
    """To three digits of `gap`, or else to six of its own."""
    if gap is None or not math.isfinite(value):
        if 1e5 <= abs(value) < 1e12:
            return f"{value:.0f}"
        return f"{value:z.6g}"
    decimals = _GAP_DIGITS - 1 - _exponent(gap)
    if decimals <= _MOST_DECIMALS and abs(value) < 1e15:
        return f"{value:z.{max(decimals, 0)}f}"
    if gap <= abs(value) * 10.0**-_FLOAT_DIGITS:  # No float has the digits to show such a gap.
        return f"{value:z.4g}"
    digits = decimals + 1 + _exponent(value or gap)
    digits = min(max(digits, 1), _FLOAT_DIGITS)
    return f"{value:z.{digits}g}"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def percent(confidence_level: float) -> str:
    return f"{100 * confidence_level:.12g}%"


def signed_percent(fraction: float, digits: int = 6) -> str:
    """To so many digits or to the whole percent, with no exponent: `"-2.5%"` or `"2,500%"`."""
    value = 100 * fraction
    if value == 0:
        return "0%"
    decimals = max(digits - 1 - _exponent(value), 0)
    shown = f"{value:,.{decimals}f}"
    if decimals:
        shown = shown.rstrip("0").rstrip(".")
    return f"{shown}%"


def counted(count: int, noun: str) -> str:
    """Such as `"1 row"` or `"1,200 rows"`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def printable(label: object) -> str:
    """A label with its control characters spelt out, so that it cannot drive a terminal."""
    spelling = str(label)
    if spelling.isprintable():
        return spelling
    return "".join(map(_printable_character, spelling))


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()


def listed(labels: Sequence[object], most: int = 30) -> str:
    """The first labels in quotes, and how many more there are."""
    shown = ", ".join(repr(label) for label in labels[:most])
    if len(labels) > most:
        return f"{shown} and {len(labels) - most:,} more"
    return shown


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> list[str]:
    """Aligned lines that never cut a cell. Only the first `labels` columns are aligned left."""
    from rich.cells import cell_len

    grid = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]

    def padded(cell: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        if column < labels:
            return cell + padding
        return padding + cell

    lines = []
    for row in grid:
        cells = [padded(cell, column) for column, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return lines


def in_order(labels: Iterable[str]) -> list[str]:
    """Sorted as numbers if they all are, and otherwise as text, whatever the case."""
    labels = list(labels)
    try:
        return sorted(labels, key=_as_number)
    except ValueError:
        return sorted(labels, key=str.casefold)


def _as_number(label: str) -> tuple[float, str]:
    """The label `NaN` goes last: as a float it is unordered, and would upset the others."""
    value = float(label)
    return math.inf if math.isnan(value) else value, label
