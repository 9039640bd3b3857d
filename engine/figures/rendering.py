"""Drawings as files. matplotlib is imported only where one is drawn."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue
from threading import Lock

from engine.core.processes import CANCEL_POLL_SECONDS, ChildDiedError, ChildProcess
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.figures.drawing import Drawing
from engine.figures.options import FigureOptions
from engine.figures.resolve import resolve_drawing
from engine.figures.workers import MAX_PAINTERS, PAINTER_MODULE, get_painters

STAGE = "Drawing figures"
MAX_QUEUED_FIGURES = 12  # figures that wait for a painter, so that a slow one keeps none idle


def render(
    drawings: Iterable[Drawing], options: FigureOptions, progress: Progress = silent, apart: bool = False
) -> Generator[bytes]:
    """Each drawing's file, in order.

    matplotlib holds the GIL and keeps its style in globals, so a program with other threads passes `apart`
    to draw in child processes. They end with the iterator, also when `progress` cancels.
    """
    drawings = list(drawings)
    idle, jobs = SimpleQueue[ChildProcess](), deque[Future[list[bytes]]]()

    def waiting(done: int, *_: object) -> None:
        progress(STAGE, done, len(drawings))

    def draw(ready: Drawing) -> list[bytes]:
        child = idle.get()
        try:
            return list(child.results(_paint_file, ready, options))
        finally:
            idle.put(child)

    with ThreadPoolExecutor(MAX_PAINTERS, "eigenlens-painter") as couriers, ExitStack() as stack:
        for child in (children := get_painters(len(drawings), apart, stack)):
            idle.put(child)
        stack.callback(couriers.shutdown, wait=False, cancel_futures=True)
        for done, drawing in enumerate(drawings):
            waiting(done)
            if not children:
                yield from _paint_file(resolve_drawing(drawing, options, partial(waiting, done)), options)
                continue
            for ahead in drawings[done + len(jobs) : done + MAX_QUEUED_FIGURES]:
                jobs.append(couriers.submit(draw, resolve_drawing(ahead, options, partial(waiting, done))))
            while not wait([jobs[0]], CANCEL_POLL_SECONDS).done:
                waiting(done)
            try:
                yield from jobs.popleft().result()
            except ChildDiedError as error:
                raise InputError(
                    f'Drawing "{drawing.title}" was stopped, perhaps for lack of memory. '
                    "Try a lower dpi or size."
                ) from error


class PreviewRenderer:
    """One child for many figures in turn, as starting it takes longer than drawing one."""

    def __init__(self) -> None:
        self._child, self._turn = ChildProcess(PAINTER_MODULE), Lock()

    def render(self, drawing: Drawing, options: FigureOptions) -> bytes:
        """Any thread may call."""
        ready = resolve_drawing(drawing, options)
        try:
            with self._turn:
                return list(self._child.results(_paint_file, ready, options))[0]  # noqa: RUF015, as all must be taken
        except ChildDiedError as error:
            raise InputError("The preview was stopped.") from error

    def close(self) -> None:
        self._child.close()


def _paint_file(drawing: Drawing, options: FigureOptions) -> list[bytes]:
    from engine.figures.matplotlib.figure import paint

    return [paint(drawing, options)]
