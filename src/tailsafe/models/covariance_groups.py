"""Groups' covariances: Hsu and Sabato's spectral-norm selection, and their geometric median."""

from typing import NamedTuple

import numpy as np

from tailsafe.base.errors import InputError
from tailsafe.base.types import Bools, Floats
from tailsafe.medians.selection import select
from tailsafe.models.grouping import Method
from tailsafe.models.shares import median_shares
from tailsafe.summaries.gram import TOO_LARGE


class Moments(NamedTuple):
    mean: Floats
    covariance: Floats


class GroupMoments(NamedTuple):
    """Each group's mean and covariance, and whether it escaped overflow."""

    means: Floats
    covariances: Floats
    usable: Bools

    @property
    def are_mostly_usable(self) -> bool:
        return bool(2 * self.usable.sum() > len(self.usable))


@np.errstate(over="ignore", invalid="ignore")
def group_moments(grams: Floats, *, centred: bool) -> GroupMoments:
    """From Gram matrices of `[1, X]`. `centred` says that the mean is known to be 0."""
    counts = grams[:, 0, 0]
    second_moments = grams[:, 1:, 1:] / counts[:, None, None]
    if centred:
        means = np.zeros(second_moments.shape[:2])
    else:
        means = grams[:, 0, 1:] / counts[:, None]
    covariances = second_moments - means[:, :, None] * means[:, None, :]
    usable = np.asarray(np.isfinite(covariances).all(axis=(1, 2)))
    return GroupMoments(means=means, covariances=covariances, usable=usable)


def pooled_moments(grams: Floats, *, centred: bool) -> Moments:
    whole = group_moments(grams.sum(axis=0, keepdims=True), centred=centred)
    if not whole.usable.all():
        raise InputError(TOO_LARGE)
    return Moments(whole.means[0], whole.covariances[0])


def median_of_groups(groups: GroupMoments, method: Method) -> Moments:
    if not groups.are_mostly_usable:
        raise InputError(TOO_LARGE)
    means = groups.means[groups.usable]
    covariances = groups.covariances[groups.usable]
    if method == "select":
        selected = select(covariances, metric="spectral").index
        return Moments(means[selected], covariances[selected].copy())
    shares = median_shares(covariances.reshape(len(covariances), -1))
    return Moments(shares @ means, np.tensordot(shares, covariances, axes=1))
