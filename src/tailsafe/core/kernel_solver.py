"""Weighted kernel ridge regression by conjugate gradients, which never holds the whole kernel."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from tailsafe.core.types import Floats

_TOL = 1e-7
_MOST_STEPS = 300


def sketch_features(across: Floats, among: Floats) -> Floats:
    """Nystrom's features, from the kernel of all rows with some landmarks and among those."""
    scale = np.sqrt(np.where(among.diagonal() > 0, among.diagonal(), 1))
    strengths, axes = np.linalg.eigh(among / scale / scale[:, None])
    kept = strengths > 1e-10 * np.abs(strengths).max()
    return np.asarray(across @ (axes[:, kept] / np.sqrt(strengths[kept]) / scale[:, None]))


def degrees_of_freedom(features: Floats, alpha: float) -> float:
    strengths = np.linalg.eigvalsh(features.T @ features).clip(1e-300)
    return float((strengths / (strengths + alpha)).sum())


def solve_duals(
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
