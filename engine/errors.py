"""The exceptions that stop the engine's work: unusable input, and cancellation."""


class InputError(Exception):
    """The input cannot be used. The message names the file, the cause and the remedy in one or two lines."""


class Cancelled(BaseException):
    """A progress callback raises this to stop the work.

    It derives from BaseException so that `except Exception` does not catch it.
    """


class SeveralArraysError(InputError):
    """The user must say which array or worksheet of a file holds the samples."""

    def __init__(self, file: str, choices: dict[str, str]) -> None:
        """Build the message. `choices` maps the name of each array to a short description."""
        listing = ", ".join(f"{name} ({description})" for name, description in list(choices.items())[:20])
        super().__init__(f"{file} holds several sets of samples: {listing}.\nChoose one with --array NAME.")
        self.choices = choices


class FixableInputError(InputError):
    """The source cannot be opened with these settings, but other settings would work.

    The window offers a button that applies `changes` to the settings. `button` is the text on that button.
    """

    def __init__(self, message: str, button: str, **changes: object) -> None:
        super().__init__(message)
        self.button, self.changes = button, changes


class MissingWeightsError(InputError):
    """The network's weights are needed but are not on this computer. The window offers to download them."""
