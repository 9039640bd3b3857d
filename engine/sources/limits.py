"""The documented size limits. Each is checked from a header or a count, before the costly work starts."""

from engine.errors import InputError

MAX_SAMPLES = 2_000_000  # This also limits the files in a folder and the rows of a table.
MAX_IMAGE_PIXELS = 300_000_000
MAX_AVIF_PIXELS = 16_384**2  # libavif reports a larger image as damaged.
MAX_WORKING_PIXELS = 50_000_000
MAX_CHANNELS = 4_096
# This limits data that must be unpacked in one piece, such as a ZIP member.
MAX_UNPACKED_BYTES = 2_000_000_000
MAX_COLUMNS = 1_000_000
MAX_TEXT_BYTES = 2_000_000_000


def check_samples(source: str, count: int) -> None:
    if count > MAX_SAMPLES:
        raise make_sample_limit_error(source)


def make_sample_limit_error(source: str) -> InputError:
    return InputError(f"{source} holds more than the limit of {MAX_SAMPLES:,} samples. Open a part of it.")


def check_columns(source: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns. Remove some.")


def check_array(source: str, width: int, height: int, channels: int) -> None:
    """Refuse a stack whose samples have too many channels or pixels."""
    if channels > MAX_CHANNELS:
        raise InputError(
            f"{source} has {channels:,} channels in a sample, past the limit of {MAX_CHANNELS:,}. "
            "Choose one index of an axis (--slice), or other axes (--sample-axis)."
        )
    if width * height * (channels if channels > 4 else 1) > MAX_IMAGE_PIXELS:
        raise InputError(
            f"{source} has images past the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels. Scale them down."
        )


def check_unpacked(source: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES // 10**9
        raise InputError(
            f"{source} unpacks to more than the limit of {limit} GB. Save the data as .npy or HDF5."
        )
