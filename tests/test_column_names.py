"""Every option that names a column says so when it is given something else."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tailsafe as ts

FRAME = pd.DataFrame({"x": np.arange(40.0), "page": ["old", "new"] * 20})
ARMS = {"arm": "page", "control": "old"}
# Each function, with arguments that work, and its options that name one column.
CALLS = [
    (ts.mean_by, {"frame": FRAME, "column": "x"}, "column denominator weights unit"),
    (ts.compare_by, {"frame": FRAME, "column": "x", **ARMS}, "column arm denominator unit"),
    (ts.scorecard, {"frame": FRAME, "metrics": ["x"], **ARMS}, "arm unit by"),
    (ts.Metric, {"column": "x"}, "column denominator"),
    (ts.plan, {"history": FRAME, "column": "x", "lift": 0.1}, "column denominator unit"),
    (ts.regress, {"frame": FRAME, "formula": "x ~ page"}, "weights offset unit"),
    (ts.watch, {"files": "log.csv", "column": "x", **ARMS}, "column arm"),
]
VALUES = [FRAME.x, FRAME.x.to_numpy(), list(FRAME.x), pa.array(FRAME.x), pl.col("x")]


@pytest.mark.parametrize(("function", "arguments", "options"), CALLS)
def test_an_option_for_one_column(function, arguments, options):
    for option in options.split():
        for values in VALUES:
            with pytest.raises(TypeError, match=f"^{option} takes one column's name.*its name$"):
                function(**arguments | {option: values})
        with pytest.raises(TypeError, match=f"^{option} takes one column's name.*combine them"):
            function(**arguments | {option: ["x", "page"]})


@pytest.mark.parametrize("values", [FRAME.x, [FRAME.x], ["page", FRAME.x.to_numpy()]])
def test_an_option_for_several_columns(values):
    with pytest.raises(TypeError, match="by takes a column's name, or a list"):
        ts.mean_by(FRAME, "x", by=values)
    with pytest.raises(TypeError, match="covariate takes a column's name, or a list"):
        ts.compare_by(FRAME, "x", covariate=values, **ARMS)


@pytest.mark.parametrize("metrics", [[FRAME.x], {"revenue": FRAME.x}])
def test_a_scorecard_of_values(metrics):
    with pytest.raises(TypeError, match="column's name"):
        ts.scorecard(FRAME, metrics, **ARMS)


def test_a_number_may_name_a_column():
    assert len(ts.mean_by(FRAME.set_axis([0, 1], axis=1), np.int64(0), by=1)) == 2
