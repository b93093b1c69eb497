"""Bring the content of an older state file up to the current format, one version at a time."""

from collections.abc import Callable
from typing import Any


def _to_version_2(content: dict[str, Any]) -> None:
    _add_order(content)
    if "labels" in content:  # Its segments count as having joined together.
        count = len(content["labels"])
        content["arrivals"] = {"periods": [], "period_of": [0] * count, "rows_in_period": 0}
        content["segment_overlaps"] = [["-inf", "inf"]] * count
    if "watch" in content:
        content["control"] = content["watch"].pop("--control")
        content["watch"]["--where"] = {}


def _add_order(content: dict[str, Any]) -> None:
    """Version 2 keeps blocks of rows. An older state has none, and starts them at its next row."""
    for key in ("summary", "summaries"):
        if key in content:
            rows = [0] * len(content[key]["held"])
            content[key]["order"] = {"rows": rows, "counts": [], "sums": []}
            content[key]["boolean"] = False
    for sequence in content.get("sequences", ()):
        _add_order(sequence["content"])


# What turns each version into the next, in place.
UPGRADES: dict[int, Callable[[dict[str, Any]], None]] = {1: _to_version_2}
