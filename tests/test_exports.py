"""Exports as other programs write them."""

import bz2
import datetime
import io
import json
import os
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import CLEAN, VALUES, read, values, workbook
from sklearn.metrics import classification_report

from tailsafe.files.cells import ReadOptions
from tailsafe.files.errors import FileError
from tailsafe.files.reader import Reader

ROWS = "kind,name,amount\nx,a,10\nx,b,20\nx,c,60\n"


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize(
    ("content", "first_row", "expected"),
    [
        ("arm,amount\nA,10\nA,20\nA Total,30\nB,5\nB Total,5\nGrand Total,35\n", 4, [10, 20, 5]),
        (ROWS + ",Total,90\n,Average,30\n", 5, [10, 20, 60]),
        (ROWS + "Total: Campaigns,--,90\nTotal: Account,--,140\n", 5, [10, 20, 60]),
        (ROWS + "Total: Search,--,--\n", 5, [10, 20, 60]),
        (ROWS + ",Aggregated,31.7\n", 5, [10, 20, 60]),
        (ROWS + "TOTAL,all,31.7\n", 5, [10, 20, 60]),
        (ROWS + "x,Gesamt,90\n", 5, [10, 20, 60]),
        (ROWS + "x,Average,30\n", 5, [10, 20, 60]),
        (ROWS + ",,90\ny,a,1\ny,b,2\n,,3\n,,93\n", 5, [10, 20, 60, 1, 2]),
        ("name,amount\n,90\na,10\nb,20\nc,60\n", 2, [10, 20, 60]),
        ("name,amount\nTotal views,90\na,10\nb,20\nc,60\n", 2, [10, 20, 60]),
        ("brand,amount\nBP,10\nTotal,25\nShell,5\nGrand total,40\n", 3, [10, 25, 5]),
        ("brand,amount\nBP,10\nShell,5\nTotal,25\nGrand total,40\n", 5, [10, 5, 25]),
    ],
    ids=repr,
)
def test_summary_rows_are_refused_until_they_are_dropped(write, content, first_row, expected):
    path = write(content)
    with pytest.raises(FileError, match=f"row {first_row} .*--totals drop"):
        values(path)
    table, reader = read(path, totals="drop")
    assert table["amount"].to_pylist() == expected
    assert f"row {first_row} (" in reader.notes()[0]


@pytest.mark.parametrize(
    "last_rows",
    [
        "x,Total Raisin Bran,14\n",
        "Total Recall,,14\nx,d,5\n",
        "x,Colgate Total,7\n",
        "x,Total,7\nx,d,5\n",
        "x,Average,7\n",
        "Max,d,7\n",
        "x,Below average,7\nx,Above average,80\n",
        ",d,7\n",
        ",,7\n",
        "Sum 41,d,300\n",
    ],
)
def test_ordinary_rows_are_neither_refused_nor_dropped(write, last_rows):
    path = write(ROWS + last_rows)
    assert len(values(path)) == len(values(path, totals="drop")) == 3 + last_rows.count("\n")


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize("column", ["precision", "recall", "f1-score", "support"])
@pytest.mark.parametrize("kind", ["plain", "rounded", "balanced", "multilabel"])
def test_a_footer_of_statistics_is_judged_as_one(write, rng, kind, column):
    truth = (
        np.arange(2000) % 4 if kind == "balanced" else rng.choice(4, 2000, p=[0.1, 0.2, 0.3, 0.4])
    )
    guess = np.where(rng.random(2000) < 0.7, truth, rng.integers(0, 4, 2000))
    if kind == "multilabel":
        truth, guess = np.eye(4, dtype=int)[[truth, guess]]
    report = pd.DataFrame(classification_report(truth, guess, output_dict=True)).T
    if kind == "rounded":
        report = report.round(2)
    path = write(report.to_csv())
    with pytest.raises(FileError, match=f"row 6 is marked '{report.index[4]}'.*--totals drop"):
        values(path, column)
    assert values(path, column, totals="drop") == report[column][:4].tolist()


def test_a_kind_of_mean_that_rows_share_is_a_label(write):
    path = write("method,amount\n" + "sample mean,5\ntrimmed mean,5\n" * 3)
    assert values(path) == [5] * 6


def test_a_row_of_one_number_stays_if_the_mean_below_includes_it(write):
    path = write("name,amount,b,c\na,10,1,2\nb,20,3,4\nc,60,60,60\nClass average,30,21,22\n")
    assert values(path, totals="drop") == [10, 20, 60]


def test_a_long_file_is_judged_at_both_ends_and_by_its_first_cells(write, monkeypatch):
    for limit in ("suspects._HEAD_ROWS", "suspects._TAIL_ROWS", "totals._HELD_ROWS"):
        monkeypatch.setattr(f"tailsafe.files.{limit}", 5)
    monkeypatch.setattr("tailsafe.files.chunks.CHUNK_BYTES", 40)
    head, rows = "kind,name,amount\n", "x,a,2\n" * 50
    assert len(values(write(head + rows + ",Total,100\n"), totals="drop")) == 50
    assert len(values(write(head + rows + "Total,,100\n" + rows), totals="drop")) == 100
    with pytest.raises(FileError, match=r"row 2 holds 100.*remove it"):
        values(write(head + ",,100\n" + rows), totals="drop")


