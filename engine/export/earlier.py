"""Know the files of an earlier run in an output folder: by their names, and by what only EigenLens writes."""

import base64
import re
from contextlib import suppress
from pathlib import Path

from engine.export.figures.options import FORMATS
from engine.export.figures.titles import TITLES

_FIGURES = (
    *TITLES,
    *("residuals", "outliers", "duplicates", "suspects", "compare", "compare_storage"),
    *("accuracy", "confusion", "mistakes"),
)
# A table to which the user has added a column is the user's.
_HEADERS = {
    "variance": "component,eigenvalue,ratio,ccr",
    "row_variance": "component,eigenvalue,ratio,ccr",
    "scores": r"file,(class,cluster|predicted,nearest,distance,residual,t2,unusual)(,pc\d+)+",
    "distances": "file,.+",
    "covariance": "column,mean,.+",
    "outliers": "file,score,residual,t2",
    "suspects": "file,class,suggested,score",
    "duplicates": "group,file",
    "compare": "equal,method,k,variance,per_image,basis,total,matrix,rmse,seconds,ari",
    "compare_storage": "method,per_image,total,rmse",
    "accuracy": "method,k,accuracy",
    "confusion": "class,.+",
    "predictions": "file,class,predicted,nearest,distance",
}
_FIGURE_MARKS = {
    "png": rb"Software\0EigenLens",
    "svg": rb"<dc:title>EigenLens \d",
    "pdf": rb"/Creator \(EigenLens",
}
_MARKS = {
    **{f"{name}.csv": rb"\A\xef\xbb\xbf%b\r\n" % header.encode() for name, header in _HEADERS.items()},
    **{f"{name}.{form}": _FIGURE_MARKS[form] for name in _FIGURES for form in FORMATS},
    "summary.json": rb'\A{\n  "version": "[^"]+",\n  "settings": {\n    "source"',
    "evaluation.json": rb'\A{\n  "version": "[^"]+",\n  "accuracy": [^{]+"n_train"',
    "model.npz": rb"(?s)mean\.npy.{46,90}eigenvalues\.npy.{46,90}components\.npy.{46,90}scores\.npy",
    "report.html": rb'<meta name="generator" content="EigenLens',
}
PEEK = 1 << 20  # bytes at each end of a file


def earlier_outputs(folder: Path) -> list[Path]:
    found = [folder / name for name, mark in _MARKS.items() if re.search(mark, _ends(folder / name))]
    # The user may have an edits.json of their own. A report's is inside the report too.
    edits, report = folder / "edits.json", folder / "report.html"
    with suppress(OSError):
        if report in found and base64.b64encode(edits.read_bytes()) + b'">edits.json' in report.read_bytes():
            found.append(edits)
    return sorted(found)


def _ends(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(PEEK)
                file.seek(max(len(head), path.stat().st_size - PEEK))
                return head + file.read(PEEK)
    return b""
