"""Regression from Gram matrices, by any of the methods, in a few passes over the rows."""

import math

import numpy as np

from tailsafe.base.blas import serial_blas
from tailsafe.models import discount
from tailsafe.models.grouping import DIFFERING_PER_GROUP, USUAL_GROUPS, Grouping
from tailsafe.models.results import Discounted, LinearFit
from tailsafe.models.tall_groups import solve_groups
from tailsafe.models.tall_model import TallModel, unshifted_intercept
from tailsafe.models.tall_refit import TallRefit
from tailsafe.summaries.design import Rows
from tailsafe.summaries.design_survey import count_differing, take_survey
from tailsafe.summaries.gram import group_grams
from tailsafe.summaries.sources import Source


@serial_blas
def fit_tall(source: Source[Rows], model: TallModel, grouping: Grouping) -> LinearFit:
    source = source.positioned()
    survey = take_survey(source)
    centre = survey.centre
    shift = centre if model.has_intercept else np.zeros(len(centre))
    unknowns = len(centre) - model.first_column
    wanted_budget = unknowns + discount.SURPRISE
    # More rows than this would change neither the budget nor the number of groups.
    enough = max(
        discount.DIFFERING_PER_DISCOUNT * wanted_budget, DIFFERING_PER_GROUP * USUAL_GROUPS
    )
    n_differing = count_differing(source, centre, math.ceil(enough))
    n_groups = grouping.count(
        survey.n, unknowns=unknowns, n_differing=n_differing, strict=not grouping.is_refit
    )

    if grouping.is_refit:
        budget = discount.discount_budget(wanted_budget, n_differing)
        refit = TallRefit(
            source=source, survey=survey, shift=shift, model=model, grouping=grouping, budget=budget
        )
        coef, discounted = refit.run(n_groups)
    else:
        grams = group_grams(source, shift, n_groups=n_groups, seed=grouping.seed)
        groups = solve_groups(grams, model)
        coef = groups.selected_fit if grouping.method == "select" else groups.geometric_median()
        discounted = Discounted()

    return LinearFit(
        coef=coef[model.first_slope :],
        intercept=unshifted_intercept(coef, shift) if model.has_intercept else 0.0,
        n_groups=n_groups,
        discounted=discounted,
    )
