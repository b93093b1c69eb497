"""The errors that mean bad input. The command line takes any other for a fault of ours."""


class InputError(ValueError):
    """An argument, or the data, cannot be used. The message says why."""


class StateError(InputError):
    """A state file is damaged, foreign, too new, in use, or saved with other settings."""
