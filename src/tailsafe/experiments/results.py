"""What an A/B test returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.results import Result, with_notes
from tailsafe.intervals.results import Estimate, interval_of, is_far_from_plain
from tailsafe.kernels.limits import Limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Verdict: TypeAlias = Literal["higher", "lower", "not yet known"]

_HEADER = ["arm", "n", "missing", "plain mean", "difference", "lift", "p-value"]
_ANYTIME = "You may look again, and stop, at any time."
_ONE_LOOK = "This holds for one look: to look again as data arrive, use anytime from the start."


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """A treatment against a control. The difference, lift and p-value exclude 0 together.

    Attributes:
        verdict: `"higher"`, `"lower"` or `"not yet known"`, said of the treatment's mean.
        difference: The treatment's mean less the control's.
        lift: The difference over the size of the control's mean: 0.1 is 10%.
        pvalue: For no difference. With `anytime` it holds over any number of looks.
        control: The control's own mean.
        treatment: The treatment's own mean.
        notes: Anything that a reader should know, as sentences.
        margin: The lift that was also tested against, or None, as the next two then are.
        margin_verdict: Whether the lift is `"higher"` or `"lower"` than that, or `"not yet known"`.
        margin_pvalue: For a lift of exactly `margin`.
    """

    verdict: Verdict
    difference: Estimate
    lift: Estimate
    pvalue: float
    control: Estimate
    treatment: Estimate
    notes: tuple[Note, ...] = ()
    margin: float | None = None
    margin_verdict: Verdict | None = None
    margin_pvalue: float | None = None

    def __repr__(self) -> str:
        return repr(self._as_experiment())

    def line(self, label: str = "treatment") -> str:
        """Return the result on one line, without its notes."""
        effects = f"difference {_span(self.difference)}, lift {_percent_span(self.lift)}"
        details = [
            text.percent(self.difference.confidence_level),
            self.difference.promise,
            f"n = {self.treatment.n:,} against {self.control.n:,}",
        ]
        if self.difference.missing:
            details.append(f"missing {self.treatment.missing:,} against {self.control.missing:,}")
        return (
            f"{text.printable(label)}: {_verdict_in_words(self)}; {effects} ({', '.join(details)})"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the difference's interval against 0, and return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        return self._as_experiment().plot(ax)

    def _as_experiment(self) -> "Experiment":
        return Experiment("control", {"treatment": self}, self.notes)


@dataclass(frozen=True, repr=False)
class Experiment(Result, Mapping[Any, Comparison]):
    """Each arm's `Comparison` with the control, by label. Their confidence level holds jointly.

    Attributes:
        control: The control's label.
        arms: The comparisons, which indexing and iterating also give.
        notes: The notes of all the arms.
    """

    control: Any
    arms: dict[Any, Comparison]
    notes: tuple[Note, ...] = ()

    def __getitem__(self, label: Any) -> Comparison:
        if label not in self.arms:
            raise KeyError(
                f"no arm {label!r} beside the control; there are {text.listed(list(self))}"
            )
        return self.arms[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.arms)

    def __len__(self) -> int:
        return len(self.arms)

    def __repr__(self) -> str:
        control = text.printable(self.control)
        verdicts = [
            f"{text.printable(label)} against {control}: {_verdict_in_words(comparison)}"
            for label, comparison in self.items()
        ]
        clipping_notes = [note for label in self for note in self._clipping_notes(label)]
        lines = [*verdicts, "", *self._table(), "", self._promise()]
        return with_notes(lines, [*clipping_notes, *self.notes])

    def to_frame(self, backend: str = "pyarrow") -> Any:
        """Return a row for each comparison, in a frame of `"pyarrow"`, `"pandas"` or `"polars"`.

        Its last column holds the `notes` that concern that row.
        """
        import narwhals as nw

        rows = [
            {"arm": label} | _as_row(comparison) | {"notes": " ".join(self._notes_on(label))}
            for label, comparison in self.items()
        ]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        library: Any = nw.Implementation.from_string(backend)
        return nw.from_dict(columns, backend=library).to_native()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each arm's difference from the control, and return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        from tailsafe.plots.intervals import draw_intervals

        differences = [comparison.difference for comparison in self.values()]
        limits = Limits.of([interval_of(difference) for difference in differences])
        plain = np.array([difference.sample_mean for difference in differences])
        level = text.percent(self._first.difference.confidence_level)
        title = f"Difference from {self.control}, {level} intervals"
        return draw_intervals(ax, list(map(str, self)), limits, plain, title=title, reference=0.0)

    @property
    def _first(self) -> Comparison:
        return next(iter(self.values()))

    def _table(self) -> list[str]:
        rows = [[str(self.control), *_own_cells(self._first.control), "", "", ""]]
        for label, comparison in self.items():
            effects = [
                _span(comparison.difference),
                _percent_span(comparison.lift),
                f"{comparison.pvalue:.2g}",
            ]
            rows.append([str(label), *_own_cells(comparison.treatment), *effects])
        return text.table(_HEADER, rows)

    def _promise(self) -> str:
        difference = self._first.difference
        promise = f"{text.percent(difference.confidence_level)} intervals ({difference.guarantee})"
        if len(self) > 1:
            promise += f", for the {len(self)} comparisons together"
        return f"{promise}. {_ANYTIME if difference.anytime else _ONE_LOOK}"

    def _notes_on(self, label: Any) -> list[Note]:
        """That arm's own notes, and those that belong to no arm."""
        of_arms = {note for comparison in self.values() for note in comparison.notes}
        general = [note for note in self.notes if note not in of_arms]
        return [*self._clipping_notes(label), *self[label].notes, *general]

    def _clipping_notes(self, label: Any) -> list[Note]:
        difference = self[label].difference
        if not is_far_from_plain(interval_of(difference), difference.sample_mean):
            return []
        sentence = (
            "An extreme value was clipped; the plain difference for "
            f"{text.printable(label)} is {difference.sample_mean:.4g}."
        )
        return [Note("clipped", sentence)]


