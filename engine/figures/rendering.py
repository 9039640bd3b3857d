"""Drawings as files. matplotlib is imported only where one is drawn."""

from collections.abc import Generator, Iterable
from functools import partial
from threading import Lock

from engine.core.children import Child, ChildDied
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.figures.drawing import Drawing
from engine.figures.options import FigureOptions
from engine.figures.printing import for_paper

STAGE = "Drawing figures"


def render(
    drawings: Iterable[Drawing], options: FigureOptions, progress: Progress = silent, apart: bool = False
) -> Generator[bytes, None, None]:
    """Each drawing's file, in order.

    matplotlib holds the GIL and keeps its style in globals, so a program with other threads passes `apart`
    to draw in a child process. That ends with the iterator, also when `progress` cancels.
    """
    drawings = list(drawings)
    child = Child(__name__) if apart and drawings else None
    try:
        for done, drawing in enumerate(drawings):
            waiting = partial(progress, STAGE, done, len(drawings))
            waiting()
            ready = for_paper(drawing, options, lambda *_: waiting())  # noqa: B023, as it is called at once
            yield from (
                child.wait_for(waiting, _painted, ready, options) if child else _painted(ready, options)
            )
    except ChildDied as error:
        raise InputError(
            f'Drawing "{drawing.title}" was stopped, perhaps for lack of memory. Try a lower dpi or size.'
        ) from error
    finally:
        if child:
            child.close()


class Previews:
    """One child for many figures in turn, as starting it takes longer than drawing one."""

    def __init__(self) -> None:
        self._child, self._turn = Child(f"{__package__}.paper.composing"), Lock()

    def of(self, drawing: Drawing, options: FigureOptions) -> bytes:
        """Any thread may call."""
        ready = for_paper(drawing, options)
        try:
            with self._turn:
                return list(self._child.results(_painted, ready, options))[0]  # noqa: RUF015, as all must be taken
        except ChildDied as error:
            raise InputError("The preview was stopped.") from error

    def close(self) -> None:
        self._child.close()


def _painted(drawing: Drawing, options: FigureOptions) -> list[bytes]:
    from engine.figures.paper.composing import paint

    return [paint(drawing, options)]
