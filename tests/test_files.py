import contextlib
import gzip
import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import finite
from hypothesis import given
from hypothesis import strategies as st
from reading import CLEAN, VALUES, read, values, workbook

from tailsafe.base.errors import InputError
from tailsafe.files.cells import LONGEST_LINE, ReadOptions
from tailsafe.files.errors import FileError
from tailsafe.files.export import write_table
from tailsafe.files.numbers import NumberColumn
from tailsafe.files.reader import Reader


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        *(CLEAN.replace(",", delimiter) for delimiter in ";\t|"),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", "\n   \n", "\n,\n")),
        "Sales, by id; 2024\n\n" + CLEAN,
        "Amount,\n,\n" + CLEAN,
        "amount\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("amount", "  AMOUNT "),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        'id,amount\n1,$12.50\n2,"$1,234.50"\n3,($3.00)\n4,+7e0\n',
        "id;amount\n1;12,5 €\n2;1.234,5 €\n3;\u22123 €\n4;7 €\n",
        "id;amount\n1;12,5\n2;1\u00a0234,5\n3;-3\n4;7\n",
        'id,amount,"long\nnote"\n1,12.5,"a\n\n""b"",9\n"\n2,1234.5,5" nail\n3,-3,\n4,7,x\n',
        "amount\n12,5\n\n1234,5\n-3\n7\n",
    ],
    ids=repr,
)
def test_files_as_people_save_them(write, content):
    assert values(write(content)) == VALUES


@pytest.mark.parametrize("head", ["", "\n\n", "amount\n"])
def test_one_number_per_line(write, head):
    assert values(write(head + "12.5\n1234.5\n\n-3\n7"), "") == VALUES


def test_other_formats(write, tmp_path):
    pq.write_table(pa.table({"id": range(4), "Amount": VALUES}), tmp_path / "data.parquet")
    rows = [["Report"], [], ["id", "amount"], *enumerate(VALUES)]
    paths = [
        tmp_path / "data.parquet",
        write(gzip.compress(CLEAN.encode()), "[é] *.CSV.gz"),
        write("\n\n".join(json.dumps({"Amount": value}) for value in VALUES), "data.jsonl"),
        write(workbook(notes=[["nothing"]], data=rows), "data.xlsx"),
    ]
    assert [values(path) for path in paths] == [VALUES] * 4
    assert [values(path, decimal=",") for path in paths[2:]] == [VALUES] * 2
    assert values(write(CLEAN.encode("utf-16")), encoding="utf-16") == VALUES
    assert sum(map(len, Reader(list(map(str, paths)), ["amount"]).batches())) == 16


def test_two_sheets_that_fit_need_a_choice(write):
    path = write(workbook(May=[["amount"], [1]], June=[["amount"], [2]]), "data.xlsx")
    with pytest.raises(FileError, match=r"'May', 'June'.*--sheet"):
        values(path)
    assert values(path, sheet="june") == [2]


def test_a_formula_with_no_saved_value_is_not_a_missing_value(write):
    rows = [["id", "amount"], [1, 2], [2, None], [3, "=A2*2"]]
    assert len(values(write(workbook(data=rows[:3]), "data.xlsx"))) == 2
    with pytest.raises(FileError, match="row 4 has a formula with no saved value"):
        values(write(workbook(data=rows), "data.xlsx"))


@pytest.mark.parametrize("part", ["labels", "ids"])
def test_a_databases_null_is_no_label(write, tmp_path, part):
    pq.write_table(pa.table({"key": [1.0, np.nan], "amount": [1, 2]}), tmp_path / "data.parquet")
    for path in write("key,amount\n1,1\n\\N,2\n"), tmp_path / "data.parquet":
        with pytest.raises(FileError, match="nothing in column 'key'"):
            read(path, **{part: ["key"]})


