"""Measure coverage, width and error against the peers, and draw the figures in the docs."""

from study_experiments import agreement, derived, false_alarms, power, unequal_tails
from study_means import continuous, one_look, outliers, widths
from study_models import covariance, real_regression, regression, wild_rows
from study_sources import figures, sources
from tables import parse_sections

from tailsafe.kernels import jit

SECTIONS = (
    *(one_look, continuous, outliers, widths),
    *(false_alarms, derived, power, unequal_tails, agreement),
    *(regression, wild_rows, real_regression, covariance),
    *(sources, figures),
)

if __name__ == "__main__":
    jit.expect_long_job()
    sections, folder = parse_sections(__doc__, {s.__name__: s for s in SECTIONS})
    for section in sections:
        section(folder)
