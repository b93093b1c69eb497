"""Write a table of results as CSV or Parquet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from tailsafe.base import text
from tailsafe.base.atomic import write_atomically

# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = r"^\s*[=+\-@]"
_NUMBER = r"^[-+]?\d+(\.\d+)?$"
_CONTROL_CHARACTER = r"\p{Cc}"


def write_table(table: pa.Table, path: Path) -> None:
    """As CSV if the name says so, and otherwise as Parquet."""
    if path.suffix.lower() == ".csv":
        inert_table = _inert_table(table)
        write_atomically(path, lambda draft: pyarrow.csv.write_csv(inert_table, draft))
    else:
        write_atomically(path, lambda draft: pyarrow.parquet.write_table(table, draft))


def _inert_table(table: pa.Table) -> pa.Table:
    names = _inert(pa.array(table.column_names)).to_pylist()
    columns = []
    for column in table.columns:
        is_text = column.type in (pa.string(), pa.large_string())
        columns.append(_inert(column) if is_text else column)
    return pa.table(columns, names)


def _inert(cells: pa.Array) -> pa.Array:
    """Text that neither a spreadsheet nor a terminal will act on."""
    cells = cells.cast(pa.string())
    if pc.any(pc.match_substring_regex(cells, _CONTROL_CHARACTER)).as_py():
        spelt_out = [None if cell is None else text.printable(cell) for cell in cells.to_pylist()]
        cells = pa.array(spelt_out)
    starts_like_formula = pc.match_substring_regex(cells, _FORMULA)
    is_number = pc.match_substring_regex(cells, _NUMBER)
    with_apostrophe = pc.binary_join_element_wise("'", cells, "")
    return pc.if_else(pc.and_not(starts_like_formula, is_number), with_apostrophe, cells)