def test_missing_values(write):
    cells = ["", "NA", "n/a", "null", "NaN", "#N/A", " ", "5"]
    path = write("id,amount\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)))
    assert np.array_equal(values(path), [np.nan] * 7 + [5], equal_nan=True)
    assert values(path, missing="zero") == [0] * 7 + [5]
    assert len(values(write("a,amount,b\n,,x\n,,\n,1,\n"))) == 2
    assert len(values(write('amount\n""\n\n1\n'))) == 2


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("id,amount\n1,23.149\n", {}, [23.149]),
        ("id;amount\n1;23.149\n2;0.5\n", {}, [23.149, 0.5]),
        ("id;amount\n1;23.149\n2;0,5\n", {}, [23149, 0.5]),
        ("id;amount\n1;0,123\n", {}, [0.123]),
        ("id;amount\n1;23.149\n", {"decimal": ","}, [23149]),
        ('id,amount\n1,"1,234"\n2,"1,234,567"\n', {}, [1234, 1234567]),
        ('id,amount\n1,"1,234"\n', {"decimal": "."}, [1234]),
        ("id,amount\nAverage,1\nTOTAL,9\nAverage,3\n", {"totals": "drop"}, [1]),
        ("id,amount\n1,TRUE\n2,false\n", {}, [1, 0]),
        ("id,amount\n1,1\n2,2\n3,4\nTotal,7\n", {"totals": "drop"}, [1, 2, 4]),
        ("id,amount\n1,1\n2,2\n3,4\n4,7\n", {"totals": "keep"}, [1, 2, 4, 7]),
    ],
)
def test_conventions_that_the_column_or_an_option_settles(write, content, options, expected):
    assert values(write(content), **options) == expected


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        *(
            (
                f"Title\n\nid,amount\n1,2\n  \n\n2,{cell}\n",
                f"row 7, column 'amount': '{cell}' is not a",
            )
            for cell in ("#DIV/0!", "inf", "1e999", "1_000", "12%", "0x10", "1.2.3", "true", "-")
        ),
        ('id,amount\n1,"1,234"\n', "row 2, column 'amount': '1,234' .*--decimal"),
        ("id;amount\n1;5\n2;23.149\n", "row 3, column 'amount': '23.149' .*--decimal"),
        ("id;amount\n1;2,5\n2;2.5\n", "row 3.*'2.5' does not fit.*--decimal"),
        ("id,amount\n1,$5\n2,€5\n", "row 3.*is not in"),
        (CLEAN + "5\n6,1\n", "row 6 has 1 fields where the header has 2"),
        (CLEAN + "5,1,234.5\n", "row 6 has 3 fields"),
        ('amount,note\n1,ok\n2,"open\n3,lost\n', "row 3 has a quote that is not closed"),
        ('amount,note\n1,"open\n', "row 2 has a quote that is not closed"),
        ('amount,note\n1,"open\n2,lost\n3,"next"\n', "row 2 has a quote that is not closed"),
        (CLEAN + ",1251\n\n", "row 6 holds 1251.*--totals drop"),
        (CLEAN + "Subtotal:,5\n5,1\n", "row 6 is marked 'Subtotal:'.*--totals drop"),
        ("id,price\n1,2\n", "no column 'amount'; the columns are 'id', 'price'"),
        ("Amount,AMOUNT\n1,2\n", "2 columns are named"),
        ("", "it is empty"),
        ("id,amount\n1,2 €\n".encode("cp1252"), "row 2 .*--encoding cp1252"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
    ],
    ids=repr,
)
def test_faults_name_their_cause(write, content, message):
    with pytest.raises(FileError, match=message):
        values(write(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN, "name the column to use; the columns are 'id', 'amount'"),
        ("1,5\n2,25\n", "one number or two columns"),
        ("#DIV/0!\n1\n", "row 1: '#DIV/0!'"),
        ("amount\noops\n1\n", "name the column"),
    ],
)
def test_faults_without_a_column_name(write, content, message):
    with pytest.raises(FileError, match=message):
        values(write(content), "")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (gzip.compress(CLEAN.encode() + b"5,1\n" * 999)[:-12], "data.csv.gz", "truncated"),
        (b"PAR1", "data.parquet", "Parquet"),
        (b"PAR1\xff\xff\xff\xff\x04\0\0\0PAR1", "data.parquet", "cannot be read as Parquet"),
        (b"text", "data.xlsx", "not an xlsx"),
        (b'{"amount": 1}\n{"amount', "data.jsonl", "row 2 is not a line of JSON"),
        (b'{"price": 1}\n', "data.jsonl", "the columns are 'price'"),
        (b'{"amount": 1}\n{"amount": "\\ud83d"}', "data.jsonl", "row 2 holds .* half of a char"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files(write, content, name, message):
    with pytest.raises(FileError, match=message):
        values(write(content, name))


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("xl/worksheets/sheet1.xml", b"</sheetData>", b""),
        ("xl/worksheets/sheet1.xml", b"<v>7</v>", b"<v>seven</v>"),
        ("xl/workbook.xml", b'sheetId="1"', b'sheetId="one"'),
    ],
)
def test_a_workbook_damaged_inside(write, part, old, new):
    sound = zipfile.ZipFile(io.BytesIO(workbook(data=[["amount"], [7]])))
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as damaged:
        for name in sound.namelist():
            content = sound.read(name)
            damaged.writestr(name, content.replace(old, new) if name == part else content)
    with pytest.raises(FileError, match="not an xlsx"):
        values(write(data.getvalue(), "data.xlsx"))


