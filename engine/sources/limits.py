"""The stated limits. Each is checked from a header or a count, before the work that it guards."""

from engine.errors import InputError

MAX_SAMPLES = 2_000_000  # also files in a folder, and rows
MAX_IMAGE_PIXELS = 300_000_000
MAX_WORKING_PIXELS = 50_000_000
MAX_COLUMNS = 1_000_000
MAX_TEXT_BYTES = 2_000_000_000


def check_samples(source: str, count: int) -> None:
    if count > MAX_SAMPLES:
        raise too_many_samples(source)


def too_many_samples(source: str) -> InputError:
    return InputError(f"{source} holds more than the limit of {MAX_SAMPLES:,} samples. Open a part of it.")


def check_columns(source: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns. Remove some.")
