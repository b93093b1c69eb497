"""What a fit returns."""

from collections.abc import Sequence
from typing import NamedTuple

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.types import Floats, Ints
from tailsafe.models.newton import Descent
from tailsafe.summaries.design import NO_ROWS, Discounted


class LinearFit(NamedTuple):
    """A fitted model.

    Attributes:
        discounted: The rows that were clipped or taken for garbage.
        garbage: The latter alone.
        runaway: Which coefficients were growing without end, where 0 is the intercept.
    """

    coef: Floats
    intercept: float
    n_groups: int = 1
    discounted: Discounted = Discounted()
    garbage: Discounted = Discounted()
    n_steps: int = 1
    has_converged: bool = True
    runaway: Ints = NO_ROWS

    @classmethod
    def of(
        cls,
        coef: Floats,
        *,
        discounted: Discounted,
        garbage: Discounted,
        descent: Descent,
        runaway: Ints,
    ) -> "LinearFit":
        """A refit. `coef` begins with the intercept."""
        return cls(
            coef=coef[1:],
            intercept=float(coef[0]),
            discounted=discounted,
            garbage=garbage,
            n_steps=descent.n_steps,
            has_converged=descent.has_converged,
            runaway=runaway,
        )

    def convergence_notes(self, names: Sequence[str]) -> list[Note]:
        """`names` are those of the intercept and the slopes."""
        if not self.has_converged:
            steps = text.counted(self.n_steps, "step")
            message = (
                f"The fit had not converged after {steps}. Look for extreme features or offsets, "
                "or give an estimator a larger max_iter or a penalty."
            )
            return [Note("not-converged", message)]
        if len(self.runaway) == 0:
            return []
        listed = text.listed([names[position] for position in self.runaway])
        message = (
            f"The best fit has no finite value for {listed}: some rows can be predicted perfectly, "
            "as when a category has no events. Merge such categories, or use a penalty."
        )
        return [Note("separation", message)]


def collinearity_notes(null_space: Floats, names: Sequence[str]) -> list[Note]:
    """`null_space` has a row for each name, and columns along which no prediction changes."""
    involved = [name for name, row in zip(names, null_space, strict=True) if row.any()]
    if not involved:
        return []
    message = (
        f"The data cannot tell {text.listed(involved)} from the other terms: they are collinear, "
        "or constant. Predictions stand, but these coefficients alone mean nothing."
    )
    return [Note("collinear", message)]
