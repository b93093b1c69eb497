"""The metrics and the split that a command names."""

import dataclasses
import re
from typing import Any

from tailsafe.base.errors import InputError
from tailsafe.cli import options
from tailsafe.experiments.metric import Metric

# Only a comma before a known option divides, so a column's name may have commas of its own.
_OPTION = re.compile(r",\s*(name|denominator|covariate|per|margin|tail|alternative)\s*=\s*")


def named_metrics(entries: list[str], defaults: Metric) -> dict[str, Metric]:
    """From entries such as `spend,denominator=orders`. What one leaves out is as in `defaults`."""
    metrics = {}
    for entry in entries:
        column, *parts = _OPTION.split(entry)
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
        own: dict[str, Any] = dict(pairs)
        if "covariate" in own:
            own["covariate"] = [value for option, value in pairs if option == "covariate"]
        if "margin" in own:
            own["margin"] = _number(own["margin"], f"margin must be a number, in {entry!r}")
        given_name = own.pop("name", None)
        metric = dataclasses.replace(defaults, column=column, **own)
        name = given_name or " / ".join(filter(None, (column, metric.denominator)))
        if name in metrics:
            raise InputError(f"two metrics are named {name!r}; add ,name=OTHER to one")
        metrics[name] = metric
    return metrics


def shares(split: list[str] | None) -> dict[str, float]:
    by_label = {}
    for entry in options.comma_list(split):
        label, _, share = entry.rpartition("=")
        complaint = f"--split takes LABEL=SHARE for each arm, got {entry!r}"
        if not label or label in by_label:
            raise InputError(complaint)
        by_label[label] = _number(share, complaint)
    return by_label


def _number(spelling: str, complaint: str) -> float:
    try:
        return float(spelling)
    except ValueError as error:
        raise InputError(complaint) from error
