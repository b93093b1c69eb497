"""Weighted kernel ridge regression by conjugate gradients, which never holds the whole kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from tailsafe.base.types import Floats
from tailsafe.kernels.discount import size_limit
from tailsafe.models import discount

_TOL = 1e-7
_MOST_STEPS = 300
_GROSS = 10.0  # Times the usual limit on a residual.


def sketch_features(across: Floats, among: Floats) -> Floats:
    """Nystrom's features, from the kernel of all rows with some landmarks and among those."""
    scale = np.sqrt(np.where(among.diagonal() > 0, among.diagonal(), 1))
    strengths, axes = np.linalg.eigh(among / scale / scale[:, None])
    kept = strengths > 1e-10 * np.abs(strengths).max()
    return np.asarray(across @ (axes[:, kept] / np.sqrt(strengths[kept]) / scale[:, None]))


@dataclass(frozen=True)
class KernelProblem:
    """`base` holds the roots of the sample weights, and `leverage` is 1 except for far-out rows."""

    apply_kernel: Callable[[Floats], Floats]
    features: Floats
    base: Floats
    leverage: Floats
    alpha: float

    def refit(self, y: Floats, pilot: Floats, outliers: int) -> tuple[Floats, float, Floats] | None:
        """The duals, the intercept and each row's root weight, or None if a solve fails."""
        n, centred = len(y), y - np.median(y)
        tamed = self.features * (self.base / self.leverage)[:, None]
        strengths = np.linalg.eigvalsh(tamed.T @ tamed).clip(1e-300)
        freedom = (strengths / (strengths + self.alpha)).sum()
        budget = discount.discount_budget(
            freedom + discount.SURPRISE, int(np.count_nonzero(centred))
        )
        rounding = 1e-7 * np.sqrt(n) * np.median(np.abs(y))

        def weigh(errors: Floats, lenience: float = 1.0) -> Floats:
            sizes = np.abs(errors) * self.base * self.leverage
            limit, garbage = size_limit(np.sort(sizes), rounding, n, budget, outliers)
            roots = discount.root_weights(sizes, limit * lenience, garbage)
            return np.where(roots < discount.NEGLIGIBLE, 0.0, roots)

        def solve(roots: Floats) -> Floats | None:
            return _solve_duals(self.apply_kernel, self.features, y, self.base * roots, self.alpha)

        # The pilot oversmooths, so it only picks out gross rows; a fit on the rest judges all.
        errors = min(y - self.apply_kernel(pilot), centred, key=lambda e: np.median(np.abs(e)))
        first = np.floor(weigh(errors, _GROSS))
        if (duals := solve(first)) is None:
            return None
        roots = weigh(y - self.apply_kernel(duals))
        if not np.array_equal(roots, first) and (duals := solve(roots)) is None:
            return None
        if roots.min() == 1:
            return duals, 0.0, roots
        errors = y - self.apply_kernel(duals)
        mild = np.maximum(weigh(errors, np.sqrt(budget)), roots)
        kept, restored = (np.average(errors, weights=(self.base * r) ** 2) for r in (roots, mild))
        return duals, float(restored - kept), roots


def _solve_duals(
    apply_kernel: Callable[[Floats], Floats],
    features: Floats,
    y: Floats,
    roots: Floats,
    alpha: float,
) -> Floats | None:
    """The dual coefficients for rows weighted by `roots**2`, or None if they do not converge."""
    sketch, n = features * roots[:, None], len(y)
    strengths, axes = np.linalg.eigh(sketch.T @ sketch)
    floor = alpha + max(strengths.min(initial=0), 1e-12 * strengths.max(initial=1))
    sketch = sketch @ (axes / np.sqrt(strengths.clip(0) + floor))
    system = LinearOperator(
        (n, n), lambda v: roots * apply_kernel(roots * v) + alpha * v, dtype=float
    )
    inverse = LinearOperator((n, n), lambda v: v - sketch @ (v @ sketch), dtype=float)
    solution, failed = cg(system, roots * y, rtol=_TOL, maxiter=_MOST_STEPS, M=inverse)
    return None if failed else np.asarray(roots * solution)
