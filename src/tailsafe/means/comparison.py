"""What an A/B test returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tailsafe.core import text
from tailsafe.core.result import Result, with_notes
from tailsafe.means.results import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Verdict = Literal["higher", "lower", "not yet known"]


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
    """

    verdict: Verdict
    difference: Estimate[float]
    lift: Estimate[float]
    pvalue: float
    control: Estimate[float]
    treatment: Estimate[float]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return repr(self._as_experiment())

    def line(self, label: str = "treatment") -> str:
        """The result on one line, without its notes."""
        effects = f"difference {_span(self.difference)}, lift {_span(self.lift, '%')}"
        counts = f"n = {self.treatment.n:,} against {self.control.n:,}"
        if self.difference.missing:
            counts += f", missing {self.treatment.missing:,} against {self.control.missing:,}"
        level = f"{text.percent(self.difference.confidence_level)}, {self.difference.promise}"
        return f"{text.printable(label)}: {self.verdict}; {effects} ({level}, {counts})"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the difference's interval against 0. Needs the `plot` extra."""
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
    notes: tuple[str, ...] = ()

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
        first, control = next(iter(self.values())), text.printable(self.control)
        verdicts = [
            f"{text.printable(label)} against {control}: {c.verdict}" for label, c in self.items()
        ]
        rows = [[control, *_own_columns(first.control), "", "", ""]]
        for label, c in self.items():
            effects = [_span(c.difference), _span(c.lift, "%"), f"{c.pvalue:.2g}"]
            rows.append([str(label), *_own_columns(c.treatment), *effects])
        table = text.table(
            ["arm", "n", "missing", "plain mean", "difference", "lift", "p-value"], rows
        )
        level = f"{text.percent(first.difference.confidence_level)} intervals"
        joint = f", for the {len(self)} comparisons together" if len(self) > 1 else ""
        looking = "You may look again, and stop, at any time."
        if not first.difference.anytime:
            looking = (
                "This holds for one look: to look again as data arrive, use anytime from the start."
            )
        promise = f"{level} ({first.difference.guarantee}){joint}. {looking}"
        clipped = [
            f"An extreme value was clipped; the plain difference for {text.printable(label)} is "
            f"{c.difference.sample_mean:.4g}."
            for label, c in self.items()
            if c.difference._is_far_from_plain()
        ]
        return with_notes([*verdicts, "", *table, "", promise], [*clipped, *self.notes])

    def to_frame(self, backend: str = "pyarrow") -> Any:
        """One row for each comparison, as a frame of `"pyarrow"`, `"pandas"` or `"polars"`."""
        import narwhals as nw

        rows = [
            {"arm": label, "verdict": c.verdict, "n": c.treatment.n, "control_n": c.control.n}
            | {"mean": c.treatment.estimate, "control_mean": c.control.estimate, "pvalue": c.pvalue}
            | {
                name + suffix: getattr(getattr(c, name), part)
                for name in ("difference", "lift")
                for suffix, part in _PARTS
            }
            for label, c in self.items()
        ]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return nw.from_dict(columns, backend=nw.Implementation.from_string(backend)).to_native()  # type: ignore[arg-type]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each arm's difference from the control. Needs the `plot` extra."""
        from tailsafe.plots.intervals import draw_intervals

        effects = [comparison.difference for comparison in self.values()]
        columns = np.transpose([(e.estimate, e.low, e.high, e.sample_mean) for e in effects])
        title = (
            f"Difference from {self.control}, {text.percent(effects[0].confidence_level)} intervals"
        )
        return draw_intervals(ax, list(map(str, self)), *columns, title=title, reference=0.0)


_PARTS = (("", "estimate"), ("_low", "low"), ("_high", "high"))


def _own_columns(arm: Estimate[float]) -> list[str]:
    return [
        f"{arm.n:,}",
        f"{arm.missing:,}",
        text.number(arm.sample_mean, text.nearer_gap(arm.estimate, arm.low, arm.high)),
    ]


def _span(effect: Estimate[float], unit: str = "") -> str:
    numbers = [(100 if unit else 1) * value for value in (effect.estimate, effect.low, effect.high)]
    estimate, low, high = (
        "undefined" if shown == "nan" else shown + unit * (not shown.endswith("inf"))
        for shown in text.round_together(*numbers)
    )
    return f"{estimate} [{low}, {high}]"