def _verdict_in_words(comparison: Comparison) -> str:
    if comparison.margin is None or comparison.margin_verdict is None:
        return comparison.verdict
    size = f"{100 * abs(comparison.margin):g}%"
    if comparison.margin < 0:
        above = f"any loss is under {size}"
        below = f"the loss is over {size}"
        unknown = f"a loss of {size} is still possible"
    else:
        above = f"the gain is over {size}"
        below = f"any gain is under {size}"
        unknown = f"a gain of {size} is still possible"
    words = {"higher": above, "lower": below, "not yet known": unknown}
    return f"{comparison.verdict}, and {words[comparison.margin_verdict]}"


def _as_row(comparison: Comparison) -> dict[str, object]:
    row: dict[str, object] = {
        "verdict": comparison.verdict,
        "n": comparison.treatment.n,
        "control_n": comparison.control.n,
        "mean": comparison.treatment.estimate,
        "control_mean": comparison.control.estimate,
        "pvalue": comparison.pvalue,
        "difference": comparison.difference.estimate,
        "difference_low": comparison.difference.low,
        "difference_high": comparison.difference.high,
        "lift": comparison.lift.estimate,
        "lift_low": comparison.lift.low,
        "lift_high": comparison.lift.high,
    }
    if comparison.margin is not None:
        row["margin_verdict"] = comparison.margin_verdict
        row["margin_pvalue"] = comparison.margin_pvalue
    return row


def _own_cells(arm: Estimate) -> list[str]:
    plain = text.number(arm.sample_mean, text.nearer_gap(*interval_of(arm)))
    return [f"{arm.n:,}", f"{arm.missing:,}", plain]


def _percent_span(effect: Estimate) -> str:
    return _span(effect, factor=100, unit="%")


def _span(effect: Estimate, factor: float = 1, unit: str = "") -> str:
    """Such as `"2.85 [0.64, 6.99]"`."""
    values = [factor * value for value in interval_of(effect)]
    cells = []
    for value, shown in zip(values, text.round_together(*values), strict=True):
        if math.isnan(value):
            cells.append("undefined")
        elif math.isinf(value):
            cells.append(shown)
        else:
            cells.append(shown + unit)
    estimate, low, high = cells
    return f"{estimate} [{low}, {high}]"
