"""What every monitor can do with its state: save it, load it, and copy it."""

import copy
from abc import ABC, abstractmethod
from typing import Self

from tailsafe.base import state_files
from tailsafe.base.atomic import PathLike
from tailsafe.base.state_files import Document


class Saved(ABC):
    """State that can be written to a file and read back."""

    KIND: str

    def save(self, path: PathLike) -> None:
        """Write the whole state as versioned JSON. The file is replaced atomically.

        Raises:
            OSError: If it cannot be written. Any older file is then left whole.
        """
        state_files.save(path, self.KIND, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Return the monitor whose state `save` wrote.

        Raises:
            StateError: If the file is damaged, foreign, or from a newer release.
        """
        return state_files.load(path, cls.KIND, cls.from_json)

    def __copy__(self) -> Self:
        """A copy shares nothing, or updating it would change the original."""
        return copy.deepcopy(self)

    @abstractmethod
    def to_json(self) -> Document: ...

    @classmethod
    @abstractmethod
    def from_json(cls, content: Document) -> Self: ...
