"""Time a call beside its peer."""

import time
import tracemalloc

from tables import show


def seconds(call, budget=0.6):
    """The best time of several, after a first call that is left out unless it is the only one."""
    began = time.perf_counter()
    call()
    first = time.perf_counter() - began
    batch = max(int(0.002 / first), 1)
    times = []
    while len(times) < 3 or (sum(times) * batch < budget and len(times) < 50):
        began = time.perf_counter()
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - began) / batch)
    return min(times)


def peak_megabytes(call):
    """Python's, NumPy's and Numba's allocations. Arrow's and Polars' own are not traced."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def duration(value):
    unit, name = next(
        (u, n) for u, n in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")) if value >= u
    )
    return f"{value / unit:.3g} {name}"


def race(title, cases):
    """Each case is a name, our call, the peer's name and the peer's call."""

    def rows():
        for name, ours, peer_name, peer in cases:
            mine, theirs = seconds(ours), seconds(peer)
            yield (
                name,
                duration(mine),
                peer_name,
                f"{mine / theirs:.2g}",
                f"{peak_megabytes(ours):.0f}",
            )

    show(title, ["Call", "Time", "Peer", "Time over the peer's", "Peak MB"], rows())
