"""Sample files, and ways to read them."""

import io

import openpyxl
import pyarrow as pa

from tailsafe.files.cells import ReadOptions
from tailsafe.files.reader import Reader

VALUES = [12.5, 1234.5, -3.0, 7.0]
CLEAN = "id,amount\n1,12.5\n2,1234.5\n3,-3\n4,7\n"


def read(path, column="amount", labels=(), ids=(), **options):
    reader = Reader([str(path)], [column], labels, ids, options=ReadOptions(**options))
    return pa.concat_tables(batch.table for batch in reader.batches()), reader


def values(path, column="amount", **options):
    return read(path, column, **options)[0].column(1).to_pylist()


def workbook(**sheets):
    book, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()
