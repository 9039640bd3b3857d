"""The two ways in which work ends without a result."""


class InputError(Exception):
    """Input that cannot be used. The message, one or two lines, names the file, the cause and the remedy."""


class Cancelled(BaseException):
    """Raised by a progress callback to stop the work. No `except Exception` may swallow it."""
