"""Room for a set's pixels: in memory when they fit, else in a temporary memory-mapped file."""

import contextlib
import ctypes
import math
import mmap
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from io import BufferedRandom
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from engine.core.dataset import Array
from engine.errors import InputError

MAX_UNCHECKED_BYTES = 16 << 20  # bytes; asking the system would take longer than filling the array
MIN_TRIM_BYTES = 100 << 20
DISK_RESERVE_BYTES = 256 << 20  # bytes left free for the results and for other programs
CGROUPS = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array. Raises `InputError` when neither memory nor the temporary folder has room."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size >= MIN_TRIM_BYTES:
        trim_heap()
    # Half is left for the fit's own matrices.
    if size <= MAX_UNCHECKED_BYTES or size <= available_memory() // 2:
        with contextlib.suppress(MemoryError):
            return np.empty(shape, dtype)
    return np.frombuffer(_map_file(size), dtype).reshape(shape)


def trim_heap() -> None:
    """Return the holes in the heap to the system. glibc keeps them, though no large array fits in one."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def available_memory() -> int:
    """Bytes that this process can still take, under the machine's, its container's and its own caps."""
    import psutil

    rooms = [psutil.virtual_memory().available, *_cgroup_free_bytes()]
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            cap = resource.getrlimit(kind)[0]
            if cap != resource.RLIM_INFINITY:
                rooms.append(cap - taken)
    return max(0, int(min(rooms)))


def _cgroup_free_bytes() -> Iterator[int]:
    """The room under each control group above this process, of version 2 or 1."""
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            top, cap_file, used_key = CGROUPS, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            top, cap_file, used_key = CGROUPS / "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            try:
                cap = int((top / group / cap_file).read_text())
                words = (top / group / "memory.stat").read_text().split()
                # Cached files are charged to the group too, but give way on demand.
                yield cap - int(words[words.index(used_key) + 1])
            except OSError, ValueError:  # no such controller, or a cap of "max"
                continue


def _folder_on_disk() -> str:
    """The temporary folder, or /var/tmp where the system keeps /tmp itself in memory."""
    import psutil

    folder = tempfile.gettempdir()
    in_memory = {mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "tmpfs"}
    if folder in in_memory and "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return folder


def temporary_file(size: int) -> BufferedRandom | None:
    """Open, with room for so many bytes; None if the disk has none."""
    try:
        folder = _folder_on_disk()
        return (
            _reserve_file(folder, size)
            if size <= shutil.disk_usage(folder).free - DISK_RESERVE_BYTES
            else None
        )
    except OSError:
        return None


def _reserve_file(folder: str, size: int) -> BufferedRandom:
    """It has no name, so the system frees it when it is closed, also after a crash."""
    with contextlib.ExitStack() as unless_reserved:
        file = unless_reserved.enter_context(tempfile.TemporaryFile(dir=folder))
        file.truncate(size)
        if sys.platform == "linux":
            # A disk that filled up under a sparse file would kill the process that maps it.
            os.posix_fallocate(file.fileno(), 0, size)
        unless_reserved.pop_all()
    return file


def _map_file(size: int) -> mmap.mmap:
    folder = _folder_on_disk()
    needs = f"The data need {_format_bytes(size)}, more than fits in memory"
    remedy = "Choose a smaller working size (--size), grey (--color gray) or fewer files"
    try:
        free = shutil.disk_usage(folder).free
        if size > free - DISK_RESERVE_BYTES:
            raise InputError(
                f"{needs} or in {folder} ({_format_bytes(free)} free).\n{remedy}, or set TMPDIR to a larger disk."
            )
        with _reserve_file(folder, size) as file:
            return mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise InputError(
            f"{needs}, and a temporary file cannot stand in ({error.strerror}).\n{remedy}."
        ) from error


def _format_bytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
