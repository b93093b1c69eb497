"""`Metric`: what an experiment measures, and how it is tested."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from tailsafe.base import checks
from tailsafe.base.errors import InputError
from tailsafe.base.types import Alternative, Tail
from tailsafe.experiments.arm_settings import ArmSettings, checked_margin
from tailsafe.means.frame_pass import deriving_option
from tailsafe.summaries.observations import Columns, Per


@dataclass(frozen=True)
class Metric:
    """One metric of a `scorecard`. Its options are those of `compare_by`.

    Examples:
        >>> Metric("spend", denominator="orders", margin=-0.03).names
        ['spend', 'orders']
    """

    column: str
    _: KW_ONLY
    denominator: str | None = None
    covariate: str | Sequence[str] | None = None
    per: Per = "row"
    margin: float | None = None
    tail: Tail = "free"
    alternative: Alternative = "two-sided"

    def __post_init__(self) -> None:
        checks.column_name(column=self.column, denominator=self.denominator)
        checks.column_names("covariate", self.covariate)
        checks.one_of("per", self.per, ("row", "unit"))
        checks.one_of("tail", self.tail, ("free", "proportional"))
        checks.one_of("alternative", self.alternative, ("two-sided", "greater", "less"))
        checked_margin(self.margin)

    @property
    def covariates(self) -> list[str]:
        """The covariates' columns, however many there are."""
        if isinstance(self.covariate, list | tuple):
            return list(self.covariate)
        return [] if self.covariate is None else [self.covariate]  # type: ignore[list-item]

    @property
    def names(self) -> list[str]:
        """Every column that the metric reads."""
        denominators = [] if self.denominator is None else [self.denominator]
        return [self.column, *denominators, *self.covariates]


def columns_of(
    metric: Metric,
    by: tuple[str, ...],
    unit: str | None,
    labels_among: Callable[[list[str]], list[str]],
) -> Columns:
    """`labels_among` says which of some columns hold labels, and not numbers."""
    categories = labels_among(metric.covariates)
    columns = Columns(
        value=metric.column,
        by=by,
        denominator=metric.denominator,
        covariates=tuple(name for name in metric.covariates if name not in categories),
        categories=tuple(categories),
        unit=unit,
        per=metric.per,
    )
    if metric.tail == "proportional" and columns.is_derived:
        hint = "; give per='unit'" if deriving_option(columns) == "unit" else ""
        raise InputError(
            f"tail='proportional' cannot be used with {deriving_option(columns)}{hint}"
        )
    return columns


def settings_of(metric: Metric, settings: ArmSettings) -> ArmSettings:
    """The settings that all metrics share, with this one's own."""
    own = settings.with_shared(alternative=metric.alternative)
    return own.testing(margin=metric.margin, tail=metric.tail)
