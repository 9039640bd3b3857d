"""Download one file with huggingface-hub, which retries and resumes when the connection fails.

This uses `http_get`, the step of `hf_hub_download` that transfers a file. We avoid `hf_hub_download` for two
reasons. It sends telemetry. It also downloads with Hugging Face's Xet client, which our progress callback
cannot cancel.
"""

import io
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from huggingface_hub.file_download import http_get
from tqdm import tqdm

PROGRESS_INTERVAL_SECONDS = 0.1


class _StopDownload(Exception):
    """The download was cancelled, or the server sent more bytes than allowed."""


class _Buffer(io.BytesIO):
    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self.max_bytes = max_bytes
        self.abandoned = False

    def write(self, chunk: Any) -> int:
        written = super().write(chunk)
        if self.abandoned or self.tell() > self.max_bytes:
            raise _StopDownload
        return written


class _HiddenBar(tqdm):  # type: ignore[type-arg]
    """This replaces the library's own progress bar, because the caller shows the progress."""

    def __init__(self, **_options: object) -> None:
        super().__init__(disable=True)


def download_bytes(url: str, max_bytes: int, report: Callable[[int], object]) -> Future[bytes]:
    """Wait for the download, and return a finished future that holds its content or its error.

    `report` gets the number of bytes received so far, and may raise an exception to cancel. A file larger
    than `max_bytes` may be cut short, so the caller must check the content. No access token is sent.
    """
    buffer = _Buffer(max_bytes)
    outcome: Future[bytes] = Future()

    def transfer() -> None:
        try:
            with suppress(_StopDownload):
                http_get(url, buffer, tqdm_class=_HiddenBar)
            outcome.set_result(buffer.getvalue())
        except Exception as error:
            outcome.set_exception(error)

    # The library delivers the data in chunks of 10 MB. It runs on a separate thread, so that the user can
    # cancel without waiting for the next chunk.
    threading.Thread(target=transfer, daemon=True).start()
    try:
        while not wait([outcome], PROGRESS_INTERVAL_SECONDS).done:
            report(buffer.tell())
    finally:
        buffer.abandoned = True
    return outcome
