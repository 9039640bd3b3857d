"""Where figures are drawn: in this process, or in a child that ends when its standard input closes."""

import contextlib
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

from engine.children import PATIENCE, parents_orders, start_child
from engine.errors import InputError
from engine.export.figures.drawing import Drawing
from engine.export.figures.options import FigureOptions

Draw = Callable[[Drawing, FigureOptions, Callable[[], None]], bytes]
"""Its last argument is called while it waits, and may raise `Cancelled`."""


@contextlib.contextmanager
def studio(apart: bool) -> Iterator[Draw]:
    if not apart:
        yield _draw_here
        return
    process = start_child(__name__)
    orders, answers = process.stdin, process.stdout
    assert orders and answers
    courier = ThreadPoolExecutor(1, "eigenlens-figures")

    def exchange(order: object) -> bytes | str:
        pickle.dump(order, orders, pickle.HIGHEST_PROTOCOL)
        orders.flush()
        answer: bytes | str = pickle.load(answers)
        return answer

    def draw(drawing: Drawing, options: FigureOptions, waiting: Callable[[], None]) -> bytes:
        job = courier.submit(exchange, (drawing, options))
        waiting()
        while not wait([job], PATIENCE).done:
            waiting()
        try:
            answer = job.result()
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(
                f'Drawing "{drawing.title}" was stopped, perhaps for lack of memory. Try a lower dpi or size.'
            ) from error
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return answer

    try:
        yield draw
    finally:
        process.kill()
        process.wait()
        courier.shutdown()
        answers.close()
        with contextlib.suppress(OSError):  # an order may be left in the buffer
            orders.close()


def _draw_here(drawing: Drawing, options: FigureOptions, waiting: Callable[[], None]) -> bytes:
    waiting()
    from engine.export.painting.page import paint

    return paint(drawing, options)


def serve() -> None:
    """The child: answers each order with the file, or with a traceback."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    for drawing, options in parents_orders():
        answer: bytes | str
        try:
            answer = _draw_here(drawing, options, lambda: None)
        except MemoryError:
            os._exit(1)
        except Exception:
            answer = traceback.format_exc()
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
