"""Read intervals off summaries, and wrap them as results."""

from typing import Any

from tailsafe.base.notes import Note
from tailsafe.base.types import Array
from tailsafe.intervals.clipped import clipped_limits, has_spread
from tailsafe.intervals.moment_bound import catoni_limits, check_bound
from tailsafe.intervals.results import Estimate
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.clipping import FEWEST_DIFFERING
from tailsafe.kernels.limits import Limits
from tailsafe.summaries.summary import Summaries


def read_limits(
    summaries: Summaries,
    settings: Settings,
    raw: Summaries | None = None,
    outer_outliers: int = 0,
) -> Limits:
    """The default method's interval for each summary.

    Values derived from a metric can vary when it does not, so its `raw` summaries must vary too.
    """
    if settings.has_moment_bound:
        check_bound(summaries, settings, outer_outliers)
        limits = catoni_limits(summaries, settings)
    else:
        limits = clipped_limits(summaries, settings)
        if raw is not None and raw is not summaries:
            limits.unbind(~has_spread(settings, raw))
    return limits.claiming(settings.alternative)


def unbounded_note(settings: Settings) -> Note:
    if settings.guarantee == "finite-sample":
        reason = "there are too few values for a guarantee at this level"
    else:
        reason = (
            f"there are too few values, or fewer than {FEWEST_DIFFERING} differ from the most "
            "common one"
        )
        if settings.outliers:
            reason += f", with {settings.outliers} on each side set aside as outliers"
    return Note("unbounded", f"The interval is unbounded: {reason}.")


def as_estimate(
    limits: Limits,
    summaries: Summaries,
    settings: Settings,
    shape: tuple[int, ...] = (),
    notes: tuple[Note, ...] = (),
) -> Estimate[Any, Any]:
    """One result for all the summaries: of arrays with this shape, or of plain numbers."""
    if limits.is_unbounded(settings.alternative).any():
        notes = (unbounded_note(settings), *notes)

    def shaped(column: Array) -> Any:
        return column.reshape(shape) if shape else column.item()

    return Estimate(
        estimate=shaped(limits.estimate),
        low=shaped(limits.low),
        high=shaped(limits.high),
        confidence_level=settings.confidence_level,
        guarantee=settings.guarantee,
        anytime=settings.anytime,
        n=shaped(summaries.n),
        missing=shaped(summaries.missing.copy()),
        sample_mean=shaped(summaries.plain_means()),
        notes=notes,
    )


def as_estimates(limits: Limits, summaries: Summaries, settings: Settings) -> list[Estimate]:
    """A separate result for each summary."""
    together = as_estimate(limits, summaries, settings, shape=(len(summaries),))
    is_unbounded = limits.is_unbounded(settings.alternative)
    note = unbounded_note(settings)
    return [
        Estimate(
            estimate=float(together.estimate[i]),
            low=float(together.low[i]),
            high=float(together.high[i]),
            confidence_level=together.confidence_level,
            guarantee=together.guarantee,
            anytime=together.anytime,
            n=int(together.n[i]),
            missing=int(together.missing[i]),
            sample_mean=float(together.sample_mean[i]),
            notes=(note,) if is_unbounded[i] else (),
        )
        for i in range(len(summaries))
    ]
