"""The reader for NumPy's `.npy` and `.npz` files. It never unpickles anything."""

import zipfile
from contextlib import ExitStack
from pathlib import Path

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import escape_undecodable
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.arrays import read_sample_layout
from engine.sources.containers import read_container, reporting_damage
from engine.sources.npy_stack import open_npy_stack
from engine.sources.stacks import Stack, plan_sample_layout
from engine.sources.zip_files import ZIP_SIGNATURE

SIGNATURE = b"\x93NUMPY"
MAX_NPZ_ARRAYS = 1_000


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """Read a `.npy` or `.npz` file, or return None if the file has another format."""
    name = escape_undecodable(path.name)
    if head.startswith(SIGNATURE):
        with path.open("rb") as file:
            stack = open_npy_stack(name, file, path.stat().st_size, mapped=True)
            if stack.dtype.hasobject:
                raise InputError(
                    f"{name} holds pickled objects, which could run code. Save an array of numbers."
                )
            if stack.dtype.kind not in "buif":
                raise InputError(
                    f"{name} holds values of type {stack.dtype.name}. Save an array of real numbers."
                )
            layout = plan_sample_layout(name, stack, settings, tables=True)
            return read_sample_layout(name, path.parent, layout, None, settings, progress, preview)
    if not head.startswith(ZIP_SIGNATURE):
        return None
    with reporting_damage(path, "ZIP"), zipfile.ZipFile(path) as archive, ExitStack() as members:
        if not all(member.endswith(".npy") for member in archive.namelist()):
            return None
        stacks = {
            member.filename.removesuffix(".npy"): open_npy_stack(
                name, members.enter_context(archive.open(member)), member.file_size, mapped=False
            )
            for member in archive.infolist()[:MAX_NPZ_ARRAYS]
        }
        arrays = {key: stack for key, stack in stacks.items() if not stack.dtype.hasobject}
        return read_container(path, arrays, settings, progress, preview)


def read_array(name: str, array: Array, settings: Settings) -> Dataset:
    """Make a data set from an array that is already in memory."""
    layout = plan_sample_layout(
        name, Stack("", array.shape, array.dtype, array.__getitem__), settings, tables=True
    )
    return read_sample_layout(name, None, layout, None, settings, silent, None)
