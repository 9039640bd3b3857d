"""Print a command's messages, and show a progress bar on a terminal."""

import os
import re
import signal
import sys
import threading
import time
from typing import Any, Self, TextIO

BAR_DELAY_SECONDS = 0.3  # Work that ends within this time shows no progress bar.
_CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def print_message(text: str, stream: TextIO | None = None) -> None:
    """Print a message, by default on standard error.

    Control characters and characters that cannot be encoded are escaped, so that a file name can neither
    control the terminal nor cause an error.
    """
    stream = stream or sys.stderr
    encoding = stream.encoding or "utf-8"
    plain = _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)
    try:
        print(plain.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:
        # The next program in the pipe, such as `head`, has closed it. Discard further output, because Python
        # would otherwise fail at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class TerminalProgress:
    """A progress callback, which clears its line when its `with` block ends.

    Within that block, Ctrl+C takes effect at the next report of progress. Stopping at any other point could
    leave a lock held, and another thread would then wait for ever. A second Ctrl+C takes effect at once.
    """

    def __init__(self) -> None:
        self._show_after = time.monotonic() + BAR_DELAY_SECONDS if sys.stderr.isatty() else float("inf")
        self._bar: Any = None
        self._stage = ""
        self._interrupted = False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        if time.monotonic() < self._show_after:
            return
        if self._bar is None or stage != self._stage or done < self._bar.n:
            from tqdm import tqdm

            self.clear()
            self._stage = stage
            layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left" if total else "{desc}... {elapsed}"
            self._bar = tqdm(
                desc=stage, total=total or None, initial=done, leave=False, bar_format=layout, miniters=0
            )
        self._bar.total = max(total, done) or None
        self._bar.update(done - self._bar.n)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def __enter__(self) -> Self:
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._note_interrupt)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if signal.getsignal(signal.SIGINT) == self._note_interrupt:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        self.clear()
        if self._interrupted and error_type is not KeyboardInterrupt:
            raise KeyboardInterrupt

    def _note_interrupt(self, *_: object) -> None:
        self._interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
