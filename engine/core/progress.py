"""The progress callback. Every stage calls it to report progress and to let the user cancel."""

from collections.abc import Callable, Iterator

# A progress callback gets the stage's name, the number of units done, and the total number (0 if unknown). It
# may raise `Cancelled` to stop the work.
Progress = Callable[[str, int, int], None]
# The number of values that are converted in one block. As float64 they take 8 MB, which fits in the CPU cache
# and takes about a millisecond.
BLOCK_VALUES = 1 << 20


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing and never cancel."""


def iter_blocks(total: int, size: int, stage: str = "", progress: Progress = silent) -> Iterator[slice]:
    """Cut `range(total)` into slices of length `size`, and report progress before each slice.

    A call into native code cannot be cancelled, so all long work is split up with this function.
    """
    size = max(1, size)
    for start in range(0, total, size):
        progress(stage, start, total)
        yield slice(start, min(start + size, total))
