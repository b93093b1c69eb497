import subprocess
import sys

import numpy as np
from hypothesis import strategies as st

COMMAND = [sys.executable, "-m", "tailsafe"]

finite = st.floats(allow_nan=False, allow_infinity=False)
seeds = st.integers(0, 2**32)


@st.composite
def samples(draw, max_size=3000):
    """Samples of any size and of several awkward shapes."""
    rng = np.random.default_rng(draw(seeds))
    n = draw(st.integers(1, max_size))
    x = draw(st.sampled_from([rng.lognormal(0, 2, n), rng.standard_t(2, n), rng.poisson(0.3, n)]))
    return np.sort(x).astype(float) if draw(st.booleans()) else x.astype(float)


def limits(result):
    return np.array([result.estimate, result.low, result.high])


def run_python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def agree(a, b, rtol=1e-9):
    """Whether two results agree, to a fraction of their own size."""
    a, b = limits(a), limits(b)
    size = np.abs(b[np.isfinite(b)]).max(initial=0)
    return np.allclose(a, b, rtol=0, atol=rtol * size, equal_nan=True)
