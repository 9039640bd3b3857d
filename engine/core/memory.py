"""Allocate large arrays: in memory if they fit, and otherwise in a temporary memory-mapped file."""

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

# Arrays up to this size are allocated without checking the free memory, because the check would take longer
# than filling them.
MAX_UNCHECKED_BYTES = 16 << 20
MIN_TRIM_BYTES = 100 << 20  # `trim_heap` is called before an array of this size or more is allocated.
DISK_RESERVE_BYTES = 256 << 20  # This much disk space stays free for the results and for other programs.
CGROUPS = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array. Raise InputError if neither memory nor a temporary file has room."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size >= MIN_TRIM_BYTES:
        trim_heap()
    # Half of the free memory is left for the matrices that the fit needs.
    if size <= MAX_UNCHECKED_BYTES or size <= available_memory() // 2:
        with contextlib.suppress(MemoryError):
            return np.empty(shape, dtype)
    return np.frombuffer(_map_file(size), dtype).reshape(shape)


def trim_heap() -> None:
    """Give the unused memory in the heap back to the operating system.

    Otherwise glibc keeps the small gaps between allocations, and a large array cannot use that memory.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def available_memory() -> int:
    """Return how many more bytes this process can use, given the machine, container and process limits."""
    import psutil

    free_bytes = [psutil.virtual_memory().available, *_cgroup_free_bytes()]
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            limit = resource.getrlimit(kind)[0]
            if limit != resource.RLIM_INFINITY:
                free_bytes.append(limit - taken)
    return max(0, int(min(free_bytes)))


def _cgroup_free_bytes() -> Iterator[int]:
    """Yield the free bytes of each control group (cgroup v1 or v2) that contains this process."""
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            top, limit_file, used_key = CGROUPS, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            top, limit_file, used_key = CGROUPS / "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own_group = Path(path.lstrip("/"))
        for group in (own_group, *own_group.parents):
            try:
                limit = int((top / group / limit_file).read_text())
                words = (top / group / "memory.stat").read_text().split()
                # The file cache is not counted as used, because the kernel frees it on demand.
                yield limit - int(words[words.index(used_key) + 1])
            except OSError, ValueError:  # The group has no memory controller, or its limit is "max".
                continue


def _folder_on_disk() -> str:
    """Return the temporary folder, or /var/tmp if the system keeps the temporary folder in memory."""
    import psutil

    folder = tempfile.gettempdir()
    in_memory = {mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "tmpfs"}
    if folder in in_memory and "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return folder


def temporary_file(size: int) -> BufferedRandom | None:
    """Open a temporary file with room for `size` bytes, or return None if the disk has no room."""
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
    """Create a temporary file of `size` bytes.

    The file has no name, so the system frees it when it is closed, even after a crash.
    """
    with contextlib.ExitStack() as close_on_error:
        file = close_on_error.enter_context(tempfile.TemporaryFile(dir=folder))
        file.truncate(size)
        if sys.platform == "linux":
            # Reserve the space now. If the disk filled up later, writing to a mapped sparse file would kill
            # the process.
            os.posix_fallocate(file.fileno(), 0, size)
        close_on_error.pop_all()
    return file


def _map_file(size: int) -> mmap.mmap:
    folder = _folder_on_disk()
    needs = f"The data need {_format_bytes(size)}, more than fits in memory"
    remedy = "Choose a smaller working size (--size), grey (--color gray) or fewer files"
    try:
        free = shutil.disk_usage(folder).free
        if size > free - DISK_RESERVE_BYTES:
            raise InputError(
                f"{needs} or in {folder} ({_format_bytes(free)} free).\n"
                f"{remedy}, or set TMPDIR to a larger disk."
            )
        with _reserve_file(folder, size) as file:
            return mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise InputError(
            f"{needs}, and a temporary file cannot stand in ({error.strerror}).\n{remedy}."
        ) from error


def _format_bytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
