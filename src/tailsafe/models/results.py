"""What a fit returns."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.types import Floats, Ints
from tailsafe.summaries.design import NO_ROWS


class Discounted(NamedTuple):
    """The rows that were given less than full weight, lightest first."""

    rows: Ints = NO_ROWS
    weights: Floats = np.empty(0)

    @classmethod
    def of(cls, positions: Ints, root_weights: Floats) -> "Discounted":
        lighter = np.flatnonzero(root_weights < 1)
        order = lighter[np.argsort(root_weights[lighter], kind="stable")]
        return cls(positions[order], root_weights[order] ** 2)


class LinearFit(NamedTuple):
    coef: Floats
    intercept: float
    n_groups: int
    discounted: Discounted = Discounted()
