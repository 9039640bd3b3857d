"""Know the files of an earlier run in an output folder: by their names, and by what only EigenLens writes."""

import base64
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from engine.analysis.tool import tools
from engine.core.catalog import EXTRAS, MAIN
from engine.export.folder import has_files
from engine.export.trees import is_written

_FIGURE_MARKS = {
    "png": rb"Software\0EigenLens",
    "svg": rb"<dc:title>EigenLens \d",
    "pdf": rb"/Creator \(EigenLens",
}
# A cleaned copy is never among them: by now it may be the only copy.
_IMAGES = ("rebuilt", "residual", "prepared")
_MARKS = {
    "summary.json": rb'\A{\n  "version": "[^"]+",\n  "settings": {\n    "source"',
    "evaluation.json": rb'\A{\n  "version": "[^"]+",\n  "accuracy": [^{]+"n_train"',
    "tests.json": rb'\A{\n  "version": "[^"]+",\n  "components_above_noise"',
    "model.npz": rb"(?s)mean\.npy.{46,90}eigenvalues\.npy.{46,90}components\.npy.{46,90}scores\.npy",
    **{f"{kind}.tif": rb"EigenLens \d[^\0]*\0" for kind in _IMAGES},
    **{f"{kind}.csv": rb"\A\xef\xbb\xbffile,class," for kind in _IMAGES},
    "report.html": rb'<meta name="generator" content="EigenLens',
}
PEEK = 1 << 20  # bytes at each end of a file


def earlier_outputs(folder: Path, replaced: Collection[Path] = ()) -> list[Path]:
    """Empty if the folder holds only what is `replaced` anyway, which spares importing every tool."""
    if not has_files(folder, replaced):
        return []
    marks = list(_MARKS.items())
    for tool in tools(MAIN, *EXTRAS, "evaluate", "project"):
        marks += [(f"{name}.{form}", mark) for name in tool.figures for form, mark in _FIGURE_MARKS.items()]
        # A table to which the user has added a column is the user's.
        headers = ((name, table.header.encode()) for name, table in tool.tables.items())
        marks += [(f"{name}.csv", rb"\A\xef\xbb\xbf%b\r\n" % header) for name, header in headers]
    found = {folder / name for name, mark in marks if re.search(mark, _ends(folder / name))}
    found |= {folder / kind for kind in _IMAGES if is_written(folder / kind)}
    # The user may have an edits.json of their own. A report's is inside the report too.
    edits, report = folder / "edits.json", folder / "report.html"
    with suppress(OSError):
        if report in found and base64.b64encode(edits.read_bytes()) + b'">edits.json' in report.read_bytes():
            found.add(edits)
    return sorted(found)


def _ends(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(PEEK)
                file.seek(max(len(head), path.stat().st_size - PEEK))
                return head + file.read(PEEK)
    return b""
