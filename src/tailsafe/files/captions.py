"""What a row's words and empty cells say about its being a summary of other rows."""

import enum
import re
from typing import NamedTuple

from tailsafe.files.header import fold

_SUM = (
    r"totals?|totale[sn]?|totaux|totaal|totalt|sum|summe|summa|suma|somme|gesamt|insgesamt|"
    r"gesamtsumme|aggregated|overall|razem|итого|всего"
)
_UNSPACED_SUM = "合计|合計|总计|總計|総計|总体|總體|합계"  # In scripts that do not space words.
_ONLY_OF_TOTALS = (
    r"(grand|sub)[- ]?totals?|total g[eé]n[eé]ral|total geral|sous-total|zwischensumme|"
    r"gesamtergebnis|小计|小計"
)
_STATISTIC = r"average|avg|mean|median|count|rows|min|max|minimum|maximum|all"
_DECORATION = " :*#=-_.()[]"
_EMPTY = ("", "-", "--")


class Words(enum.IntEnum):
    """From the weakest sign to the strongest."""

    NONE = 0
    STATISTIC = 1  # "Average"
    LEADING = 2  # "Total sales", or the cereal "Total Raisin Bran"
    TRAILING = 3  # "North Total", or the toothpaste "Colgate Total"
    ALONE = 4  # "Total", which is also a brand
    CERTAIN = 5  # "Grand total", "Total: Account"


_PATTERNS = {
    Words.CERTAIN: re.compile(rf"({_ONLY_OF_TOTALS})|(totals?|gesamt|итого) ?: .+"),
    Words.ALONE: re.compile(f"{_SUM}|{_UNSPACED_SUM}"),
    Words.TRAILING: re.compile(
        rf".+[ (]({_SUM}|{_ONLY_OF_TOTALS}|ergebnis|result)|.+({_UNSPACED_SUM})"
    ),
    Words.LEADING: re.compile(rf"({_SUM}|{_ONLY_OF_TOTALS}|all)\b.+"),
    Words.STATISTIC: re.compile(_STATISTIC),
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
        words, position = max(((_words_of(cell), i) for i, cell in enumerate(cells)), key=_first)
    is_bare = bool(cells) and not cells[0].strip() and not any(map(str.isalpha, line))
    if not (words or is_bare):
        return None
    return Caption(words, cells[position].strip(), position == 0, empties_of(cells))


def empties_of(cells: list[str]) -> frozenset[int]:
    return frozenset(i for i, cell in enumerate(cells) if cell.strip() in _EMPTY)


def _first(pair: tuple[Words, int]) -> Words:
    return pair[0]


def _words_of(cell: str) -> Words:
    bare = fold(cell).strip(_DECORATION)
    return next(
        (words for words, pattern in _PATTERNS.items() if pattern.fullmatch(bare)), Words.NONE
    )
