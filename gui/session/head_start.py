"""The first source, which is read and fitted while the window is still being imported and built."""

from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack
from threading import Thread
from typing import Any, Self

from engine.core.dataset import Dataset, Preview
from engine.core.parallel import on_every_core
from engine.core.progress import Progress, silent
from engine.saved.opened import Opened
from engine.saved.opening import open_source
from gui.session.snapshot import SPARE_BYTES

FIRST_SOURCE = "example:clothes"


class HeadStart(ExitStack):
    """Within its block the fit keeps to one core, as BLAS's threads would wait for the one that we use."""

    def __init__(self, source: str | None, overrides: dict[str, Any]) -> None:
        super().__init__()
        self.source, self.overrides = source or FIRST_SOURCE, overrides
        self._progress: Progress = silent
        self._previews = deque[Dataset](maxlen=1)  # until there is a window to show them
        self._preview: Preview = self._previews.append
        self._outcomes = [Future[Opened]()]

    def __enter__(self) -> Self:
        self.enter_context(on_every_core())
        Thread(target=self._open, args=tuple(self._outcomes), daemon=True).start()
        return self

    def finish(self, progress: Progress, preview: Preview, **_: Any) -> Opened:
        """On the worker, once. The opening goes on with its callbacks, and so can be cancelled."""
        self._progress, self._preview = progress, preview
        try:
            if self._previews:
                preview(self._previews.pop())
            return self._outcomes.pop().result()
        finally:
            self._preview = lambda _: None  # which would keep the pixels for as long as the window

    def _open(self, outcome: Future[Opened]) -> None:
        def progress(stage: str, done: int, total: int) -> None:
            self._progress(stage, done, total)

        def preview(dataset: Dataset) -> None:
            self._preview(dataset)

        try:
            outcome.set_result(open_source(self.source, self.overrides, progress, preview, SPARE_BYTES))
        except BaseException as error:  # Cancelled too
            outcome.set_exception(error)
