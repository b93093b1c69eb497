"""What a row's words and empty cells say about its being a summary of other rows."""

import enum
import re
from typing import NamedTuple

from tailsafe.files.header import filled, fold, is_value

_SUM = (
    r"totals?|totale[sn]?|totaux|totaal|totalt|sum|summe|summa|suma|somme|gesamt|insgesamt|"
    r"gesamtsumme|aggregated|overall|razem|итого|всего"
)
_UNSPACED_SUM = "合计|合計|总计|總計|総計|总体|總體|합계"  # In scripts that do not space words.
_ONLY_OF_TOTALS = (
    r"(grand|sub)[- ]?totals?|total g[eé]n[eé]ral|total geral|sous-total|zwischensumme|"
    r"gesamtergebnis|小计|小計"
)
_MEAN = r"average|avg|mean"
_STATISTIC = rf"{_MEAN}|median|count|rows|min|max|minimum|maximum|all"
_DECORATION = " :*#=-_.()[]"
_EMPTY = ("", "-", "--")
_FEWEST_REPEATS = 3


class Words(enum.IntEnum):
    """From the weakest sign to the strongest."""

    NONE = 0
    KIND_OF_MEAN = 1  # "Weighted avg", or the rating "Below average"
    STATISTIC = 2  # "Average"
    LEADING = 3  # "Total sales", or the cereal "Total Raisin Bran"
    TRAILING = 4  # "North Total", or the toothpaste "Colgate Total"
    ALONE = 5  # "Total", which is also a brand
    CERTAIN = 6  # "Grand total", "Total: Account"

    @property
    def is_statistic(self) -> bool:
        return self in (Words.KIND_OF_MEAN, Words.STATISTIC)


_PATTERNS = {
    Words.CERTAIN: re.compile(rf"({_ONLY_OF_TOTALS})|(totals?|gesamt|итого) ?: .+"),
    Words.ALONE: re.compile(f"{_SUM}|{_UNSPACED_SUM}"),
    Words.TRAILING: re.compile(
        rf".+[ (]({_SUM}|{_ONLY_OF_TOTALS}|ergebnis|result)|.+({_UNSPACED_SUM})"
    ),
    Words.LEADING: re.compile(rf"({_SUM}|{_ONLY_OF_TOTALS}|all)\b.+"),
    Words.STATISTIC: re.compile(_STATISTIC),
    Words.KIND_OF_MEAN: re.compile(rf"\w+[ -]({_MEAN})"),
}
_ANY_WORD = re.compile(
    rf"\b({_SUM}|{_ONLY_OF_TOTALS}|{_STATISTIC}|ergebnis|result)\b|{_UNSPACED_SUM}"
)


class Caption(NamedTuple):
    """A row's most telling cell, and the positions of its empty ones."""

    words: Words
    text: str
    is_first: bool
    empties: frozenset[int]


def caption_of(cells: list[str]) -> Caption | None:
    """None for a row with no telling word, unless it has no letters and no first cell."""
    line = " ".join(cells).casefold()
    words, position = Words.NONE, 0
    if _ANY_WORD.search(line):
        words_by_cell = [_words_of(cell) for cell in cells]
        words = max(words_by_cell)
        position = words_by_cell.index(words)
    is_bare = bool(cells) and not cells[0].strip() and not any(map(str.isalpha, line))
    if not (words or is_bare):
        return None
    return Caption(
        words, cells[position].strip(), is_first=position == 0, empties=empties_of(cells)
    )


def empties_of(cells: list[str]) -> frozenset[int]:
    return frozenset(i for i, cell in enumerate(cells) if cell.strip() in _EMPTY)


def name_of_lone_figure(cells: list[str]) -> str | None:
    """The name of a row that only repeats one number, as a figure for the whole table does."""
    names = [cell.strip() for cell in cells if not is_value(cell)]
    numbers = [cell.strip() for cell in filled(cells[1:]) if is_value(cell)]
    if not names or len(numbers) < _FEWEST_REPEATS or len(set(numbers)) > 1:
        return None
    is_nonzero = re.search("[1-9]", numbers[0])  # A row of zeros is common among data.
    return names[0] if is_nonzero else None


def _words_of(cell: str) -> Words:
    bare = fold(cell).strip(_DECORATION)
    return next(
        (words for words, pattern in _PATTERNS.items() if pattern.fullmatch(bare)), Words.NONE
    )
