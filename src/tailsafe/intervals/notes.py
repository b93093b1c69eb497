"""What a result says when its interval is unbounded, or when the order of the rows matters."""

import numpy as np

from tailsafe.base import text
from tailsafe.base.notes import Note
from tailsafe.base.types import Guarantee
from tailsafe.intervals import tuned
from tailsafe.intervals.readout import Readout
from tailsafe.intervals.settings import Settings
from tailsafe.kernels.dependence import ALIKE, TREND

IGNORE_ORDER = "independent=True (--independent)"
ORDER_IS_TIME = "independent=False (--no-independent)"


def unbounded_note(guarantee: Guarantee, settings: Settings) -> Note:
    if guarantee == "finite-sample":
        reason = "there are too few values for a guarantee at this level"
    elif settings.outliers:
        reason = (
            f"outliers={settings.outliers} needs {tuned.fewest_values(settings.outliers):,} "
            f"values, of which {tuned.FEWEST_DIFFERING} still differ from the most common one "
            "when the outliers are set aside"
        )
    else:
        reason = (
            f"there are too few values, or fewer than {tuned.FEWEST_DIFFERING} differ from the "
            "most common one"
        )
    return Note("unbounded", f"The interval is unbounded: {reason}.")


def notes_on_row(readout: Readout, row: int, settings: Settings) -> tuple[Note, ...]:
    """The notes of one interval."""
    if readout.is_unbounded[row]:
        return (unbounded_note(readout.guarantee, settings),)
    verdict = readout.verdicts[row]
    if verdict == ALIKE:
        rows_worth = worth(readout.effective_n[row])
        if not readout.follows_order:
            return (contradicted_note(readout.guarantee, rows_worth),)
        sentence = (
            f"Neighbouring rows are alike, and {rows_worth}, so the interval is wider. "
            f"If their order means nothing, {IGNORE_ORDER} gives {_other_span(readout, row)}. If "
            "they are grouped, name the groups with by or unit."
        )
        return (Note("widened", sentence),)
    if verdict == TREND and readout.follows_order:
        sentence = (
            "The mean shifts along the rows, as it does in a sorted table, so their order was "
            f"ignored. If the order is time, {ORDER_IS_TIME} gives {_other_span(readout, row)}."
        )
        return (Note("trend", sentence),)
    return ()


def notes_on_all(readout: Readout, settings: Settings) -> tuple[Note, ...]:
    """The notes of an array of intervals."""
    notes = []
    if readout.is_unbounded.any():
        notes.append(unbounded_note(readout.guarantee, settings))
    n_alike = int(np.count_nonzero(readout.verdicts == ALIKE))
    n_trends = int(np.count_nonzero(readout.verdicts == TREND))
    if n_alike and not readout.follows_order:
        notes.append(contradicted_note(readout.guarantee, f"this affects {_intervals(n_alike)}"))
    elif n_alike:
        sentence = (
            f"Widened {_intervals(n_alike)}, because neighbouring rows are alike; see effective_n. "
            "If their order means nothing, pass independent=True."
        )
        notes.append(Note("widened", sentence))
    if n_trends and readout.follows_order:
        sentence = (
            f"For {_intervals(n_trends)} the mean shifts along the rows, as it does in a sorted "
            "table, so their order was ignored. If the order is time, pass independent=False."
        )
        notes.append(Note("trend", sentence))
    return tuple(notes)


def table_notes(readout: Readout) -> list[str]:
    """A few words for each row of a table, which are mostly none."""
    notes = [""] * len(readout.verdicts)
    for row in np.flatnonzero(readout.verdicts).tolist():
        is_alike = readout.verdicts[row] == ALIKE
        if is_alike and not readout.follows_order:
            notes[row] = "rows are alike, so the guarantee may not hold"
        elif is_alike:
            notes[row] = f"rows are alike; independent=True gives {_other_span(readout, row)}"
        elif readout.follows_order:
            notes[row] = f"taken as sorted; independent=False gives {_other_span(readout, row)}"
    for row in np.flatnonzero(readout.is_unbounded).tolist():
        notes[row] = "too little data"
    return notes


def contradicted_note(guarantee: Guarantee, detail: str) -> Note:
    return Note(
        "assumption-contradicted",
        f"Neighbouring rows are alike, and {detail}. This {guarantee} interval assumes that "
        "earlier rows say nothing of the next one's mean, so it may not hold. The default interval "
        f"allows for that; if the order means nothing, pass {IGNORE_ORDER}.",
    )


def worth(effective_n: float) -> str:
    return f"are worth about {effective_n:,.0f} independent ones"


def _intervals(count: int) -> str:
    return text.counted(count, "interval")


def _other_span(readout: Readout, row: int) -> str:
    _, low, high = text.round_together(*readout.other_limits.at(row))
    return f"[{low}, {high}]"