def test_a_dropped_row_leaves_no_label_behind(write):
    _, reader = read(write(ROWS + "Grand total,,90\n"), labels=["kind"], totals="drop")
    assert reader.label_columns["kind"].labels == ["x"]


@pytest.mark.usefixtures("any_piece_size")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('n\tamount\na\t1\n"b\t2\nc\t3\nd\t4\ne"\t5\n', "row 3 opens a quote that row 6 closes"),
        ('amount,n\n"1"2,a\n', "row 2 has a number that goes on after"),
        ("n\tamount\na\t950 €\nb\t1.200 €\nc\t15.300 €\n", "row 3.*--decimal"),
        ("n,amount\na,5\nb,--\n", "row 3.*--missing zero"),
        ("n,amount\na,5%\nb,6%\nc,7\n", "row 4.*not a percentage"),
        ("n,amount\na,5,\nb,1,234\n", "row 3 has 3 fields"),
        ("1,5\n2,6\n", "--no-header"),
    ],
    ids=repr,
)
def test_what_cannot_be_known_is_refused(write, content, message):
    with pytest.raises(FileError, match=message):
        values(write(content))


def test_padded_points_beside_whole_numbers_may_be_thousands(write):
    path = write("n\tamount\na\t950\nb\t1.200\nc\t15.300\n")
    with pytest.raises(FileError, match="--decimal"):
        values(path)
    assert values(path, decimal=",") == [950, 1200, 15_300]
    assert values(write("n,amount\na,950.000\nb,1.200\nc,0\n")) == [950, 1.2, 0]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("n,amount\na,- $5.00\nb,5.00-\nc,$-\nd, $ -  \ne,$(2)\n", {}, [-5, -5, 0, 0, -2]),
        ("n,amount\na,-\nb, --\nc,3\n", {"missing": "zero"}, [0, 0, 3]),
        ("n,amount\na,Yes\nb,no\n", {}, [1, 0]),
        ("n,amount\na,t\nb,f\n", {}, [1, 0]),
        ("n;amount\na;12,5 %\nb;0\nc;-50%\n", {}, [0.125, 0, -0.5]),
        (CLEAN.replace("amount", "amount,"), {}, VALUES),
        (CLEAN.replace("\n", ",\n").replace("amount,", "amount"), {}, VALUES),
        (CLEAN + "\nBy day\nday,visits,hits\n1,2,3\n", {}, VALUES),
        (CLEAN + ",\nday,visits\n1,2\n", {}, VALUES),
        (CLEAN + "\nExported by the shop\n", {}, VALUES),
        (CLEAN + "\nday,amount\n1,2\n", {"last_row": 5}, VALUES),
        ("café,amount\nnaïve,1\né,2\n".encode("cp1252"), {}, [1, 2]),
        ('n,amount\n"The "Best" Shop",1\n"a" ,2\n', {}, [1, 2]),
        ('amount,n\n1,"Dear all,\nhello, world"\n', {}, [1]),
        ("amount\n4\n\n2\n\n", {"missing": "zero", "blank_rows": "missing"}, [4, 0, 2, 0]),
        ("amount\n4\n\n2\n", {"missing": "zero", "blank_rows": "skip"}, [4, 2]),
    ],
    ids=repr,
)
def test_ordinary_exports_are_read(write, content, options, expected):
    assert values(write(content), **options) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "\nday,amount\n1,2\n", {}, "row 7 begins a second table.*--last-row 5"),
        (CLEAN + "\nA remark\n5,6\n", {}, "row 7 has 1 fields"),
        ("amount\n4\n\n2\n", {"missing": "zero"}, "row 3 is blank.*--blank-rows"),
        ("n,amount\né,1\né\n".encode("cp1252"), {}, "row 3 has 1 fields"),
    ],
    ids=repr,
)
def test_a_doubt_names_its_row(write, content, options, message):
    with pytest.raises(FileError, match=message):
        values(write(content), **options)


def test_columns_with_numbers_for_names(write):
    assert len(values(write("0\n5\n7\n9\n0\n3\n0\n"), "0")) == 6
    assert values(write(",0\n0,5\n1,0\n"), "0") == [5, 0]
    assert values(write("a;1,5\nb;2\n"), "2", no_header=True) == [1.5, 2]
    with pytest.raises(FileError, match="--no-header"):
        values(write("1,10\n2,20\n3,30\n"), "2")


def test_containers(write, tmp_path):
    nested = [{"http": {"amount": value}} for value in VALUES]
    pq.write_table(pa.Table.from_pylist(nested), tmp_path / "nested.parquet")
    for path in tmp_path / "nested.parquet", write(json.dumps(nested, indent=1), "a.json"):
        assert values(path, "http.amount") == VALUES
    assert values(write(bz2.compress(CLEAN.encode()), "a.csv.bz2")) == VALUES
    assert values(write(pa.compress(CLEAN.encode(), "zstd", asbytes=True), "a.csv.ZST")) == VALUES


