"""Type names that the whole package uses."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
Tail: TypeAlias = Literal["free", "proportional"]
Guarantee: TypeAlias = Literal["finite-sample", "approximate"]
Moment: TypeAlias = tuple[float, float]
# In quotes, because NumPy loads its random module only when it is named.
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"
