"""Means, live monitoring, A/B tests and regression on heavy-tailed data.

Names load on first use, so that importing the package is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "means.batch": ["mean"],
    "means.grouped": ["median_of_means"],
    "means.monitor": ["MeanMonitor"],
    "means.planning": ["samples_needed"],
    "means.results": ["Estimate", "Path"],
    "means.segments": ["SegmentMonitor"],
    "means.sequential": ["SequentialMedianOfMeans"],
    "medians.selection": ["Selection", "select"],
    "medians.geometric": ["geometric_median"],
    "medians.vector": ["VectorEstimate", "vector_mean"],
    "medians.fits": ["Fits", "median_of_fits"],
    "medians.losses": ["minimize_loss"],
    "means.compare": ["compare"],
    "means.comparison": ["Comparison", "Experiment"],
    "means.experiment": ["compare_by"],
    "means.by_segment": ["mean_by", "plot_segments"],
    "report.diagnosis": ["Diagnosis", "diagnose"],
    "report.backtest": ["Backtest", "backtest"],
    "state.documents": ["StateError"],
}
_MODULES = ("bounds", "learn")
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

if TYPE_CHECKING:
    from tailsafe import bounds as bounds
    from tailsafe.means.batch import mean as mean
    from tailsafe.means.by_segment import mean_by as mean_by
    from tailsafe.means.by_segment import plot_segments as plot_segments
    from tailsafe.means.compare import compare as compare
    from tailsafe.means.comparison import Comparison as Comparison
    from tailsafe.means.comparison import Experiment as Experiment
    from tailsafe.means.experiment import compare_by as compare_by
    from tailsafe.means.grouped import median_of_means as median_of_means
    from tailsafe.means.monitor import MeanMonitor as MeanMonitor
    from tailsafe.means.planning import samples_needed as samples_needed
    from tailsafe.means.results import Estimate as Estimate
    from tailsafe.means.results import Path as Path
    from tailsafe.means.segments import SegmentMonitor as SegmentMonitor
    from tailsafe.means.sequential import SequentialMedianOfMeans as SequentialMedianOfMeans
    from tailsafe.medians.fits import Fits as Fits
    from tailsafe.medians.fits import median_of_fits as median_of_fits
    from tailsafe.medians.geometric import geometric_median as geometric_median
    from tailsafe.medians.losses import minimize_loss as minimize_loss
    from tailsafe.medians.selection import Selection as Selection
    from tailsafe.medians.selection import select as select
    from tailsafe.medians.vector import VectorEstimate as VectorEstimate
    from tailsafe.medians.vector import vector_mean as vector_mean
    from tailsafe.report.backtest import Backtest as Backtest
    from tailsafe.report.backtest import backtest as backtest
    from tailsafe.report.diagnosis import Diagnosis as Diagnosis
    from tailsafe.report.diagnosis import diagnose as diagnose
    from tailsafe.state.documents import StateError as StateError
else:
    __all__ = sorted([*_HOME_OF, "bounds"])

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return importlib.import_module(f"tailsafe.{name}")
        if name not in _HOME_OF:
            raise AttributeError(f"module 'tailsafe' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"tailsafe.{_HOME_OF[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "learn", "__version__"]
