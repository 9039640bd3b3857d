"""The painters, which are child processes that draw figures.

This module imports little, so that a command can start the painters before it loads anything else.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from engine.core.parallel import core_count
from engine.core.processes import ChildProcess

PAINTER_MODULE = f"{__package__}.matplotlib.figure"
MAX_PAINTERS = 4
MIN_FIGURES_PER_PAINTER = 3
"""Starting another painter saves time only if that painter draws at least this many figures."""

_early_painters: list[ChildProcess] = []


@contextmanager
def start_painters_early(max_count: int) -> Iterator[None]:
    """Start up to `max_count` painters, which import matplotlib while a command is still analysing."""
    count = min(core_count(), MAX_PAINTERS, max_count) if core_count() > 1 else 0
    with ExitStack() as stack:
        stack.callback(_early_painters.clear)
        _early_painters.extend(
            stack.enter_context(closing(ChildProcess(PAINTER_MODULE))) for _ in range(count)
        )
        yield


def get_painters(figure_count: int, apart: bool, stack: ExitStack) -> list[ChildProcess]:
    """Return the painters that were started early. If there are none and `apart` is True, start some.

    New painters stop when the ExitStack `stack` closes. An empty list means that the caller must draw in its
    own process.
    """
    if _early_painters or not (apart and figure_count):
        return _early_painters
    count = max(1, min(core_count(), MAX_PAINTERS, figure_count // MIN_FIGURES_PER_PAINTER))
    return [stack.enter_context(closing(ChildProcess(PAINTER_MODULE))) for _ in range(count)]