def test_a_parquet_folder_has_its_partitions_as_columns(cli, tmp_path):
    table = pa.table({"amount": VALUES, "site": ["a b", "a b", "c", "c"], "year": [2025, 2026] * 2})
    pq.write_to_dataset(table, tmp_path / "t", ["site", "year"])
    (tmp_path / "t" / "_SUCCESS").touch()
    run = cli("mean", tmp_path / "t", "amount", "--by", "site", "--where", "year=2026", "--json")
    assert [(row["site"], row["sample_mean"]) for row in run.objects] == [("a b", 1234.5), ("c", 7)]
    (tmp_path / "t" / "_delta_log").mkdir()
    assert "deleted rows" in cli("mean", tmp_path / "t", "amount").err


def test_typed_cells_keep_their_types(write, tmp_path):
    columns = {
        "amount": [Decimal("12.500"), Decimal("7.250")],
        "took": [datetime.timedelta(seconds=1.5), None],
        "day": [datetime.date(2026, 1, 2)] * 2,
        "id": [2**62, 2**62 + 1],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    assert values(path, decimal=",") == [12.5, 7.25]
    assert values(path, "took")[0] == 1500
    assert len(set(read(path, ids=["id"])[0]["id"].to_pylist())) == 2
    with pytest.raises(FileError, match="is a date"):
        values(path, "day")
    book = write(workbook(data=[["amount"], [1.234], ["2,5"], [950]]), "a.xlsx")
    assert values(book) == [1.234, 2.5, 950]


def test_formulas_saved_as_zeros_are_refused(write):
    def saved_as(*results):
        source = zipfile.ZipFile(io.BytesIO(workbook(data=[["amount"], ["=1+1"], ["=2-2"]])))
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as book:
            for name in source.namelist():
                content = source.read(name).replace(b"<v />", b"<v></v>")
                for result in results:
                    content = content.replace(b"<v></v>", b"<v>%d</v>" % result, 1)
                book.writestr(name, content)
        return write(data.getvalue(), "a.xlsx")

    assert values(saved_as(2, 0)) == [2, 0]
    with pytest.raises(FileError, match="row 2 has a formula with no saved value"):
        values(saved_as(0, 0))


@pytest.mark.parametrize("spelling", ["NA", "null", "NaN", "None"])
def test_a_missing_id_is_no_shared_user(write, spelling):
    with pytest.raises(FileError, match="nothing in column 'user'"):
        read(write(f"user,amount\n1,1\n{spelling},2\n"), ids=["user"])


def test_an_input_is_never_overwritten(cli, write, tmp_path):
    path = write(CLEAN)
    os.link(path, tmp_path / "hard.csv")
    (tmp_path / "soft.csv").symlink_to(path)
    for name in ("hard.csv", "soft.csv", "DATA.csv"):
        assert "named twice" in cli("mean", path, "amount", "--output", tmp_path / name).err


def test_a_name_may_have_a_comma(cli, write):
    path = write('"City, State",a,amount\nx,1,2\n')
    assert "City, State" in cli("mean", path, "amount", "--by", "City, State", "--json").objects[0]
    assert "a" in cli("mean", path, "amount", "--by", '"City, State",a', "--json").objects[0]


@pytest.mark.parametrize("name", ["a.zip", "a.csv", "a.xls"])
def test_a_file_that_is_not_text_is_named_for_what_it_is(write, name):
    with pytest.raises(FileError, match="zip archive or a workbook"):
        values(write(workbook(data=[["amount"]]), name))


PIECES = [
    '"',
    ",",
    ";",
    "\n",
    "\r",
    " ",
    "1",
    "2.5",
    "-",
    "$",
    "%",
    "ms",
    "Total",
    "amount",
    "\xff",
]


@settings(max_examples=400)
@given(
    st.sampled_from(["amount\n", "n,amount\n", "amount;n\n1;2\n", ""]),
    st.lists(st.sampled_from(PIECES), max_size=25),
    st.sampled_from([{}, {"totals": "drop"}, {"missing": "zero"}]),
)
def test_any_bytes_give_finite_values_or_our_error(tmp_path_factory, head, pieces, options):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes((head + "".join(pieces)).encode("latin-1"))
    reader = Reader([str(path)], ["amount"], options=ReadOptions(**options))
    try:
        found = np.concatenate(list(reader.values()))
    except FileError:
        return
    assert not np.isinf(found).any()
    assert len(found) <= len(path.read_bytes().splitlines())


@pytest.mark.usefixtures("any_piece_size")
def test_a_summary_row_in_a_followed_set_of_files_is_one_stray_line(write):
    first = write(ROWS + "Subtotal,,90\n" + "x,d,5\n" * 9, "first.csv")
    reader = Reader([str(first), str(write(ROWS))], ["amount"], live=True, follow=True)
    assert sum(map(len, reader.batches_of(0))) == 12
    assert reader.notes()[0].startswith("1 stray line skipped")