def test_parquet_text_that_is_not_utf8(tmp_path):
    latin = pa.array([b"caf\xe9"]).view(pa.string())
    pq.write_table(pa.table({"amount": [1], "arm": latin}), tmp_path / "data.parquet")
    with pytest.raises(FileError, match="UTF8"):
        read(tmp_path / "data.parquet", labels=["arm"])


def test_an_open_quote_above_the_header_is_refused(write):
    with pytest.raises(FileError, match="open quote"):
        values(write('"' + ("x" * (LONGEST_LINE // 2) + "\n") * 3))


@pytest.mark.parametrize("encoding", ["utf-9", "hex", "undefined"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(InputError, match="not a text encoding"):
        ReadOptions(encoding=encoding)


def test_a_line_past_the_limit_is_refused(write):
    with pytest.raises(FileError, match="longer than the limit"):
        values(write("amount\n" + "1" * (LONGEST_LINE + 1)))


def test_labels_fold_and_ids_do_not(write):
    spellings = ["Control", "control ", "CONTROL", "caf\u00e9", "cafe\u0301", "NA", "1.1", "1.10"]
    path = write("amount,arm,user\n" + "".join(f"1,{s},u{s}\n" for s in spellings))
    table, reader = read(path, labels=["arm"], ids=["user"])
    assert table["arm"].to_pylist() == ["Control"] * 3 + ["caf\u00e9"] * 2 + ["NA", "1.1", "1.10"]
    assert table["user"].to_pylist() == [f"u{spelling}" for spelling in spellings]
    assert "'control ' counts as 'Control'" in reader.notes()[0]
    lines = write('{"amount": 1, "arm": 1.1}\n{"amount": 1, "arm": 1.10}', "data.jsonl")
    assert read(lines, labels=["arm"])[0]["arm"].to_pylist() == ["1.1", "1.10"]


def test_a_value_with_no_label_is_never_a_silent_group(write):
    path = write("arm,amount\na,1\n,2\n")
    with pytest.raises(FileError, match=r"row 3 has a value but nothing in column 'arm'.*--skip"):
        read(path, labels=["arm"])
    table, reader = read(path, labels=["arm"], skip_unlabelled=True)
    assert (len(table), reader.notes()) == (1, ["1 row with no label skipped."])


def convert(cells, decimal=None):
    return NumberColumn("x", ReadOptions(decimal=decimal)).convert(
        pa.array(cells, pa.string()), np.arange(len(cells))
    )


@given(st.lists(finite, min_size=1), st.booleans())
def test_written_floats_read_back_exactly(numbers, padded):
    cells = [" " * padded + repr(number) for number in numbers]
    assert convert(cells).tolist() == numbers
    assert convert([cell.replace(".", ",") for cell in cells], ",").tolist() == numbers


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_grouped_numbers_read_back(cents, marks):
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert convert(cells).tolist() == [cent / 100 for cent in cents]


@given(st.lists(st.text("0123456789.,-+eE$() _xn", max_size=7), min_size=1, max_size=3))
def test_any_cell_agrees_with_python_or_raises_only_our_error(cells):
    for cell in cells:
        try:
            expected = float(cell.replace("_", "?"))  # Python alone reads 1_000.
        except ValueError:
            expected = None
        if expected is not None and np.isfinite(expected):
            assert convert([cell]).tolist() == [expected]
        else:
            with contextlib.suppress(FileError):
                assert not np.isinf(convert([cell])).any()


def test_exported_labels_stay_text(tmp_path):
    labels = ["=1+1", "@x", "-5", "\x1b[31m", "plain"]
    write_table(pa.table({"=key": labels}), tmp_path / "out.csv")
    write_table(pa.table({"=key": labels}), tmp_path / "out.parquet")
    lines = (tmp_path / "out.csv").read_text().replace('"', "").split()
    assert lines == ["'=key", "'=1+1", "'@x", "-5", "\\x1b[31m", "plain"]
    assert pq.read_table(tmp_path / "out.parquet")["=key"].to_pylist() == labels
