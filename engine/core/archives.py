"""Write arrays as `.npy` members of a ZIP archive, in blocks so that the user can cancel at any time."""

import zipfile

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks

BLOCK_BYTES = 1 << 20


def make_zip_member(name: str, deflate: bool) -> zipfile.ZipInfo:
    """Make an archive member that has no date, so that the same content always gives the same file."""
    info = zipfile.ZipInfo(name)
    info.compress_type = zipfile.ZIP_DEFLATED if deflate else zipfile.ZIP_STORED
    info.external_attr = 0o644 << 16
    return info


def write_array(
    archive: zipfile.ZipFile, name: str, array: Array, stage: str, progress: Progress, deflate: bool = False
) -> None:
    """Write the array to the archive as NAME.npy, in little-endian byte order."""
    dtype = array.dtype.newbyteorder("<")
    header = {"descr": dtype.str, "fortran_order": False, "shape": array.shape}
    with archive.open(make_zip_member(f"{name}.npy", deflate), "w", force_zip64=True) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for part in iter_blocks(len(array), BLOCK_BYTES // max(1, array[:1].nbytes), stage, progress):
            file.write(array[part].astype(dtype, copy=False).tobytes())
