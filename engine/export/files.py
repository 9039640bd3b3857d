"""Files that appear whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from engine.errors import InputError


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A hidden file beside `path`, which takes its place when the block ends without an error."""
    path = Path(path)
    draft = path.parent / f".eigenlens-{os.urandom(6).hex()}.part"
    try:
        existed = path.exists()
        if existed and not path.is_file():
            raise InputError(f"{path} is a folder or a device, not a file. Choose another name.")
        with draft.open("xb") as file:
            if existed:
                with contextlib.suppress(OSError):  # some file systems have no permissions
                    shutil.copymode(path, draft)
            yield file
            if existed:  # a power cut must not cost the earlier file as well
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise InputError(f"{folder} is a file, not a folder. Choose another name.") from error
    except OSError as error:
        raise unwritable(folder, error) from error


def unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be written ({error.strerror}). Choose another place.")
