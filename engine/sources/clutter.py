"""What systems, tools and EigenLens itself leave in a folder: no sample, no class and nothing to report."""

from pathlib import Path

SYSTEM_NAMES = frozenset(
    {
        *("__macosx", "icon\r", "network trash folder", "temporary items"),
        *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
        *("@eadir", "#recycle", "#snapshot", "@recycle", "lost+found", "__pycache__"),
    }
)
_DOCUMENTS = frozenset(
    """txt md rst csv tsv json jsonl xml yaml yml toml ini cfg log html htm pdf rtf doc docx odt xls xlsx ods
    ppt pptx odp py pyc ipynb r m sh bat db lnk url xmp aae bib tex md5 sha256 eigenlens npz""".split()  # noqa: SIM905
)
_DOCUMENT_NAMES = ("readme", "license", "licence", "copying", "notice", "authors", "changelog", "_success")
_PICTURES = frozenset(
    "png apng jpg jpeg jpe jfif mpo bmp dib gif tif tiff webp pbm pgm ppm pnm pfm heic heif avif".split()  # noqa: SIM905
)
_DRAWINGS = frozenset({"svg", "eps", "ps", "xpm", "xbm"})
_FIGURES = frozenset(
    f"{figure}.{form}"
    for figure in """images eigenimages ccr scatter dendrogram reconstruction histogram scree axes distances
    accuracy confusion compare""".split()  # noqa: SIM905
    for form in ("png", "svg", "pdf")
)
_EXPORT_MARKS = {
    "summary.json": b'"n_samples"',
    "evaluation.json": b'"n_train"',
    "scores.csv": b",pc1",
    "report.html": b"EigenLens",
}


# Files that people try to open, by their first bytes.
NOT_SOURCES = {
    b"PK\3\4": "is a ZIP archive, a workbook or an .npz. Unpack it, or save the data as CSV or .npy",
    b"\xd0\xcf\x11\xe0": "is an Office document. Save the table as CSV",
    b"\x1f\x8b": "is compressed, and not an IDX file. Unpack it first",
    b"%PDF": "is a PDF document. Export its pictures as PNG",
    **{
        bytes([0x80, protocol]): "is a pickle, which could run code. Save the array with numpy.save"
        for protocol in (2, 3, 4, 5)
    },
}


def _extension(name: str) -> str:
    _, dot, extension = name.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""


def named_as_picture(name: str) -> bool:
    return _extension(name) in _PICTURES


def is_document(name: str, head: bytes) -> bool:
    """Whether a file that is no image, and starts with `head`, was never meant to be one."""
    extension = _extension(name)
    if extension in _PICTURES:
        return False
    if extension in _DRAWINGS:
        return b"EigenLens" in head
    if extension in _DOCUMENTS or name.rpartition("/")[2].lower().startswith(_DOCUMENT_NAMES):
        return True
    return bool(head) and b"\0" not in head


def exported_figures(folder: str, names: list[str]) -> frozenset[str]:
    """The figures of a folder that holds an earlier export and no other picture.

    Among a user's images a name proves nothing, and a figure is known by the mark inside it.
    """
    figures = _FIGURES.intersection(names)
    alone = figures and all(name in figures or not named_as_picture(name) for name in names)
    for name, mark in _EXPORT_MARKS.items() if alone else ():
        try:
            with Path(folder, name).open("rb") as file:
                if mark in file.read(1 << 22):
                    return figures
        except OSError:
            continue
    return frozenset()
