"""Test the allocation of pixel storage under real memory limits."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from engine.core import memory as storage
from engine.errors import InputError

linux = pytest.mark.skipif(sys.platform != "linux", reason="these caps are Linux's")


def run_capped(kind, code, scratch):
    """Run `code` under a resource limit that leaves 100 MB free."""
    start = f"""
import os, resource, numpy as np, psutil
from engine.core.memory import allocate
from engine.settings import Settings
from engine.sources.reading import read_source
used = psutil.Process().memory_info().{"data" if kind == "DATA" else "vms"}
resource.setrlimit(resource.RLIMIT_{kind}, (used + 100_000_000,) * 2)
"""
    return subprocess.run(
        [sys.executable, "-c", start + code],
        cwd=Path(storage.__file__).parents[1],
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
    )


@linux
def test_a_set_larger_than_memory_is_read_into_a_temporary_file(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with (tmp_path / "images").open("wb") as file:
        file.write(np.array([0x803, 2000, 300, 300], ">u4").tobytes())
        file.seek(16 + 2000 * 300 * 300 - 1)
        file.write(b"\7")
    code = f"""
mapped = lambda: {str(scratch)!r} in open("/proc/self/maps").read()
dataset = read_source(Settings({str(tmp_path / "images")!r}))
print(dataset.pixels.nbytes, dataset.pixels[-1].sum(), mapped(), os.listdir({str(scratch)!r}))
del dataset
print(mapped())
"""
    result = run_capped("DATA", code, scratch)
    assert (result.stdout, result.stderr) == ("180000000 7 True []\nFalse\n", "")


@linux
def test_a_set_beyond_the_address_space_limit_is_refused(tmp_path):
    result = run_capped("AS", "allocate((200_000_000,), 'u1')", tmp_path)
    assert "InputError: The data need 200 MB" in result.stderr


def test_more_than_the_disk_holds_is_refused():
    with pytest.raises(InputError, match=r"8,000,000\.0 GB.*\n.*--size"):
        storage.allocate((10**9, 10**6), np.float64)


@pytest.mark.parametrize(
    ("member", "top", "cap", "key"),
    [
        ("0::/a/b", "", "memory.max", "anon"),
        ("4:memory:/a/b", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_memory_limit_of_a_container_is_respected(member, top, cap, key, tmp_path, monkeypatch):
    for group, value in (("a", "5000"), ("a/b", "max")):
        (folder := tmp_path / top / group).mkdir(parents=True)
        (folder / cap).write_text(value)
        (folder / "memory.stat").write_text(f"file 3000\n{key} 1000\n")
    (tmp_path / "cgroup").write_text(member)
    monkeypatch.setattr(storage, "CGROUPS", tmp_path)
    monkeypatch.setattr(storage, "CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    assert storage.available_memory() == 4000
