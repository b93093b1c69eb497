"""The tuned constants of the `approximate` intervals, each with its reason.

The name in brackets is the section of `make study` that checks it. `make tuning` shows what
halving or doubling each would do.
"""

import math

from tailsafe.kernels.clipping import SkewWeights
from tailsafe.kernels.two_arms import ArmWeights
from tailsafe.kernels.window_test import LocalRules

# With fewer values off the most common one, no spread can be read.
FEWEST_DIFFERING = 5
# The most values that get clipped, for each unit of `log(2/delta)`, and at the least. That is above
# 1, so that one wild value always is. (one_look)
CLIPPED_PER_LOG = 0.5
LEAST_CLIPPED = 1.5
# With fewer, setting the outliers aside leaves too little of either tail. (outliers)
VALUES_PER_OUTLIER = 20

# The least weights that hold 95% on 2,000 claims, whose tail index is near 1. The limit that the
# skew points away from gets back some width; more would cost symmetric heavy tails their level.
# (one_look, continuous)
ONE_LOOK_SKEW = SkewWeights(toward=4.2, away=0.25)
ANYTIME_SKEW = SkewWeights(toward=5.5, away=0.25)
# Values of 0 and 1 have no unseen tail to allow for. (rates)
BINARY_SKEW = SkewWeights(toward=3.0, away=0.0)

# Between like arms of like size, allowing for the noise in their skews only costs power; one look
# can afford to allow less. An unseen weight of 1 gives a rate Wilson's limit. A monitor needs
# more, as it also looks before a rare tail has shown. (false_alarms, power, unequal_tails)
ONE_LOOK_ARMS = ArmWeights(
    skew=2.5, balanced_skew=0.75, unlike_skew=4.8, unseen=1.0, tail_level=0.002
)
ANYTIME_ARMS = ArmWeights(
    skew=4.0, balanced_skew=4.0, unlike_skew=4.8, unseen=8.0, tail_level=0.002
)

# Within 1.25 times the best width from 200 to 1e6 values. (continuous)
DEFAULT_HORIZON = 2_000

# Blocks must vary more than independent ones do 99.5% of the time: this is that normal quantile.
# They are tested as they are, and pooled into at most 32 and 8 batches. (independent_rows)
ORDER_SURPRISE = 2.576
ORDER_BATCHES = 32
ORDER_FEW_BATCHES = 8

# Mean squared turns of the blocks' means, over the noise within blocks, above which they zigzag.
# Independent rows give 0.8 to 1 however they are sorted, and about 0.3 once four blocks are pooled
# and the largest turns are dropped. (alike_rows, sorted_tables)
FINE_ZIGZAG = 1.15
COARSE_ZIGZAG = 0.9
COARSE_POOLING = 4
# Pooling the blocks into batches multiplies the variance ratio by 1 for brief likeness, and by up
# to 8 for a sort. The fine test applies below this factor.
SHORT_RANGE = 2.5
# The noise counts as at least this share of the variance, or any smooth curve would zigzag.
LEAST_NOISE = 1e-3
# Fewer blocks than this are often in rising or falling order by chance.
FEWEST_SORTED_BLOCKS = 12
# One narrow look spoils a monitor's whole run, so it needs this many values to see a trend. At
# this many, its limits may reach twice as far as the batches' means, and the extra fades as 1/n.
FEWEST_FOR_ANYTIME_TREND = 2048

# A ratio's residuals are taken again, about a clipped ratio, if clipping them moves it by this many
# standard errors: the plain ratio was then too far off to measure them from. (ratios)
RATIO_RESTART = 3.0

# Least squares is tried as well as the clipped fit to covariates only if it could take away more
# than this share of the variance. (covariates)
NEGLIGIBLE_GAP = 1e-3

# The share of an arm's nonzero values that `tail="proportional"` takes to move with the rest. It
# needs this many of them, and is given up if more than `TIED_SHARE` are tied at the cut, or if the
# assumption-free test rejects its lift at `PROPORTIONAL_CHECK`. (proportional)
PROPORTIONAL_TAIL = 0.05
FEWEST_TO_TRIM = 100
TIED_SHARE = 0.01
PROPORTIONAL_CHECK = 0.01

# A window is tested for a change only if its plain mean is this share of the way to an alarm.
# A lower share tests more windows, which takes time. (changes)
CHANGE_SCREEN = 0.8

# In a change's test, the likeness of rows is judged from at least `fewest_batches`, and raised by
# `caution` times its own error. More batches, which are shorter, or less caution find changes
# sooner, and raise more false alarms early in a queue. `run_skew` is the weight of the baseline's
# skew in a run of alike rows: a lower one finds changes sooner after a burst, and raises more false
# alarms on queues.
# `own_skew` is below that of one mean, as the baseline's spread already protects a window.
# (changes, real_changes)
LOCAL = LocalRules(fewest_batches=8, caution=0.5, run_skew=1.5, own_skew=SkewWeights(1.0, 0.25))


def clip_budget(delta: float) -> float:
    """The most values that get clipped."""
    return max(CLIPPED_PER_LOG * math.log(2 / delta), LEAST_CLIPPED)


def fewest_values(outliers: int) -> int:
    return VALUES_PER_OUTLIER * outliers
