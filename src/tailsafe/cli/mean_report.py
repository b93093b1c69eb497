"""What `tailsafe mean` prints and writes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import tailsafe as ts
from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.cli import printing
from tailsafe.files.labels import LabelColumn
from tailsafe.intervals.results import Estimate, promise
from tailsafe.intervals.settings import Settings
from tailsafe.summaries.observations import Columns

_ROWS_AT_A_TIME = 10_000


class Destinations(NamedTuple):
    json: bool
    output: Path | None
    plot: Path | None


def report_mean(result: Estimate, notes: list[Note], to: Destinations) -> None:
    result = printing.plus_notes(result, notes)
    print(printing.json_line(result.to_dict()) if to.json else result)
    if to.output:
        row = result.to_dict() | {"notes": " ".join(result.notes)}
        printing.save_table(pa.Table.from_pylist([row]), to.output)
    if to.plot:
        printing.save_plot(result.plot(), to.plot)


def report_segments(
    table: pa.Table, columns: Columns, settings: Settings, notes: list[Note], to: Destinations
) -> None:
    if to.output:
        printing.save_table(table, to.output)
    if to.json:
        for row in _rows(table):
            print(printing.json_line(row | {"notes": notes}))
    else:
        _print_segments(table, columns, settings)
        printing.print_notes(notes)
    if to.plot:
        printing.save_plot(ts.plot_segments(table), to.plot)


def in_label_order(table: pa.Table, label_columns: dict[str, LabelColumn]) -> pa.Table:
    """Labels are text, but 10 belongs after 9."""
    for key, column in reversed(label_columns.items()):
        ranks = {label: rank for rank, label in enumerate(column.in_order())}
        row_ranks = [ranks[label] for label in table[key].to_pylist()]
        table = table.take(np.argsort(row_ranks, kind="stable"))
    return table


def _rows(table: pa.Table) -> Iterator[dict[str, Any]]:
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        yield from batch.to_pylist()


def _print_segments(table: pa.Table, columns: Columns, settings: Settings) -> None:
    keys = columns.by
    has_units = columns.unit is not None
    counts = ["n", "rows", "missing"] if has_units else ["n", "missing"]

    def cells(row: dict[str, Any]) -> list[str]:
        return [
            *("(none)" if row[key] is None else str(row[key]) for key in keys),
            *text.round_together(row["estimate"], row["low"], row["high"]),
            text.number(row["sample_mean"]),
            *(f"{row[count]:,}" for count in counts),
            row["note"],
        ]

    header = [*keys, "estimate", "low", "high", "plain mean", *counts, ""]
    printing.print_table(header, map(cells, _rows(table)), labels=len(keys))
    level = text.percent(settings.confidence_level)
    footer = f"{level} intervals ({promise(table['guarantee'][0].as_py(), settings.anytime)})"
    if has_units:
        footer += "; n counts units"
    if columns.per == "unit":
        footer += ", and the mean is per unit"
    print(footer)
