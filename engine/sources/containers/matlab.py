"""The reader for MATLAB `.mat` files up to version 7. A variable cannot be read in parts."""

import math
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import escape_undecodable
from engine.core.phrases import quote_text
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.containers import read_container, reporting_damage
from engine.sources.stacks import Stack

_DTYPE_BY_MATLAB_CLASS = {"double": "f8", "single": "f4", "logical": "?", "char": "U1"}


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """Read a MATLAB file, or return None if the file has another format."""
    has_signature = head.startswith(b"MATLAB") and head[126:128] in (b"IM", b"MI")
    # Version 4 files have no signature, so they are recognised by their extension.
    if not has_signature and not (path.suffix.lower() == ".mat" and b"\0" in head[:4]):
        return None
    from scipy.io import loadmat, whosmat

    @cache
    def load(name: str, size: int) -> Array:
        limits.check_unpacked(escape_undecodable(path.name), size)
        values: Any = loadmat(path, appendmat=False, variable_names=[name])[name]
        if values.dtype.kind == "c":
            raise InputError(
                f"{escape_undecodable(path.name)}: {quote_text(name)} is complex. "
                "Save an array of real numbers."
            )
        return np.asarray(values)

    def stack(name: str, shape: tuple[int, ...], matlab_class: str) -> Stack:
        dtype = np.dtype(_DTYPE_BY_MATLAB_CLASS.get(matlab_class, matlab_class))
        size = math.prod(shape) * dtype.itemsize
        # If an array of doubles holds only whole numbers, MATLAB saves it in a smaller type. We convert it
        # back.
        return Stack("", shape, dtype, lambda index: load(name, size)[index].astype(dtype), samples_last=True)

    with reporting_damage(path, "MATLAB"), warnings.catch_warnings(action="ignore"):
        arrays = {
            name: stack(name, shape, matlab_class)
            for name, shape, matlab_class in whosmat(path, appendmat=False)
            if matlab_class in _DTYPE_BY_MATLAB_CLASS or "int" in matlab_class
        }
        return read_container(path, arrays, settings, progress, preview)
