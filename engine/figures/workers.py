"""The child processes that draw figures. Importing this costs nothing, so that they can start first."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from engine.core.parallel import core_count
from engine.core.processes import Child

PAINTER = f"{__package__}.matplotlib.figure"
MOST_PAINTERS = 4
EACH = 3
"""The fewest figures that repay a further child's start."""

_started: list[Child] = []


@contextmanager
def started_early(most: int) -> Iterator[None]:
    """For a command: so many children import matplotlib while it analyses, and then draw its figures."""
    count = min(core_count(), MOST_PAINTERS, most) if core_count() > 1 else 0
    with ExitStack() as stack:
        stack.callback(_started.clear)
        _started.extend(stack.enter_context(closing(Child(PAINTER))) for _ in range(count))
        yield


def painters_for(figures: int, apart: bool, stack: ExitStack) -> list[Child]:
    """Those that started early, or else new ones, which end with `stack`, to draw `apart`."""
    if _started or not (apart and figures):
        return _started
    count = max(1, min(core_count(), MOST_PAINTERS, figures // EACH))
    return [stack.enter_context(closing(Child(PAINTER))) for _ in range(count)]
