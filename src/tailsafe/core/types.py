"""Type names that the whole package uses."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
Guarantee: TypeAlias = Literal["finite-sample", "approximate"]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
