"""Comparisons as HTML: a page of its own, or a table for a notebook."""

import functools
import math
import statistics
from typing import TYPE_CHECKING, NamedTuple

from tailsafe.base import text
from tailsafe.intervals.results import Estimate, interval_of

if TYPE_CHECKING:
    import jinja2

_MOST_STRETCH = 3  # The bars' scale ends at this many times a typical row's furthest limit.


class Row(NamedTuple):
    """One comparison in words. One that was not made has no `lift`, and says why in `notes`."""

    arm: str
    segment: str = ""
    verdict: str = "not computed"
    direction: str = ""
    sizes: str = ""
    means: str = ""
    lift_span: str = ""
    pvalue: str = ""
    lift: Estimate | None = None
    notes: tuple[str, ...] = ()


class Section(NamedTuple):
    """One metric's rows, and the notes that concern all of them."""

    title: str
    rows: list[Row]
    notes: list[str]


class Report(NamedTuple):
    control: str
    sections: list[Section]
    promise: str
    notes: tuple[str, ...] = ()

    def page(self) -> str:
        """A whole page, which loads nothing and runs nothing."""
        return self._rendered("page.html")

    def table(self) -> str:
        return self._rendered("table.html")

    def _rendered(self, template: str) -> str:
        lifts = [row.lift for section in self.sections for row in section.rows if row.lift]
        extent = _extent(lifts)
        bar = functools.partial(_bar, extent=extent)
        return _environment().get_template(template).render(report=self, bar=bar, extent=extent)


class _Bar(NamedTuple):
    """Places from 0 to 100. An end that `is_cut` lies off the scale."""

    left: float
    width: float
    dot: float | None
    is_cut_left: bool
    is_cut_right: bool


def _extent(lifts: list[Estimate]) -> float:
    """How far the bars' scale reaches on each side of 0."""
    reaches = []
    for lift in lifts:
        sizes = [abs(value) for value in interval_of(lift) if math.isfinite(value)]
        if any(sizes):
            reaches.append(max(sizes))
    if not reaches:
        return 1.0
    return min(1.05 * max(reaches), _MOST_STRETCH * statistics.median(reaches))


def _bar(lift: Estimate, extent: float) -> _Bar:
    def place(value: float) -> float:
        return round(50 + 50 * min(max(value / extent, -1), 1), 1)

    return _Bar(
        left=place(lift.low),
        width=round(place(lift.high) - place(lift.low), 1),
        dot=place(lift.estimate) if abs(lift.estimate) <= extent else None,
        is_cut_left=lift.low < -extent,
        is_cut_right=lift.high > extent,
    )


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tailsafe.experiments"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = text.printable
    return environment
