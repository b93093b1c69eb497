"""Durations such as `23ms`, `1.2 s` and `1m30s`, in milliseconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailsafe.base.types import Floats

_MILLISECONDS = {
    "ns": 1e-6,
    "us": 1e-3,
    "\u00b5s": 1e-3,
    "\u03bcs": 1e-3,
    "ms": 1.0,
    "s": 1e3,
    "sec": 1e3,
    "min": 6e4,
    "h": 3.6e6,
}
# A lone "m" may be metres or millions, so it means minutes only beside another unit.
_PARTS = (
    r"^(?P<sign>-?)(?:(?P<hours>\d+)h ?)?(?:(?P<minutes>\d+)m ?)?"
    rf"(?P<amount>\d*[.,]?\d+) ?(?P<unit>{'|'.join(_MILLISECONDS)})$"
)
_HOURS_AND_MINUTES = r"^(-?\d+h ?\d+)m$"
PATTERN = f"{_PARTS}|{_HOURS_AND_MINUTES}"


def split(cells: pa.Array) -> tuple[pa.Array, Floats, Floats]:
    """For lower-case cells: the last amount as text, and the factor and shift that give the whole.

    A cell that is not a duration has a null amount.
    """
    parts = pc.extract_regex(
        pc.replace_substring_regex(cells, _HOURS_AND_MINUTES, r"\1min"), _PARTS
    )
    sign, hours, minutes, amounts, units = parts.flatten()
    signs = np.where(pc.equal(sign, "-").fill_null(False).to_numpy(zero_copy_only=False), -1, 1)
    unit_numbers = pc.index_in(units, pa.array(list(_MILLISECONDS))).fill_null(0).to_numpy()
    factors = np.array(list(_MILLISECONDS.values()))[unit_numbers]
    shifts = _whole(hours) * _MILLISECONDS["h"] + _whole(minutes) * _MILLISECONDS["min"]
    return amounts, signs * factors, signs * shifts


def _whole(digits: pa.Array) -> Floats:
    numbers: Floats = pc.utf8_lpad(digits.fill_null(""), 1, "0").cast(pa.float64()).to_numpy()
    return numbers
