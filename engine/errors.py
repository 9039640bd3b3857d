"""The ways in which work ends without a result."""


class InputError(Exception):
    """Input that cannot be used. The message, one or two lines, names the file, the cause and the remedy."""


class Cancelled(BaseException):
    """Raised by a progress callback to stop the work. No `except Exception` may swallow it."""


class SeveralArraysError(InputError):
    """The user must say which array or worksheet of a file holds the samples."""

    def __init__(self, file: str, choices: dict[str, str]) -> None:
        """`choices` has each one's name, and a few words on it."""
        some = ", ".join(f"{name} ({about})" for name, about in list(choices.items())[:20])
        super().__init__(f"{file} holds several sets of samples: {some}.\nChoose one with --array NAME.")
        self.choices = choices


class FixableInputError(InputError):
    """A source that would open with other settings, which the window offers in one click."""

    def __init__(self, message: str, button: str, **changes: object) -> None:
        super().__init__(message)
        self.button, self.changes = button, changes


class MissingWeightsError(InputError):
    """The network is needed, and is not on this computer. The window offers to fetch it."""
