"""Tell images apart from the files that the operating system, tools and EigenLens leave in a folder.

Those other files are not samples, give no classes, and are not reported as skipped.
"""

import re
from collections.abc import Sequence

SYSTEM_NAMES = frozenset(
    {
        *("__macosx", "icon\r", "network trash folder", "temporary items"),
        *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
        *("@eadir", "#recycle", "#snapshot", "@recycle", "lost+found", "__pycache__"),
    }
)
_DOCUMENT_EXTENSIONS = frozenset(
    """txt md rst csv tsv json jsonl xml yaml yml toml ini cfg log html htm pdf rtf doc docx odt xls xlsx ods
    ppt pptx odp py pyc ipynb r m sh bat db lnk url xmp aae bib tex md5 sha256 eigenlens npz""".split()  # noqa: SIM905
)
_DOCUMENT_NAMES = ("readme", "license", "licence", "copying", "notice", "authors", "changelog", "_success")
_IMAGE_EXTENSIONS = frozenset(
    """png apng jpg jpeg jpe jfif mpo bmp dib gif tif tiff webp pbm pgm ppm pnm pfm heic heif avif
    jp2 j2k j2c jpf jpx dcm fits fit fts fits.gz nii nii.gz""".split()  # noqa: SIM905
)
_VIDEO_EXTENSIONS = ("mp4", "m4v", "mov", "avi", "mkv", "webm", "3gp")
METADATA_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm")
# Files with these names are never metadata tables. They are Excel's lock files, READMEs, licences, and the
# example submission of a competition.
_NOT_METADATA = re.compile(r"~\$|readme|licen[cs]e|.*submission", re.IGNORECASE)
# EigenLens writes tables that list samples, and this pattern matches their header. Those tables must not be
# mistaken for the user's metadata tables.
OUTPUT_HEADER = re.compile(
    rb"\xef\xbb\xbf(?:group,file(?:,kind,spans)?|file,(?:class,(?:cluster(?:,pc\d+)+|suggested,score|distance|predicted,nearest,"
    rb"distance|(?:.*,)?analysed,reason)|predicted,nearest,distance,residual,t2,unusual.*|score,residual,t2(?:,beyond)?))\r\n"
)
_DRAWING_EXTENSIONS = frozenset({"svg", "eps", "ps", "xpm", "xbm"})

# The first bytes of unsupported files that people often try to open, and the error message for each.
UNSUPPORTED_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "is an old Office document. Save the table as .xlsx or CSV",
    b"\x1f\x8b": "is compressed, and neither IDX, NIfTI nor FITS. Unpack it first",
    b"%PDF": "is a PDF document. Export its pictures as PNG",
    **{
        bytes([0x80, protocol]): "is a pickle, which could run code. Save the array with numpy.save"
        for protocol in (2, 3, 4, 5)
    },
}


def _extension(name: str) -> str:
    rest, dot, extension = name.rpartition("/")[2].rpartition(".")
    if extension == "gz" and rest.lower().endswith((".nii", ".fits")):
        return f"{rest.rpartition('.')[2].lower()}.gz"
    return extension.lower() if dot else ""


def has_image_extension(name: str) -> bool:
    return _extension(name) in _IMAGE_EXTENSIONS


def strip_image_extension(name: str) -> str:
    """Remove the extension of an image, video or .npy file. A name such as `subject04.sad` stays whole."""
    extension = _extension(name)
    return (
        name[: -len(extension) - 1]
        if extension in _IMAGE_EXTENSIONS or extension in (*_VIDEO_EXTENSIONS, "npy")
        else name
    )


def has_video_extension(name: str) -> bool:
    return name.lower().endswith(_VIDEO_EXTENSIONS) and _extension(name) in _VIDEO_EXTENSIONS


def find_metadata_candidates(files: Sequence[str]) -> tuple[str, ...]:
    """Return the files that may be metadata tables, with those nearest to the root folder first.

    A text file with the same stem as an image describes only that image, so it is left out.
    """
    tables = [file for file in files if file.lower().endswith(METADATA_SUFFIXES)]
    stems = {strip_image_extension(file.rpartition("/")[2]) for file in files} if tables else set()
    leaves = ((file, file.rpartition("/")[2]) for file in tables)
    kept = [
        file
        for file, leaf in leaves
        if leaf.rpartition(".")[0] not in stems and not _NOT_METADATA.match(leaf)
    ]
    return tuple(sorted(kept, key=lambda file: file.count("/")))


def is_document(name: str, head: bytes) -> bool:
    """Return whether an unreadable file is some other kind of file, and not a damaged image.

    `head` holds the first bytes of the file.
    """
    extension = _extension(name)
    if extension in _IMAGE_EXTENSIONS:
        return False
    if extension in _DRAWING_EXTENSIONS:
        return b"EigenLens" in head
    if extension in _DOCUMENT_EXTENSIONS or name.rpartition("/")[2].lower().startswith(_DOCUMENT_NAMES):
        return True
    return bool(head) and b"\0" not in head
