"""What a pass over a frame is asked for. Requests are data, so any back end can answer them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import pyarrow as pa

from tailsafe.base.types import Floats
from tailsafe.kernels.histogram import Scales
from tailsafe.kernels.ratios import Linearisation
from tailsafe.summaries.observations import Columns


class Adjustment(NamedTuple):
    """What covariates explain: a shift for each of the `cells`, and a slope for each number.

    A cell is a segment together with a level of each category. A number is measured from its
    centre, and counts as that if it is missing.
    """

    cells: pa.Table
    shifts: Floats
    centres: Floats
    slopes: Floats


class Derived(NamedTuple):
    """The value, linearised if there is a `form`, less any adjustment.

    The form has an entry for each of `keys`.
    """

    keys: pa.Table
    form: Linearisation | None = None
    adjustment: Adjustment | None = None


Quantity: TypeAlias = Literal["value", "denominator"] | Derived


@dataclass(frozen=True)
class Survey:
    """The summaries of the metric as it came, and these totals over the observations with a value.

    A derived metric has `value`, `denominator`, and a column of `covariates` and of
    `covariate counts` for each. One with units has `rows`, and `assigned`, which counts all units.
    """

    columns: Columns
    kept: int


@dataclass(frozen=True)
class Summarise:
    """The summaries of a quantity."""

    columns: Columns
    kept: int
    quantity: Quantity


@dataclass(frozen=True)
class CrossProducts:
    """For each cell, the total `products` of `[1, *x]` with `[1, *x, y, clipped y]`.

    `x` are the numeric covariates less their `centres`, and `y` is the quantity less its segment's
    entry in `means`. Before that, the clipped one is moved into `[floor, ceiling]`.
    """

    columns: Columns
    quantity: Derived
    centres: Floats
    means: Floats
    floor: float
    ceiling: float


@dataclass(frozen=True)
class Histogram:
    """For each segment and bin, the totals `count`, `first` and `second` of `kernels.histogram`."""

    columns: Columns
    quantity: Derived
    scales: Scales


Request: TypeAlias = Survey | Summarise | CrossProducts | Histogram
