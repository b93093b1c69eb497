"""Keys keep their value, their type and their order, and coded columns keep their gaps."""

import uuid

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
from helpers import run_python

import tailsafe as ts
from tailsafe.data import frames
from tailsafe.summaries import backends

SIZES = ["small", "medium", "large"]
IDS = [uuid.UUID(int=i) for i in (1, 2, 3)]
# Each is in its right order.
PANDAS_KEYS = {
    "large nullable integers": pd.array([2**60, 2**60 + 1, None], dtype="Int64"),
    "bins": pd.cut([3, 15, 150], [2, 10, 100, 1000]),
    "intervals": pd.IntervalIndex.from_breaks([2, 10, 100, 1000]).array,
    "ordered categories": pd.Categorical([*SIZES[:2], None], SIZES, ordered=True),
    "periods": pd.period_range("2023-11", periods=3, freq="M").array,
    "zoned times": pd.date_range("2024-01-01", periods=3, tz="Europe/Paris").array,
    "nullable booleans": pd.array([False, True, None], dtype="boolean"),
    "ids": pd.array(IDS, dtype=object),
}


@pytest.mark.parametrize("keys", PANDAS_KEYS.values(), ids=PANDAS_KEYS)
@pytest.mark.parametrize("held", ["whole", "in blocks", "on Dask"])
def test_pandas_keys(keys, held, monkeypatch):
    rows = np.array([2, 0, 1] * 4)
    frame = pd.DataFrame({"key": keys.take(rows), "x": rows})
    if held == "in blocks":
        monkeypatch.setattr(backends, "_BLOCK_ROWS", 2)
    if held == "on Dask":
        frame = dd.from_pandas(frame, npartitions=5)
        keys = frame.compute().key.array.take([1, 2, 0])  # Dask turns objects into text.
    result = ts.mean_by(frame, "x", by="key")
    pd.testing.assert_series_equal(result.key, pd.Series(keys, name="key"))
    assert result.estimate.tolist() == [0, 1, 2]


def test_polars_and_arrow_keys():
    frame = pl.DataFrame({"key": pl.Series(SIZES[::-1], dtype=pl.Enum(SIZES)), "x": [2, 1, 0]})
    result = ts.mean_by(frame, "x", by="key")
    assert (result["key"].to_list(), result["key"].dtype) == (SIZES, frame["key"].dtype)
    ids = pa.array([key.bytes for key in IDS[::-1]], pa.uuid())
    table = ts.mean_by(pa.table({"key": ids, "x": [2, 1, 0]}), "x", by="key")
    assert table["key"].to_pylist() == IDS


def test_ids_can_be_units():
    frame = pd.DataFrame({"user": IDS * 2, "x": range(6)})
    assert ts.mean_by(frame, "x", unit="user").n[0] == 3


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        (PANDAS_KEYS["periods"], ["2023-11", "2023-12", "2024-01"]),
        (pd.Categorical(SIZES, SIZES, ordered=True), SIZES),
        (pd.IntervalIndex.from_breaks([1, 2, 3, 4]), ["(1, 2]", "(2, 3]", "(3, 4]"]),
        (IDS, list(map(str, IDS))),
    ],
)
def test_parquet_keys_in_a_command(cli, tmp_path, keys, labels):
    path = tmp_path / "keys.parquet"
    pd.DataFrame({"key": keys, "x": range(3)})[::-1].to_parquet(path, index=False)
    assert [row["key"] for row in cli("mean", path, "x", "--by", "key", "--json").objects] == labels
    # A new process has not been taught pandas' types.
    arguments = ["mean", str(path), "x", "--by", "key"]
    printed = run_python(f"from tailsafe.cli.app import app; app({arguments})").splitlines()
    assert all(map(str.startswith, printed[1:], labels))


GAPS = [1, 2, None, None, 5] * 200


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": pd.Categorical(GAPS)}),
        pa.table({"x": pa.array(GAPS).dictionary_encode()}),
        pa.table({"x": pa.array(GAPS).dictionary_encode(null_encoding="encode")}),
    ],
)
def test_a_coded_column_keeps_its_missing_values(frame):
    table = pa.table(ts.mean_by(frame, "x"))
    assert (table["estimate"][0].as_py(), table["missing"][0].as_py()) == (
        pytest.approx(8 / 3),
        400,
    )
    assert ts.mean(frame["x"]).missing == 400
    assert ts.mean(frame, axis=0).missing.tolist() == [400]


def test_an_xarray_gives_its_mean_whatever_it_holds(rng):
    x = rng.exponential(size=500)
    assert ts.mean(xarray.DataArray(x)) == ts.mean(x)
    assert ts.mean(xarray.DataArray(x).chunk(100)).high == pytest.approx(ts.mean(x).high)


@pytest.mark.usefixtures("each_tier")
@pytest.mark.parametrize("n_labels", [3, 200, 900])
def test_short_and_long_polars_text_is_grouped_as_pandas_groups_it(rng, monkeypatch, n_labels):
    monkeypatch.setattr(frames, "_WORTH_CODING", 1)
    labels = ["", "treatment é", "a label that is too long for a view", *map(str, range(n_labels))]
    whole = pl.DataFrame({"key": rng.choice(labels[:n_labels], 1500), "y": rng.random(1500)})
    frame = pl.concat([whole[7:600], whole[600:]], rechunk=False)
    found = ts.mean_by(frame, "y", by="key")
    expected = ts.mean_by(frame.to_pandas(), "y", by="key")
    assert found.schema["key"] == pl.String
    assert list(found["key"]) == list(expected["key"])
    assert list(found["n"]) == list(expected["n"])
