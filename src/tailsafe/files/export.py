"""Write a table of results as CSV or Parquet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from tailsafe.base import text
from tailsafe.base.atomic import write_atomically
from tailsafe.base.errors import InputError

# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = r"^\s*[=+\-@]"
_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def write_table(table: pa.Table, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet", ".pq"):
        raise InputError(f"--output must end in .csv or .parquet, got {path.name!r}")
    if suffix != ".csv":
        write_atomically(path, lambda draft: pyarrow.parquet.write_table(table, draft))
        return
    names = _inert(pa.array(table.column_names)).to_pylist()
    columns = [
        _inert(c) if c.type in (pa.string(), pa.large_string()) else c for c in table.columns
    ]
    write_atomically(path, lambda draft: pyarrow.csv.write_csv(pa.table(columns, names), draft))


def _inert(cells: pa.Array) -> pa.Array:
    """Text that neither a spreadsheet nor a terminal will act on."""
    cells = cells.cast(pa.string())
    if pc.any(pc.match_substring_regex(cells, r"\p{Cc}")).as_py():
        cells = pa.array([cell and text.printable(cell) for cell in cells.to_pylist()])
    active = pc.and_not(*(pc.match_substring_regex(cells, p) for p in (_FORMULA, _NUMBER)))
    return pc.if_else(active, pc.binary_join_element_wise("'", cells, ""), cells)
