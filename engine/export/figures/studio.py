"""Where figures are drawn: in this process, or in a child that ends when its standard input closes."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

from engine.errors import InputError
from engine.export.figures.drawing import Drawing
from engine.export.figures.options import FigureOptions

PATIENCE = 0.02  # seconds between looks at the cancel flag

Draw = Callable[[Drawing, FigureOptions, Callable[[], None]], bytes]
"""Its last argument is called while it waits, and may raise `Cancelled`."""


@contextlib.contextmanager
def studio(apart: bool) -> Iterator[Draw]:
    if not apart:
        yield _draw_here
        return
    # A plain `python -c`: a fork is unsafe under Qt, and multiprocessing would run a user's script again.
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", code, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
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
    orders: queue.SimpleQueue[tuple[Drawing, FigureOptions]] = queue.SimpleQueue()

    def listen() -> None:
        # The pipe closes however the parent ends, also in the middle of a figure.
        try:
            while True:
                orders.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        answer: bytes | str
        try:
            answer = _draw_here(*orders.get(), lambda: None)
        except MemoryError:
            os._exit(1)
        except Exception:
            answer = traceback.format_exc()
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
