"""The `finite-sample` difference between two arms, under `sigma`, `moment` or a range.

Proved in docs/proofs.md.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.difference import JUST_ABOVE_ZERO, Arm, Effect
from tailsafe.intervals.known_range import BETS
from tailsafe.intervals.moment_bound import anytime_mixture, bound_of, threshold
from tailsafe.intervals.settings import Settings
from tailsafe.kernels import two_arms_proved
from tailsafe.kernels.catoni import Bound, one_look_rate
from tailsafe.kernels.limits import Interval
from tailsafe.kernels.two_arms_proved import JointBets, ProvedArm, ProvedSide, Range

_ALONE = 0.03  # The weight on betting on one arm alone, which confines each arm's mean.
# The error rate's shares for the lower and upper limits. A one-sided test keeps a little for its
# other side, which the lift needs to size the control.
_SHARES = {"two-sided": (0.5, 0.5), "greater": (0.98, 0.02), "less": (0.02, 0.98)}


def can_prove(arm: Arm, settings: Settings) -> bool:
    """Either limit of a difference needs one arm's minimum and the other's maximum."""
    has_both_ends = settings.minimum is not None and settings.maximum is not None
    return settings.has_moment_bound or (has_both_ends and arm.derivation is None)


def proved_difference(
    control: Arm,
    treatment: Arm,
    estimates: tuple[float, float],
    settings: ArmSettings,
    delta: float,
) -> Effect:
    """The effect at the error rate `delta`, given each arm's own estimate."""
    shared = settings.shared
    # Within a range, outliers are allowed for in the bets, and not in the threshold.
    outliers = shared.outliers if shared.has_moment_bound else 0
    low_share, high_share = _SHARES[shared.alternative]
    low_threshold = threshold(low_share * delta, outliers)
    high_threshold = threshold(high_share * delta, outliers)
    if shared.has_moment_bound:
        needed = min(low_threshold, high_threshold)
        bet = _under_moment_bounds(control, treatment, estimates, settings, needed)
    else:
        bet = _within_range(control, treatment, estimates, shared)
    higher = bet(low_threshold, 1.0)
    lower = bet(high_threshold, -1.0)

    for_higher = for_lower = -math.inf
    if shared.alternative != "less":
        for_higher = math.log(low_share) + higher.log_wealth_at_zero
    if shared.alternative != "greater":
        for_lower = math.log(high_share) + lower.log_wealth_at_zero
    evidence = max(for_higher, for_lower) - threshold(1.0, outliers)
    pvalue = math.exp(-max(evidence, 0))

    low = higher.difference_limit
    high = lower.difference_limit
    # The p-value rests on another grid than the limits, and what it rejects is rejected too.
    if pvalue < delta and for_higher > for_lower:
        low = max(low, JUST_ABOVE_ZERO)
    elif pvalue < delta:
        high = min(high, -JUST_ABOVE_ZERO)
    estimate = min(max(estimates[1] - estimates[0], low), high)
    control_mean = Interval(estimates[0], lower.control_limit, higher.control_limit)
    return Effect(Interval(estimate, low, high), pvalue, control_mean, "finite-sample")


def _under_moment_bounds(
    control: Arm,
    treatment: Arm,
    estimates: tuple[float, float],
    settings: ArmSettings,
    needed: float,
) -> Callable[[float, float], ProvedSide]:
    bounds = (bound_of(settings.control), bound_of(settings.treatment))
    a = ProvedArm(control.summary.arrays, estimates[0], bounds[0].spread)
    b = ProvedArm(treatment.summary.arrays, estimates[1], bounds[1].spread)
    if settings.shared.anytime:
        bets = _anytime_bets(*bounds, needed, settings.shared.horizon)
    else:
        bets = _one_look_bets(a, b, bounds[0], needed)
    return functools.partial(two_arms_proved.side_under_moment_bounds, a, b, bets, bounds)


def _within_range(
    control: Arm, treatment: Arm, estimates: tuple[float, float], settings: Settings
) -> Callable[[float, float], ProvedSide]:
    assert settings.minimum is not None
    assert settings.maximum is not None
    width = settings.maximum - settings.minimum
    a = ProvedArm(control.summary.arrays, estimates[0], width)
    b = ProvedArm(treatment.summary.arrays, estimates[1], width)
    limits = Range(settings.minimum, settings.maximum, float(BETS.shares[0]), settings.outliers)
    # A stake above 1 over the width suits data that keep far from the end that is bet against.
    steps = np.arange(48)
    stakes = 2.0 ** ((8 - steps) / 2)
    weights = 1 / (np.abs(steps - 15) + 6) ** 2
    best_offset = 0.0
    # Stakes in inverse proportion to the sizes, unless looks or garbage could choose those.
    if not settings.anytime and not settings.outliers:
        best_offset = 2 * math.log2(control.summary.n[0] / treatment.summary.n[0])
    bets = _paired(stakes, weights / weights.sum(), best_offset)
    return functools.partial(two_arms_proved.side_within_range, a, b, bets, limits)


def _one_look_bets(
    control: ProvedArm, treatment: ProvedArm, bound: Bound, needed: float
) -> JointBets:
    """Rates in inverse proportion to the sizes, so that only the difference of means matters."""
    power = bound.power
    sizes = np.concatenate([control.summary.sizes, treatment.summary.sizes])
    spreads = np.array([control.spread, treatment.spread])
    shares = spreads / spreads.max() / sizes
    # The size of the one sample, with the larger spread, that would be as precise as the two.
    with np.errstate(over="ignore"):
        joint_size = np.sum(sizes * shares**power) ** (1 / (1 - power))
    joint_size = min(max(joint_size, 1.0), 1e300)
    stake = one_look_rate(joint_size, needed, bound) * joint_size

    def rates(arm: int) -> Floats:
        alone = one_look_rate(float(sizes[arm]), needed - math.log(_ALONE), bound)
        return np.array([stake * shares[arm], alone, 0.0])

    weights = np.array([[1 - 2 * _ALONE, 0, 0], [0, 0, _ALONE], [0, _ALONE, 0]])
    return JointBets(rates(0), rates(1), weights)


def _anytime_bets(
    control: Bound, treatment: Bound, needed: float, horizon: int | None
) -> JointBets:
    """Every pair of rates, with most weight on the pairs that suit arms of equal size."""
    joint_horizon = None if horizon is None else 2 * horizon
    mixture = anytime_mixture(needed, control, joint_horizon)
    best_offset = control.power * (math.log2(treatment.spread) - math.log2(control.spread))
    return _paired(mixture.rates, np.exp(mixture.log_weights), best_offset)


def _paired(rates: Floats, single_weights: Floats, best_offset: float) -> JointBets:
    """Most weight goes to the pairs in which the control's rate is `best_offset` steps further."""
    treatment_steps = np.arange(len(rates))
    control_steps = treatment_steps[:, None]
    mismatch = np.abs(control_steps - treatment_steps - best_offset)
    pairs = single_weights[np.minimum(control_steps, treatment_steps)] / (mismatch + 1) ** 2
    rates = np.append(rates, 0)
    weights = np.zeros((len(rates), len(rates)))
    weights[:-1, :-1] = (1 - 2 * _ALONE) * pairs / pairs.sum()
    weights[:-1, -1] = _ALONE * single_weights
    weights[-1, :-1] = _ALONE * single_weights
    return JointBets(rates, rates, weights)
