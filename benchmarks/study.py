"""Measure coverage, width and error against the peers, and draw the figures in the docs."""

from study_categories import segment_means, small_samples
from study_changes import changes, real_changes
from study_experiments import (
    agreement,
    before_and_after,
    derived,
    false_alarms,
    power,
    power_by_split,
    silent_arms,
    small_arm_power,
    unequal_tails,
)
from study_glms import glms, intervals, ordered_regression
from study_means import continuous, one_look, outliers, widths
from study_models import clean_regression, covariance, regression, totals, wild_rows
from study_order import alike_rows, drifts, independent_rows, real_series, sorted_tables
from study_ranges import ranges, rates, ratios
from study_real_models import categories, real_glms, real_regression, wrappers
from study_sources import figures, sources
from study_workflow import covariates, growing_units, plans, proportional, segments
from tables import parse_sections

from tailsafe.kernels import jit

SECTIONS = (
    *(one_look, continuous, outliers, widths),
    *(alike_rows, drifts, independent_rows, sorted_tables, real_series),
    *(ranges, rates, ratios, segment_means),
    *(false_alarms, derived, power, power_by_split, small_arm_power, agreement),
    *(unequal_tails, silent_arms, before_and_after),
    *(proportional, covariates, growing_units, segments, plans),
    *(changes, real_changes),
    *(
        regression,
        clean_regression,
        wild_rows,
        totals,
        glms,
        intervals,
        ordered_regression,
        covariance,
    ),
    *(real_regression, categories, small_samples, real_glms, wrappers),
    *(sources, figures),
)

if __name__ == "__main__":
    jit.compile_everything()
    sections, folder = parse_sections(__doc__, {s.__name__: s for s in SECTIONS})
    for section in sections:
        section(folder)
