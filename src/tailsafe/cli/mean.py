"""`tailsafe mean`."""

from typing import Any

import tailsafe as ts
from tailsafe.cli import options


@options.with_shared_options
def mean(
    inputs: options.Inputs,
    *,
    anytime: options.Anytime = False,
    method: options.Method = "auto",
    n_groups: options.Groups = None,
    json: options.Json = False,
    interval: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Estimate the mean of a column, with an interval that allows for heavy tails."""
    from tailsafe.cli import printing
    from tailsafe.cli.reading import open_reader

    paths, column = options.files_and_column(inputs)
    with open_reader(paths, reading, numbers=[column]) as reader:
        result = ts.mean(
            reader.values(), anytime=anytime, method=method, n_groups=n_groups, **interval
        )
    result = printing.plus_notes(result, reader.notes())
    print(printing.json_line(result.to_dict()) if json else result)
