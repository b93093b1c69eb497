"""Time every public function, estimator and command beside its peer."""

from speed_cluster import cluster
from speed_commands import commands, first_calls, readers
from speed_engines import engines
from speed_growth import growth
from speed_means import detectors, frames, means, scorecards, streams
from speed_models import estimators, glms, medians
from speed_options import options
from tables import parse_sections

from tailsafe.kernels import jit

SECTIONS = (
    means,
    streams,
    detectors,
    frames,
    scorecards,
    options,
    medians,
    estimators,
    glms,
    commands,
    readers,
    first_calls,
    growth,
    cluster,
    engines,
)

if __name__ == "__main__":
    jit.compile_everything()
    for section in parse_sections(__doc__, {s.__name__: s for s in SECTIONS})[0]:
        section()
