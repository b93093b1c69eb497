"""The rows that a command reads: those of files, or of a table in a database."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tailsafe.base.notes import Note
from tailsafe.cli.reading import open_reader
from tailsafe.data.frames import label_columns
from tailsafe.files.cells import ReadOptions
from tailsafe.files.reader import Reader

if TYPE_CHECKING:
    from tailsafe.experiments.metric import Metric


class Rows(NamedTuple):
    """A source of tables and its reader or, with no reader, a lazy frame."""

    frame: Any
    reader: Reader | None = None

    def labels_among(self, names: list[str]) -> list[str]:
        if self.reader is None:
            return label_columns(self.frame, names)
        return [name for name in names if name in self.reader.label_columns]

    def notes(self) -> list[Note]:
        return [] if self.reader is None else self.reader.notes()


class Input(NamedTuple):
    """What the command line says of where its rows are, and how to read them."""

    paths: list[str]
    reading: dict[str, Any]
    db: str | None = None

    @contextlib.contextmanager
    def open(
        self,
        values: Sequence[str],
        others: Sequence[str] = (),
        *,
        features: Sequence[str] = (),
        labels: Sequence[str] = (),
        unit: str | None = None,
        needs_passes: bool = False,
    ) -> Iterator[Rows]:
        """`others` are numbers too, and `features` may be numbers or labels."""
        numbers = [*values, *others]
        ids = [unit] if unit else []
        if self.db is not None:
            from tailsafe.cli.database import open_table

            names = [*numbers, *features, *labels, *ids]
            columns = {"names": names, "values": values, "labels": [*labels, *ids]}
            with open_table(self.db, self.paths, ReadOptions(**self.reading), **columns) as table:
                yield Rows(table)
            return
        with open_reader(
            self.paths,
            self.reading,
            numbers=numbers,
            n_values=len(values),
            labels=labels,
            ids=ids,
            features=features,
        ) as reader:
            # Units are gathered in memory. Only reading a feature shows whether it holds labels.
            is_kept = bool(features) or (needs_passes and not unit)
            yield Rows(reader.source(repeatable=is_kept), reader)

    def open_metrics(
        self,
        metrics: Sequence["Metric"],
        *,
        labels: Sequence[str] = (),
        unit: str | None = None,
        read_twice: bool = False,
    ) -> contextlib.AbstractContextManager[Rows]:
        """With every column that the metrics need. `read_twice` holds even for a plain one."""
        values = list(dict.fromkeys(metric.column for metric in metrics))
        denominators = dict.fromkeys(metric.denominator for metric in metrics if metric.denominator)
        covariates = dict.fromkeys(name for metric in metrics for name in metric.covariates)
        is_trimmed = any(metric.tail == "proportional" for metric in metrics)
        return self.open(
            values,
            [name for name in denominators if name not in values],
            features=[name for name in covariates if name not in (*values, *denominators, *labels)],
            labels=labels,
            unit=unit,
            needs_passes=read_twice or is_trimmed or bool(denominators or covariates),
        )
