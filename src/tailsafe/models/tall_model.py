"""A linear model to be fitted from Gram matrices, as suits data with many rows for each column."""

from collections.abc import Callable
from dataclasses import dataclass

from tailsafe.base.types import Floats


@dataclass(frozen=True, kw_only=True)
class TallModel:
    """What to fit.

    Attributes:
        has_intercept: Whether the coefficients begin with an intercept.
        ridge: The penalty on the squared slopes.
        whole_sample: Compare group fits in the whole sample's norm, and not each group's own.
        final_slopes: Replaces least squares in the last solve. It takes the triangular root of
            the weighted and centred `[X, y]`.
    """

    has_intercept: bool
    ridge: float = 0.0
    whole_sample: bool = False
    final_slopes: Callable[[Floats], Floats] | None = None

    @property
    def first_column(self) -> int:
        """The first column of `[1, X, y]` in use."""
        return 0 if self.has_intercept else 1

    @property
    def first_slope(self) -> int:
        """Where the slopes begin among the coefficients."""
        return 1 if self.has_intercept else 0


def unshifted_intercept(coef: Floats, shift: Floats) -> float:
    """The intercept for `[X, y]`, from the intercept and slopes for `[X, y] - shift`."""
    return float(coef[0] + shift[-1] - shift[:-1] @ coef[1:])
