"""Write files atomically, so that a file is either complete or not changed at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from engine.errors import InputError


def write_atomically(path: Path, data: bytes) -> None:
    with open_atomically(path) as file:
        file.write(data)


@contextlib.contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden draft file beside `path`. It replaces `path` if the `with` block ends without error."""
    path = Path(path)
    draft = make_draft_path(path.parent)
    try:
        existed = path.exists()
        check_replaceable(path)
        with draft.open("xb") as file:
            if existed:
                with contextlib.suppress(OSError):  # Some file systems have no permissions.
                    shutil.copymode(path, draft)
            yield file
            if existed:  # Flush to disk first, so that a power cut cannot destroy both versions.
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise make_write_error(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def cache_folder() -> Path:
    """Return the folder in which the network's weights and embeddings are cached."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("EIGENLENS_CACHE") or user_cache_path("EigenLens", appauthor=False))


def make_draft_path(folder: Path) -> Path:
    return folder / f".eigenlens-{os.getpid()}-{os.urandom(6).hex()}.part"


def is_draft(path: Path) -> bool:
    return path.match(".eigenlens-*.part")


def check_replaceable(path: Path) -> None:
    """Raise an InputError if `path` exists and is not a file that may be overwritten."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device, not a file. Choose another name.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only, and is left as it is. Choose another place.")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise InputError(f"{folder} is a file, not a folder. Choose another name.") from error
    except OSError as error:
        raise make_write_error(folder, error) from error


def make_write_error(path: Path, error: OSError) -> InputError:
    """Make the InputError that tells the user why `path` cannot be written, and what to do."""
    may_be_open = isinstance(error, PermissionError) and path.is_file()
    remedy = "Close it in any program that has it open, or choose" if may_be_open else "Choose"
    return InputError(f"{path} cannot be written ({error.strerror}). {remedy} another place.")
