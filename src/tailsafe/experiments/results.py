"""What an A/B test returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.results import Result, with_notes
from tailsafe.data.frames import from_rows
from tailsafe.experiments import wording
from tailsafe.experiments.report import Report, Row, Section
from tailsafe.intervals.results import Estimate, interval_of, is_far_from_plain
from tailsafe.kernels.limits import Limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Verdict: TypeAlias = Literal["higher", "lower", "not yet known"]

_HEADER = ["arm", "n", "missing", "plain mean", "difference", "lift", "p-value"]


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
    _is_adjusted: bool = False
    _control_label: Any = field(default="control", compare=False)
    _label: Any = field(default="treatment", compare=False)

    def __repr__(self) -> str:
        return repr(self._as_experiment())

    def line(self, label: str | None = None) -> str:
        """Return the result on one line, after the arm's name or `label`, without its notes."""
        if label is None:
            label = self._label
        difference = wording.span(self.difference)
        effects = f"difference {difference}, lift {wording.percent_span(self.lift)}"
        details = [
            text.percent(self.difference.confidence_level),
            self.difference.promise,
            f"n = {self.treatment.n:,} against {self.control.n:,}",
        ]
        if self.difference.missing:
            details.append(f"missing {self.treatment.missing:,} against {self.control.missing:,}")
        verdict = wording.verdict_in_words(self)
        return f"{text.printable(label)}: {verdict}; {effects} ({', '.join(details)})"

    def _repr_html_(self) -> str:
        return self._as_experiment()._repr_html_()

    def plot(self, ax: "Axes | None" = None, *, lift: bool = False) -> "Axes":
        """Draw the difference's interval, or the `lift`'s, against 0, and return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        return self._as_experiment().plot(ax, lift=lift)

    def _as_experiment(self) -> "Experiment":
        return Experiment(self._control_label, {self._label: self}, self.notes)


@dataclass(frozen=True, repr=False)
class Experiment(Result, Mapping[Any, Comparison]):
    """Each arm's `Comparison` with the control, by label. Their confidence level holds jointly.

    Attributes:
        control: The control's label.
        arms: The comparisons, which indexing and iterating also give.
        notes: The notes of all the arms.
        n_tests: How many tests share the error rate. Every p-value is corrected for them.
    """

    control: Any
    arms: dict[Any, Comparison]
    notes: tuple[Note, ...] = ()
    n_tests: int = 1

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
            f"{text.printable(label)} against {control}: {wording.verdict_in_words(comparison)}"
            for label, comparison in self.items()
        ]
        on_plain = [note for label in self for note in self._notes_on_plain(label)]
        lines = [*verdicts, "", *self._table(), "", self._promise()]
        return with_notes(lines, [*on_plain, *self.notes])

    def to_frame(self, backend: str = "pyarrow") -> Any:
        """Return a row for each comparison, in a frame of `"pyarrow"`, `"pandas"` or `"polars"`.

        Its last column holds the `notes` that concern that row.
        """
        rows = [
            {"arm": label} | as_row(comparison) | {"notes": " ".join(self.notes_on(label))}
            for label, comparison in self.items()
        ]
        return from_rows(rows, backend, last="notes")

    def to_html(self) -> str:
        """Return one self-contained page, with every result and every note."""
        return self._report().page()

    def plot(self, ax: "Axes | None" = None, *, lift: bool = False) -> "Axes":
        """Draw each arm's difference from the control, or its `lift`, and return the axes.

        Raises:
            ImportError: Without the `plot` extra.
        """
        from tailsafe.plots.intervals import draw_intervals

        if lift:
            return draw_lifts(ax, [(str(label), self[label].lift) for label in self], self.control)
        differences = [comparison.difference for comparison in self.values()]
        limits = Limits.of([interval_of(difference) for difference in differences])
        plain = np.array([difference.sample_mean for difference in differences])
        level = text.percent(self._first.difference.confidence_level)
        title = f"Difference from {self.control}, {level} intervals"
        return draw_intervals(ax, list(map(str, self)), limits, plain, title=title, reference=0.0)

    def notes_on(self, label: Any) -> list[Note]:
        """Return that arm's own notes, and those that belong to no arm."""
        of_arms = {note for comparison in self.values() for note in comparison.notes}
        general = [note for note in self.notes if note not in of_arms]
        return [*self._notes_on_plain(label), *self[label].notes, *general]

    def _repr_html_(self) -> str:
        return self._report().table()

    def _report(self) -> Report:
        notes = {label: self.notes_on(label) for label in self}
        shared = [note for note in self.notes if all(note in own for own in notes.values())]
        rows = []
        for label, comparison in self.items():
            own_notes = tuple(note for note in notes[label] if note not in shared)
            rows.append(report_row(label, comparison)._replace(notes=own_notes))
        return Report(str(self.control), [Section("", rows, [])], self._promise(), tuple(shared))

    @property
    def _first(self) -> Comparison:
        return next(iter(self.values()))

    def _table(self) -> list[str]:
        rows = [[str(self.control), *_own_cells(self._first.control), "", "", ""]]
        for label, comparison in self.items():
            effects = [
                wording.span(comparison.difference),
                wording.percent_span(comparison.lift),
                f"{comparison.pvalue:.2g}",
            ]
            rows.append([str(label), *_own_cells(comparison.treatment), *effects])
        return text.table(_HEADER, rows)

    def _promise(self) -> str:
        return wording.promise(self._first.difference, self.n_tests)

    def _notes_on_plain(self, label: Any) -> list[Note]:
        """Why the difference is not that of the plain means, if it is far from it."""
        difference = self[label].difference
        is_trimmed = any(note.code == "proportional" for note in difference.notes)
        if is_trimmed or not is_far_from_plain(interval_of(difference), difference.sample_mean):
            return []
        plain = f"the plain difference for {text.printable(label)} is {difference.sample_mean:.4g}"
        if self[label]._is_adjusted:
            sentence = f"The covariates, and any clipping, moved the estimate; {plain}."
            return [Note("adjusted", sentence)]
        return [Note("clipped", f"An extreme value was clipped; {plain}.")]


def draw_lifts(ax: "Axes | None", lifts: list[tuple[str, Estimate]], control: Any) -> "Axes":
    from tailsafe.plots.intervals import draw_intervals

    labels = [label for label, _ in lifts]
    limits = Limits.of([interval_of(lift) for _, lift in lifts])
    plain = np.array([lift.sample_mean for _, lift in lifts])
    level = text.percent(lifts[0][1].confidence_level)
    title = f"Lift over {control}, {level} intervals"
    ax = draw_intervals(
        ax, labels, limits, plain, title=title, reference=0.0, plain_label="plain lift"
    )
    ax.xaxis.set_major_formatter(lambda lift, _: text.signed_percent(round(lift, 12), digits=4))
    return ax


def report_row(label: Any, comparison: Comparison) -> Row:
    control = comparison.control
    treatment = comparison.treatment
    return Row(
        arm=str(label),
        verdict=wording.verdict_in_words(comparison),
        direction="" if comparison.verdict == "not yet known" else comparison.verdict,
        sizes=f"{treatment.n:,} vs {control.n:,}",
        means=f"{wording.plain_mean(treatment)} vs {wording.plain_mean(control)}",
        lift_span=wording.percent_span(comparison.lift),
        pvalue=f"{comparison.pvalue:.2g}",
        lift=comparison.lift,
    )


def as_row(comparison: Comparison) -> dict[str, object]:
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
    return [f"{arm.n:,}", f"{arm.missing:,}", wording.plain_mean(arm)]
