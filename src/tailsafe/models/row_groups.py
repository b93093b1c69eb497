"""The published group methods, for a solver that takes the rows themselves."""

import numpy as np
from scipy.spatial.distance import cdist

from tailsafe.base.types import Floats, Ints
from tailsafe.models.grouping import Grouping, off_median
from tailsafe.models.results import LinearFit
from tailsafe.models.row_model import RowModel
from tailsafe.models.shares import median_shares, prediction_coordinates, selection_shares
from tailsafe.summaries.design import Rows


def median_of_row_fits(rows: Rows, model: RowModel, grouping: Grouping) -> LinearFit:
    """Fit each group, then select one fit or take their geometric median."""
    weights = rows.weights_or_ones()
    used = np.flatnonzero(weights)
    n_differing = int(off_median(rows.y[used]).sum())
    n_groups = grouping.count(
        len(used), unknowns=model.unknowns, n_differing=n_differing, strict=True
    )
    groups = grouping.deal(used, n_groups)
    fits = [
        model.solve(rows, weights, group, share=weights[group].sum() / weights.sum())
        for group in groups
    ]
    coefs = np.array([coef for coef, _ in fits])
    intercepts = np.array([intercept for _, intercept in fits])

    if model.norm == "coefficients":
        if grouping.method == "select":
            shares = selection_shares(cdist(coefs, coefs))
        else:
            shares = median_shares(coefs)
    else:
        predictions = (rows.X @ coefs.T + intercepts).T
        if grouping.method == "select":
            penalties = model.ridge / weights.sum() * cdist(coefs, coefs) ** 2
            judges = groups if model.norm == "group" else [used] * n_groups
            shares = selection_shares(penalties + _mean_squared_gaps(predictions, weights, judges))
        else:
            shares = median_shares(prediction_coordinates(predictions[:, used]))
    return LinearFit(coef=shares @ coefs, intercept=float(shares @ intercepts), n_groups=n_groups)


def _mean_squared_gaps(predictions: Floats, weights: Floats, judges: list[Ints]) -> Floats:
    """Row `i`, column `j`: between the predictions of fits `i` and `j`, at the rows `judges[j]`."""
    columns = []
    for own, rows in zip(predictions, judges, strict=True):
        gaps = predictions[:, rows] - own[rows]
        columns.append(np.average(gaps**2, axis=1, weights=weights[rows]))
    return np.column_stack(columns)
