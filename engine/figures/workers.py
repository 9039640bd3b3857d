"""The child processes that draw figures. Importing this costs nothing, so that they can start first."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from engine.core.parallel import core_count
from engine.core.processes import ChildProcess

PAINTER_MODULE = f"{__package__}.matplotlib.figure"
MAX_PAINTERS = 4
MIN_FIGURES_PER_PAINTER = 3
"""The fewest figures that repay a further child's start."""

_early_painters: list[ChildProcess] = []


@contextmanager
def start_painters_early(most: int) -> Iterator[None]:
    """For a command: so many children import matplotlib while it analyses, and then draw its figures."""
    count = min(core_count(), MAX_PAINTERS, most) if core_count() > 1 else 0
    with ExitStack() as stack:
        stack.callback(_early_painters.clear)
        _early_painters.extend(
            stack.enter_context(closing(ChildProcess(PAINTER_MODULE))) for _ in range(count)
        )
        yield


def get_painters(figures: int, apart: bool, stack: ExitStack) -> list[ChildProcess]:
    """Those that started early, or else new ones, which end with `stack`, to draw `apart`."""
    if _early_painters or not (apart and figures):
        return _early_painters
    count = max(1, min(core_count(), MAX_PAINTERS, figures // MIN_FIGURES_PER_PAINTER))
    return [stack.enter_context(closing(ChildProcess(PAINTER_MODULE))) for _ in range(count)]
