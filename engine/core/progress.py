"""The progress-and-cancel callback that every stage takes."""

from collections.abc import Callable, Iterator

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the units done and their total (0 if unknown). May raise `Cancelled`."""
BLOCK_VALUES = 1 << 20
"""Values converted at once: 8 MB as float64, which stays in cache and takes about a millisecond."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing and never cancel."""


def iter_blocks(total: int, size: int, stage: str = "", progress: Progress = silent) -> Iterator[slice]:
    """Cut `range(total)` into slices. A native call cannot be cancelled, so long work goes through here."""
    size = max(1, size)
    for start in range(0, total, size):
        progress(stage, start, total)
        yield slice(start, min(start + size, total))
