"""The types that users see. mypy checks this file, and nothing runs it."""

from typing import Any, assert_type

import polars as pl

import tailsafe as ts
from tailsafe.base.types import Floats, Ints

x: list[float]
assert_type(ts.mean(x).low, float)
assert_type(ts.mean(x, sigma=2).n, int)
assert_type(ts.mean(x, axis=0).low, Floats)
assert_type(ts.mean(x, axis=0).n, Ints)
assert_type(ts.mean(x).notes[0].code, str)
assert_type(ts.median_of_means(x), float)
assert_type(ts.mean_by(pl.DataFrame({"x": x}), "x", by="key"), pl.DataFrame)
assert_type(ts.mean_by(pl.LazyFrame({"x": x}), "x"), Any)
assert_type(ts.MeanMonitor().update(x).result().high, float)
assert_type(ts.SegmentMonitor().result()["a"].estimate, float)
assert_type(ts.compare(x, x).lift.low, float)
assert_type(ts.compare_by(None, "x", arm="arm", control="a")["b"].pvalue, float)

# Strict mypy reports an ignore that is not needed, so each of these must be an error.
ts.mean(x, alternative="up")  # type: ignore[call-overload]
ts.mean(x, sgima=2)  # type: ignore[call-overload]
ts.meen(x)  # type: ignore[attr-defined]
