"""The metrics and the split that a command names, and the columns that they need read."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from tailsafe.base.errors import InputError
from tailsafe.cli import options
from tailsafe.cli.reading import open_reader
from tailsafe.experiments.metric import Metric
from tailsafe.files.reader import Reader
from tailsafe.summaries.sources import Source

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


class Rows(NamedTuple):
    """The rows of some files, and their reader."""

    source: Source[pa.Table]
    reader: Reader

    def labels_among(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self.reader.label_columns]


@contextlib.contextmanager
def open_rows(
    paths: list[str],
    reading: dict[str, Any],
    metrics: Sequence[Metric],
    *,
    labels: Sequence[str] = (),
    unit: str | None = None,
    read_twice: bool = False,
) -> Iterator[Rows]:
    """With every column that the metrics need. `read_twice` says that even a plain one will be."""
    values = list(dict.fromkeys(metric.column for metric in metrics))
    denominators = [metric.denominator for metric in metrics if metric.denominator]
    numbers = list(dict.fromkeys([*values, *denominators]))
    covariates = dict.fromkeys(name for metric in metrics for name in metric.covariates)
    features = [name for name in covariates if name not in (*numbers, *labels)]
    is_trimmed = any(metric.tail == "proportional" for metric in metrics)
    needs_passes = read_twice or is_trimmed or bool(denominators or covariates)
    with open_reader(
        paths,
        reading,
        numbers=numbers,
        n_values=len(values),
        labels=labels,
        ids=[unit] if unit else [],
        features=features,
    ) as reader:
        # Units are gathered in memory. Only reading a feature shows whether it holds labels.
        yield Rows(reader.source(repeatable=bool(features) or (needs_passes and not unit)), reader)
