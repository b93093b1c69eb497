"""What a reader should know about a result."""

from collections.abc import Iterable
from typing import Self


class Note(str):
    """A sentence about a result. It is a string, with a `code` for programs to test.

    The wording may change between releases, and the code does not.

    Attributes:
        code: What kind of note this is, such as `"unbounded"`.

    Examples:
        >>> from tailsafe import mean
        >>> [note.code for note in mean([1.0, 2.0]).notes]
        ['unbounded']
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, self.text)

    @property
    def text(self) -> str:
        """The sentence, as a plain string."""
        return str(self)


def distinct(notes: Iterable[Note]) -> tuple[Note, ...]:
    """The notes in their order, without repeats."""
    return tuple(dict.fromkeys(notes))


def note_lines(notes: Iterable[str]) -> list[str]:
    """The notes as they are printed below a result."""
    return [f"Note: {note}" for note in notes]
