"""Rendering of drawings as image files. Only the process that draws imports matplotlib."""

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
# This many figures are queued, so that the other processes stay busy while one draws a slow figure.
MAX_QUEUED_FIGURES = 12


def render(
    drawings: Iterable[Drawing], options: FigureOptions, progress: Progress = silent, apart: bool = False
) -> Generator[bytes]:
    """Yield the contents of each drawing's file, in order.

    With `apart=True`, the figures are drawn in child processes. A program with other threads needs this,
    because matplotlib holds the GIL and keeps its style in globals. The child processes stop when the
    iterator ends, or when the task is cancelled through `progress`.
    """
    drawings = list(drawings)
    idle, jobs = SimpleQueue[ChildProcess](), deque[Future[list[bytes]]]()

    def report_progress(done: int, *_: object) -> None:
        progress(STAGE, done, len(drawings))

    def draw(resolved: Drawing) -> list[bytes]:
        child = idle.get()
        try:
            return list(child.results(_paint_file, resolved, options))
        finally:
            idle.put(child)

    with ThreadPoolExecutor(MAX_PAINTERS, "eigenlens-painter") as threads, ExitStack() as stack:
        for child in (children := get_painters(len(drawings), apart, stack)):
            idle.put(child)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        for done, drawing in enumerate(drawings):
            report_progress(done)
            if not children:
                yield from _paint_file(
                    resolve_drawing(drawing, options, partial(report_progress, done)), options
                )
                continue
            for ahead in drawings[done + len(jobs) : done + MAX_QUEUED_FIGURES]:
                jobs.append(
                    threads.submit(draw, resolve_drawing(ahead, options, partial(report_progress, done)))
                )
            while not wait([jobs[0]], CANCEL_POLL_SECONDS).done:
                report_progress(done)
            try:
                yield from jobs.popleft().result()
            except ChildDiedError as error:
                raise InputError(
                    f'Drawing "{drawing.title}" was stopped, perhaps for lack of memory. '
                    "Try a lower dpi or size."
                ) from error


class PreviewRenderer:
    """Draws all previews in the same child process, because starting a process is slower than drawing."""

    def __init__(self) -> None:
        self._child = ChildProcess(PAINTER_MODULE)
        self._lock = Lock()

    def render(self, drawing: Drawing, options: FigureOptions) -> bytes:
        """Return the contents of the drawing's file. Any thread may call this."""
        resolved = resolve_drawing(drawing, options)
        try:
            with self._lock:
                # The child is ready for its next task only after all its results have been read.
                results = self._child.results(_paint_file, resolved, options)
                return list(results)[0]  # noqa: RUF015
        except ChildDiedError as error:
            raise InputError("The preview was stopped.") from error

    def close(self) -> None:
        self._child.close()


def _paint_file(drawing: Drawing, options: FigureOptions) -> list[bytes]:
    from engine.figures.matplotlib.figure import paint

    return [paint(drawing, options)]
