"""Halve and double each tuned constant, and show what gets better and what gets worse."""

import contextlib
import math
import sys
from typing import NamedTuple
from unittest import mock

import tuning_intervals
import tuning_models
from tables import parse_sections, show

from tailsafe.intervals import clipped, tuned
from tailsafe.kernels import jit
from tailsafe.models import contrast_limits, covariance_weights, discount

_NOTABLE = math.log(1.03)  # A cost that moves by a smaller factor is not shown.
_SMALL_COST = 0.02  # Added to both costs, so that one miss more among few does not look large.

# Each section's module, its constants, and its costs. Every cost is better when it is lower.
SECTIONS = {
    "one_mean": (
        tuned,
        "FEWEST_DIFFERING CLIPPED_PER_LOG LEAST_CLIPPED VALUES_PER_OUTLIER ONE_LOOK_SKEW "
        "BINARY_SKEW",
        tuning_intervals.one_mean,
    ),
    "monitors": (
        tuned,
        "ANYTIME_SKEW DEFAULT_HORIZON FEWEST_FOR_ANYTIME_TREND",
        tuning_intervals.monitors,
    ),
    "order": (
        tuned,
        "ORDER_SURPRISE ORDER_BATCHES ORDER_FEW_BATCHES FINE_ZIGZAG COARSE_ZIGZAG COARSE_POOLING "
        "SHORT_RANGE LEAST_NOISE FEWEST_SORTED_BLOCKS",
        tuning_intervals.order,
    ),
    "two_arms": (tuned, "ONE_LOOK_ARMS", tuning_intervals.two_arms),
    "peeking": (tuned, "ANYTIME_ARMS", tuning_intervals.peeking),
    "derived": (tuned, "RATIO_RESTART NEGLIGIBLE_GAP", tuning_intervals.derived),
    "proportional": (
        tuned,
        "PROPORTIONAL_TAIL FEWEST_TO_TRIM TIED_SHARE PROPORTIONAL_CHECK",
        tuning_intervals.proportional,
    ),
    "changes": (tuned, "CHANGE_SCREEN LOCAL", tuning_intervals.changes),
    "regression": (
        discount,
        "SURPRISE DIFFERING_PER_CLIPPED TOTAL_BUDGET _DIFFERING_PER_CLIPPED_IN_TOTAL ORDINARY "
        "LARGEST_SHARE _TREND_ROWS_PER_GARBAGE _FEWEST_TREND_ROWS _SAMPLES_PER_FALSE_GARBAGE "
        "_THINNEST_TAIL _FURTHEST_LOG_RATIO _THINNEST_TIED_TAIL _GARBAGE_POWER _NEGLIGIBLE "
        "DRAWN_AWAY",
        tuning_models.regression,
    ),
    "coefficients": (
        contrast_limits,
        "_OWN_SKEW _LEAST_ONE_SIDEDNESS _NOISE_SKEW _FEWEST_DEGREES",
        tuning_models.coefficients,
    ),
    "covariance": (
        covariance_weights,
        "_CLIP_BUDGET _PILOT_QUANTILE _LEAST_VARIANCE",
        tuning_models.covariance,
    ),
}


class Constant(NamedTuple):
    """A number in a module, which may lie within named tuples. `path` is the names down to it."""

    path: tuple[str, ...]
    value: float

    def times(self, factor):
        if isinstance(self.value, int):
            return round(self.value * factor)
        if self.path[-1].endswith("QUANTILE"):  # Its distance from 1 is what counts.
            return 1 - (1 - self.value) / factor
        return self.value * factor


def constants_in(value, path):
    if isinstance(value, tuple):
        for field in value._fields:
            yield from constants_in(getattr(value, field), (*path, field))
    elif value != 0:
        yield Constant(path, value)


def replaced(whole, fields, value):
    if not fields:
        return value
    first, *others = fields
    return whole._replace(**{first: replaced(getattr(whole, first), others, value)})


@contextlib.contextmanager
def changed(module, constant, value):
    """Change a constant in its own module, and in each that has imported it by name."""
    name, *fields = constant.path
    old = getattr(module, name)
    ours = [found for key, found in sys.modules.items() if key.startswith("tailsafe.")]
    with contextlib.ExitStack() as stack:
        stack.callback(clipped.mean_rules.cache_clear)
        clipped.mean_rules.cache_clear()
        for holder in ours:
            if vars(holder).get(name) is old:
                stack.enter_context(mock.patch.object(holder, name, replaced(old, fields, value)))
        yield


def three_digits(cost):
    return f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"


def movement(name, before, after):
    """A cost whose name ends in % is a share."""
    if name.endswith(", %"):
        return f"{name.removesuffix(', %')} ({before:.1%} to {after:.1%})"
    return f"{name} ({three_digits(before)} to {three_digits(after)})"


def effect(before, after):
    """The cost that falls most, and the one that rises most."""
    moves = {
        name: math.log((after[name] + _SMALL_COST) / (cost + _SMALL_COST))
        for name, cost in before.items()
    }
    best = min(moves, key=moves.get)
    worst = max(moves, key=moves.get)
    parts = []
    if moves[best] < -_NOTABLE:
        parts.append(f"Better: {movement(best, before[best], after[best])}.")
    if moves[worst] > _NOTABLE:
        parts.append(f"Worse: {movement(worst, before[worst], after[worst])}.")
    return " ".join(parts) or "No change"


def run(section, folder):
    module, names, measure = SECTIONS[section]
    shipped = dict(measure(folder))

    def row(constant):
        cells = []
        for factor in (0.5, 2):
            with changed(module, constant, constant.times(factor)):
                cells.append(effect(shipped, dict(measure(folder))))
        return f"`{'.'.join(constant.path)}`", f"{constant.value:,.4g}", *cells

    constants = [c for name in names.split() for c in constants_in(getattr(module, name), (name,))]
    show(f"`{section}`", ["Constant", "Value", "Halved", "Doubled"], map(row, constants))


def require_all_covered():
    listed = {name for _, names, _ in SECTIONS.values() for name in names.split()}
    missing = {name for name in vars(tuned) if name.isupper()} - listed
    if missing:
        raise SystemExit(f"No section tries {', '.join(sorted(missing))}")


if __name__ == "__main__":
    require_all_covered()
    jit.compile_everything()
    sections, folder = parse_sections(__doc__, {name: name for name in SECTIONS})
    for section in sections:
        run(section, folder)
