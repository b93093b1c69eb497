"""The `finite-sample` difference between two arms, under `sigma` or `moment`.

Proved in docs/proofs.md.
"""

import math

import numpy as np

from tailsafe.base.types import Floats
from tailsafe.experiments.arm_settings import ArmSettings
from tailsafe.experiments.difference import JUST_ABOVE_ZERO, Arm, Effect
from tailsafe.intervals.moment_bound import anytime_mixture, bound_of, threshold
from tailsafe.kernels.catoni import Bound, one_look_rate
from tailsafe.kernels.limits import Interval
from tailsafe.kernels.two_arms_catoni import BoundedArm, JointBets, proved_side

_ALONE = 0.03  # The weight on betting on one arm alone, which confines each arm's mean.
# The error rate's shares for the lower and upper limits. A one-sided test keeps a little for its
# other side, which the lift needs to size the control.
_SHARES = {"two-sided": (0.5, 0.5), "greater": (0.98, 0.02), "less": (0.02, 0.98)}


def proved_difference(
    control: Arm,
    treatment: Arm,
    estimates: tuple[float, float],
    settings: ArmSettings,
    delta: float,
) -> Effect:
    """The effect at the error rate `delta`, given each arm's own estimate."""
    shared = settings.shared
    a = BoundedArm(control.summary.arrays, bound_of(settings.control), estimates[0])
    b = BoundedArm(treatment.summary.arrays, bound_of(settings.treatment), estimates[1])
    low_share, high_share = _SHARES[shared.alternative]
    low_threshold = threshold(low_share * delta, shared.outliers)
    high_threshold = threshold(high_share * delta, shared.outliers)
    needed = min(low_threshold, high_threshold)
    if shared.anytime:
        bets = _anytime_bets(a.bound, b.bound, needed, shared.horizon)
    else:
        bets = _one_look_bets(a, b, needed)
    higher = proved_side(a, b, bets, low_threshold, 1.0)
    lower = proved_side(a, b, bets, high_threshold, -1.0)

    for_higher = 0.0 if shared.alternative == "less" else low_share * higher.wealth_at_zero
    for_lower = 0.0 if shared.alternative == "greater" else high_share * lower.wealth_at_zero
    log_wealth = math.log(max(for_higher, for_lower, JUST_ABOVE_ZERO))
    evidence = log_wealth - threshold(1.0, shared.outliers)
    pvalue = math.exp(-max(evidence, 0))

    low = higher.difference_limit
    high = lower.difference_limit
    # The p-value rests on another grid than the limits, and what it rejects is rejected too.
    if pvalue < delta and for_higher > for_lower:
        low = max(low, JUST_ABOVE_ZERO)
    elif pvalue < delta:
        high = min(high, -JUST_ABOVE_ZERO)
    estimate = min(max(b.estimate - a.estimate, low), high)
    control_mean = Interval(a.estimate, lower.control_limit, higher.control_limit)
    return Effect(Interval(estimate, low, high), pvalue, control_mean)


def _one_look_bets(control: BoundedArm, treatment: BoundedArm, needed: float) -> JointBets:
    """Rates in inverse proportion to the sizes, so that only the difference of means matters."""
    power = control.bound.power
    sizes = np.concatenate([control.summary.sizes, treatment.summary.sizes])
    spreads = np.array([control.bound.spread, treatment.bound.spread])
    shares = spreads / spreads.max() / sizes
    # The size of the one sample, with the larger spread, that would be as precise as the two.
    with np.errstate(over="ignore"):
        joint_size = np.sum(sizes * shares**power) ** (1 / (1 - power))
    joint_size = min(max(joint_size, 1.0), 1e300)
    stake = one_look_rate(joint_size, needed, control.bound) * joint_size

    def rates(arm: int, bound: Bound) -> Floats:
        alone = one_look_rate(float(sizes[arm]), needed - math.log(_ALONE), bound)
        return np.array([stake * shares[arm], alone, 0.0])

    weights = np.array([[1 - 2 * _ALONE, 0, 0], [0, 0, _ALONE], [0, _ALONE, 0]])
    return JointBets(rates(0, control.bound), rates(1, treatment.bound), weights)


def _anytime_bets(
    control: Bound, treatment: Bound, needed: float, horizon: int | None
) -> JointBets:
    """Every pair of rates, with most weight on the pairs that suit arms of equal size."""
    joint_horizon = None if horizon is None else 2 * horizon
    mixture = anytime_mixture(needed, control, joint_horizon)
    single_weights = np.exp(mixture.log_weights)
    treatment_steps = np.arange(len(single_weights))
    control_steps = treatment_steps[:, None]
    best_offset = control.power * (math.log2(treatment.spread) - math.log2(control.spread))
    mismatch = np.abs(control_steps - treatment_steps - best_offset)
    pairs = single_weights[np.minimum(control_steps, treatment_steps)] / (mismatch + 1) ** 2
    rates = np.append(mixture.rates, 0)
    weights = np.zeros((len(rates), len(rates)))
    weights[:-1, :-1] = (1 - 2 * _ALONE) * pairs / pairs.sum()
    weights[:-1, -1] = _ALONE * single_weights
    weights[-1, :-1] = _ALONE * single_weights
    return JointBets(rates, rates, weights)
