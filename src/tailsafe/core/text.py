"""Numbers and labels as people read them."""

import math
from collections.abc import Iterable, Sequence


def round_together(estimate: float, low: float, high: float) -> list[str]:
    """The three numbers, to three digits of the nearer limit's distance from the estimate."""
    gap = nearer_gap(estimate, low, high)
    return [number(value, gap) for value in (estimate, low, high)]


def nearer_gap(estimate: float, low: float, high: float) -> float | None:
    return min((g for g in (estimate - low, high - estimate) if 0 < g < math.inf), default=None)


def number(value: float, gap: float | None = None) -> str:
    """To three digits of `gap`, or else to six of its own."""
    if gap is None or not math.isfinite(value):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:z.6g}"
    decimals = 2 - math.floor(math.log10(gap))
    if decimals > 9 or abs(value) >= 1e15:
        digits = decimals + 1 + math.floor(math.log10(abs(value) or gap))
        return f"{value:z.{min(max(digits, 1), 17) if gap > abs(value) * 1e-17 else 4}g}"
    return f"{value:z.{max(decimals, 0)}f}"


def percent(confidence_level: float) -> str:
    return f"{100 * confidence_level:.12g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(label: object) -> str:
    """A label with its control characters spelt out, so that it cannot drive a terminal."""
    if (spelling := str(label)).isprintable():
        return spelling
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in spelling)


def listed(labels: Sequence[object], most: int = 30) -> str:
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(repr(label) for label in labels[:most]) + rest


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> list[str]:
    """Aligned lines that never cut a cell. Only the first `labels` columns are aligned left."""
    from rich.cells import cell_len

    grid = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]

    def padded(i: int, cell: str) -> str:
        gap = " " * (widths[i] - cell_len(cell))
        return cell + gap if i < labels else gap + cell

    return ["  ".join(padded(i, cell) for i, cell in enumerate(row)).rstrip() for row in grid]


def in_order(labels: Iterable[str]) -> list[str]:
    """Sorted as numbers if they all are, and otherwise as text, whatever the case."""
    labels = list(labels)
    try:
        return sorted(labels, key=lambda label: (float(label), label))
    except ValueError:
        return sorted(labels, key=str.casefold)
