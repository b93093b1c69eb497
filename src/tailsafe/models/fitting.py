"""Choose how to fit a linear model, by the shape of its rows and never by how they are stored."""

from tailsafe.models.grouping import Grouping
from tailsafe.models.linear_model import LinearModel
from tailsafe.models.results import LinearFit
from tailsafe.models.row_model import Solver
from tailsafe.models.row_solver import refit_rows
from tailsafe.models.tall_groups import median_of_tall_fits
from tailsafe.models.tall_refit import refit_tall
from tailsafe.summaries.design import Rows, in_memory
from tailsafe.summaries.sources import Source

_ROWS_PER_COLUMN = 2  # With fewer, a fit passes too near each row to judge it.
_MOST_TALL_COLUMNS = 500  # Past this, the small matrices of a tall refit are no longer small.


def fit_in_passes(
    source: Source[Rows], model: LinearModel, grouping: Grouping, *, width: int
) -> LinearFit:
    """By any method, from Gram matrices. `width` is the number of features."""
    if grouping.is_refit:
        return refit_tall(source, model, width=width, outliers=grouping.outliers)
    return median_of_tall_fits(source, model, grouping)


def refit_in_memory(
    rows: Rows, model: LinearModel, solver: Solver | None, outliers: int
) -> LinearFit:
    """The default fit. `solver` is least squares with the model's penalty, for many columns."""
    n, width = rows.X.shape
    is_tall = n > _ROWS_PER_COLUMN * (width + 1)
    if is_tall and width <= _MOST_TALL_COLUMNS:
        return refit_tall(in_memory(rows), model, width=width, outliers=outliers)
    return refit_rows(rows, model, None if is_tall and not rows.is_sparse else solver, outliers)
