"""What `scorecard` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from tailsafe.base import text
from tailsafe.base.errors import InputError
from tailsafe.base.notes import Note
from tailsafe.base.results import Result, with_notes
from tailsafe.data.frames import from_rows
from tailsafe.experiments import wording
from tailsafe.experiments.report import Report, Row, Section
from tailsafe.experiments.results import Comparison, Experiment, as_row, draw_lifts, report_row
from tailsafe.intervals.results import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIGURES = ["n", "plain mean", "control", "lift", "p-value"]


class _Line(NamedTuple):
    """One comparison or, with no arm, a metric that could not be computed.

    `segment` is None for all the rows together.
    """

    metric: str
    segment: str | None
    arm: Any
    comparison: Comparison | None
    notes: list[Note]

    def label(self, by: str | None) -> str:
        """Such as `"spend, region=north, offer"`. An arm that is only a number is called an arm."""
        parts = [self.metric]
        if self.segment is not None:
            parts.append(f"{by}={self.segment}")
        if self.arm is not None:
            arm = str(self.arm)
            parts.append(arm if any(map(str.isalpha, arm)) else f"arm {arm}")
        return ", ".join(map(text.printable, parts))


@dataclass(frozen=True, repr=False)
class Scorecard(Result, Mapping[str, Experiment]):
    """Each metric's `Experiment`, by name. The confidence level holds for all the tests together.

    Attributes:
        control: The control's label.
        metrics: The experiments, which indexing and iterating also give.
        failures: Why each of the other metrics could not be computed.
        n_tests: How many tests share the error rate. Every p-value is corrected for them.
        by: The column of segments, or None.
        segments: A `Scorecard` for each segment, by label.
        segment_pvalues: By metric and then by arm, the p-value for one lift in all the segments.
        notes: Those that concern every metric.
    """

    control: Any
    metrics: dict[str, Experiment]
    failures: dict[str, str]
    n_tests: int
    by: str | None = None
    segments: dict[Any, "Scorecard"] = field(default_factory=dict)
    segment_pvalues: dict[str, dict[Any, float]] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()

    def __getitem__(self, name: str) -> Experiment:
        if name in self.failures:
            raise KeyError(f"metric {name!r} could not be computed: {self.failures[name]}")
        if name not in self.metrics:
            raise KeyError(f"no metric {name!r}; there are {text.listed(list(self))}")
        return self.metrics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def __repr__(self) -> str:
        labels = ["metric", *([] if self.by is None else [str(self.by)]), "arm", "verdict"]
        rows = [self._cells(line) for name in self._names for line in self._lines(name)]
        table = text.table([*labels, *_FIGURES], rows, labels=len(labels))
        notes = [note for name in self._names for note in self._labelled_notes(name)]
        heading = f"Against {text.printable(self.control)}:"
        return with_notes([heading, "", *table, "", self._promise()], [*notes, *self.notes])

    def _repr_html_(self) -> str:
        return self._report().table()

    def to_html(self) -> str:
        """Return one self-contained page, with every result and every note."""
        return self._report().page()

    def to_frame(self, backend: str = "pyarrow") -> Any:
        """Return a row for each comparison, in a frame of `"pyarrow"`, `"pandas"` or `"polars"`.

        Its columns are `metric`, and those of `Experiment.to_frame`. With `by`, `segment` holds the
        label as text, or null for all the rows together, whose row also has `segments_pvalue`. A
        metric that could not be computed has one row, whose `notes` say why.
        """
        rows = [self._as_row(line) for name in self._names for line in self._lines(name)]
        return from_rows(rows, backend, last="notes")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw every lift with its interval, and return the axes.

        Raises:
            ValueError: For a segment in which no metric could be computed.
            ImportError: Without the `plot` extra.
        """
        lines = [line for name in self for line in self._lines(name)]
        lifts = [(line.label(self.by), line.comparison.lift) for line in lines if line.comparison]
        if not lifts:
            raise InputError("there is nothing to plot, as no metric could be computed")
        return draw_lifts(ax, lifts, self.control)

    @property
    def _names(self) -> list[str]:
        return [*self.metrics, *self.failures]

    def _lines(self, name: str, segment: str | None = None) -> list[_Line]:
        if name in self.failures:
            reason = Note("failed", f"Not computed: {self.failures[name]}.")
            return [_Line(name, segment, None, None, [reason])]
        experiment = self.metrics[name]
        lines = [
            _Line(name, segment, arm, comparison, experiment.notes_on(arm))
            for arm, comparison in experiment.items()
        ]
        for label, card in self.segments.items():
            lines += card._lines(name, "(none)" if label is None else str(label))
        return lines

    def _promise(self) -> str:
        if not self.metrics:
            return "Nothing could be computed."
        return wording.promise(self._any_effect, self.n_tests)

    @property
    def _any_effect(self) -> Estimate:
        experiment = next(iter(self.values()))
        return next(iter(experiment.values())).difference

    def _cells(self, line: _Line) -> list[str]:
        labels = [line.metric]
        if self.by is not None:
            labels.append("(all)" if line.segment is None else line.segment)
        comparison = line.comparison
        if comparison is None:
            return [*labels, "", "not computed", *[""] * len(_FIGURES)]
        return [
            *labels,
            str(line.arm),
            wording.verdict_in_words(comparison),
            f"{comparison.treatment.n:,}",
            wording.plain_mean(comparison.treatment),
            wording.plain_mean(comparison.control),
            wording.percent_span(comparison.lift),
            f"{comparison.pvalue:.2g}",
        ]

    def _as_row(self, line: _Line) -> dict[str, object]:
        row: dict[str, object] = {"metric": line.metric}
        if self.by is not None:
            row["segment"] = line.segment
        row |= {"arm": line.arm, "verdict": "not computed"}
        if line.comparison is not None:
            row |= as_row(line.comparison)
        if self.by is not None and line.segment is None:
            row["segments_pvalue"] = self.segment_pvalues.get(line.metric, {}).get(line.arm)
        return row | {"notes": " ".join([*line.notes, *self.notes])}

    def _labelled_notes(self, name: str) -> list[str]:
        lines = self._lines(name)
        shared = _shared_notes(lines)
        of_metric = [*self._segment_findings(name), *shared]
        notes = [f"{text.printable(name)}: {note}" for note in of_metric]
        for line in lines:
            label = line.label(self.by)
            notes += [f"{label}: {note}" for note in line.notes if note not in shared]
        return notes

    def _segment_findings(self, name: str) -> list[str]:
        findings = []
        for arm, pvalue in self.segment_pvalues.get(name, {}).items():
            differs = pvalue < 1 - self._any_effect.confidence_level
            finding = "differs" if differs else "is not shown to differ"
            findings.append(
                f"The lift of {text.printable(arm)} {finding} by {text.printable(self.by)} "
                f"(p = {pvalue:.2g})."
            )
        return findings

    def _report(self) -> Report:
        sections = []
        for name in self._names:
            lines = self._lines(name)
            shared = _shared_notes(lines)
            rows = [self._report_row(line, shared) for line in lines]
            sections.append(Section(name, rows, [*self._segment_findings(name), *shared]))
        return Report(str(self.control), sections, self._promise(), self.notes)

    def _report_row(self, line: _Line, shared: list[Note]) -> Row:
        row = Row(arm="")
        if line.comparison is not None:
            row = report_row(line.arm, line.comparison)
        segment = "" if line.segment is None else f"{self.by}: {line.segment}"
        return row._replace(segment=segment, notes=tuple(n for n in line.notes if n not in shared))


def _shared_notes(lines: list[_Line]) -> list[Note]:
    """Those that every comparison of a metric has."""
    computed = [line for line in lines if line.comparison is not None]
    if not computed:
        return []
    return [note for note in computed[0].notes if all(note in line.notes for line in computed)]
