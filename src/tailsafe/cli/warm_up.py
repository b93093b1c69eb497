"""Small jobs that between them call every kernel, with the types that users' jobs give it."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

import tailsafe as ts
from tailsafe.base.types import Array
from tailsafe.data.labels import few_texts

_FLOAT_TYPES = (np.float64, np.float32)


def _values(*shape: int, dtype: type = np.float64) -> Array:
    return np.random.default_rng(0).lognormal(size=shape).astype(dtype)


def _table() -> pa.Table:
    spend, orders, before = _values(3, 400)
    numbers = {"spend": spend, "orders": orders, "before": before}
    keys = {"arm": np.arange(400, dtype=np.int32) % 2, "user": np.arange(400) % 200}
    return pa.table(numbers | keys)


def _means() -> None:
    for dtype in _FLOAT_TYPES:
        values = _values(400, dtype=dtype)
        ts.mean(values)
        ts.mean(iter([values]), sigma=9)
        ts.mean(values, minimum=0, maximum=1000)
        ts.median_of_means(values)
    ts.mean_by(_table(), "spend", by="arm", unit="user")
    few_texts(pa.chunked_array([["a"]], pa.string_view()))


def _monitors() -> None:
    for dtype in _FLOAT_TYPES:
        values = _values(5000, dtype=dtype)
        ts.MeanMonitor().path(values)
        ts.MeanMonitor().update(values).merge(ts.MeanMonitor().update(values[::2]))
        ts.SegmentMonitor().update(values, "all").update(values, np.arange(5000) % 2).result()
        ts.SequentialMedianOfMeans(sigma=9).path(values)
    ts.ChangeDetector().update(_values(500)).update(9 * _values(500))


def _experiments() -> None:
    ts.compare(*_values(2, 400), sigma=9)
    ts.compare(*_values(2, 400).repeat(9, axis=1), margin=-0.03)
    ts.compare(*_values(2, 400), minimum=0, maximum=1000)
    ts.compare(*_values(2, 400), tail="proportional")
    ts.compare_by(_table(), "spend", arm="arm", control=0, covariate="before", denominator="orders")


def _models() -> None:
    ts.geometric_median(_values(20, 3))
    ts.median_of_fits(np.mean, _values(1000))
    for dtype in _FLOAT_TYPES:
        ts.learn.LinearRegression().fit(_values(5000, 3, dtype=dtype), _values(5000))


JOBS: dict[str, Callable[[], None]] = {
    "means": _means,
    "monitors": _monitors,
    "experiments": _experiments,
    "medians and models": _models,
}
