"""`tailsafe fit --features`: a linear regression on files of any size."""

from typing import Any

from tailsafe.cli.fit_report import FitReport
from tailsafe.cli.reading import open_reader
from tailsafe.models.grouping import Grouping
from tailsafe.models.table_regression import Features, regress_table


def fit_features(
    paths: list[str],
    reading: dict[str, Any],
    *,
    target: str,
    features: list[str],
    categories: list[str],
    grouping: Grouping,
    ridge: float,
) -> FitReport:
    names = list(dict.fromkeys(features + categories))
    with open_reader(
        paths, reading, numbers=[target], features=names, categories=categories
    ) as reader:
        source = reader.source(repeatable=True)
    levels = {name: column.in_order() for name, column in reader.label_columns.items()}
    regression = regress_table(source, Features(target, names, levels), grouping, ridge)
    return FitReport(
        regression=regression,
        places=list(reader.locate(source, regression.fit.discounted.rows)),
        notes=regression.notes + reader.notes(),
    )
