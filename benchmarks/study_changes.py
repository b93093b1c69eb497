"""False alarms, delays and real series for `ChangeDetector`, beside river's ADWIN."""

from pathlib import Path

import numpy as np
import pandas as pd
from river.drift import ADWIN
from study_order import SERIES, autoregressive, bursts, queue
from tables import show

import tailsafe as ts

STREAMS = {
    "Normal(1, 1)": lambda rng, n: rng.normal(1, 1, n),
    "Lognormal(0, 1.5)": lambda rng, n: rng.lognormal(0, 1.5, n),
    "Pareto(2.1)": lambda rng, n: 1 + rng.pareto(2.1, n),
    "1% are 1, the rest 0": lambda rng, n: 1.0 * (rng.random(n) < 0.01),
    "AR(0.9), mean 1": lambda rng, n: 1 + autoregressive(0.9).draw(rng, (1, n))[0],
    "M/M/1 at load 0.8": lambda rng, n: queue(0.8).draw(rng, (1, n))[0],
    "M/M/1 at load 0.9": lambda rng, n: queue(0.9).draw(rng, (1, n))[0],
    "Bursts of 50 rows": lambda rng, n: bursts(rng, (1, n))[0],
}
_STEADY = 100_000  # Rows before a change.
_PLACES = (0.3, 0.5, 0.7)  # Of a real series, at which it is doubled.


def alarm_rows(values):
    return [change.detected_at for change in ts.ChangeDetector().update(values).changes]


def adwin(values):
    detector = ADWIN()
    alarms = []
    for row, value in enumerate(values.tolist(), 1):
        detector.update(value)
        if detector.drift_detected:
            alarms.append(row)
    return alarms


def _median_delay(detect, draw, factor, runs):
    rng = np.random.default_rng(41)
    delays = []
    for _ in range(runs):
        row = _STEADY + rng.integers(5000)
        values = draw(rng, 2 * _STEADY)
        values[row:] *= factor
        delays.append(min((at - row for at in detect(values) if at > row), default=np.inf))
    median = np.median(delays)
    return f"{median:,.0f}" if np.isfinite(median) else "never"


def _simulated_rows():
    for name, draw in STREAMS.items():
        rng = np.random.default_rng(40)
        in_long = np.mean([len(alarm_rows(draw(rng, 2_000_000))) for _ in range(20)])
        in_short = np.mean([bool(alarm_rows(draw(rng, 5000))) for _ in range(500)])
        delays = [_median_delay(alarm_rows, draw, factor, 40) for factor in (1.2, 1.5, 2, 0.5)]
        yield (
            name,
            f"{in_long:.2f}",
            f"{in_short:.1%}",
            " / ".join(delays),
            f"{len(adwin(draw(rng, 2_000_000))):,}",
            _median_delay(adwin, draw, 2, 10),
        )


def changes(_):
    header = [
        "Stream",
        "False alarms in 2e6 rows",
        "Any in the first 5,000",
        "Delay: +20% / +50% / doubling / halving",
        "ADWIN's false alarms",
        "Its delay, doubling",
    ]
    show("Changes in simulated streams", header, _simulated_rows())


def _real_rows(folder):
    for name, (file, column) in list(SERIES.items())[:-1] if folder else ():
        values = pd.read_csv(Path(folder, file))[column].dropna().to_numpy(float)
        found = ts.ChangeDetector().update(values).changes
        delays = []
        for place in _PLACES:
            row = round(place * len(values))
            doubled = ts.ChangeDetector().update(np.r_[values[:row], 2 * values[row:]]).changes
            near = [
                c for c in doubled if c.after > c.before and abs(c.row - row) < len(values) / 20
            ]
            new = [c.detected_at - row for c in near if c.detected_at > row and c not in found]
            delays.append(f"{new[0]:,}" if new else "missed")
        yield name, f"{len(values):,}", len(found), len(adwin(values)), " / ".join(delays)


def real_changes(folder):
    header = ["Series", "Rows", "Changes", "ADWIN's", "Delay for a doubling at 30% / 50% / 70%"]
    show("Changes in real series", header, _real_rows(folder))
