"""Label each sample with its DICOM series.

The series UIDs could identify a patient, so they are not kept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.core.dataset import Column
from engine.sources.formats.page import StackPosition

COLUMN_NAME = "series"
COLUMN_ORIGIN = "the DICOM headers"


def series_column(files: Sequence[str], positions: Mapping[str, StackPosition]) -> Column | None:
    """Return a column with each sample's series number, or None if the column would not be useful.

    If the numbers are missing or not distinct, the series are numbered from 1. No column is made if there is
    only one series, or if every sample has its own series (which is usual for X-ray images).
    """
    distinct = dict.fromkeys(
        position.series for position in positions.values() if position.series and any(position.series)
    )
    if not 1 < len(distinct) < len(files):
        return None
    numbers: Sequence[int | None] = [series.number for series in distinct]
    if None in numbers or len(set(numbers)) < len(numbers):
        numbers = range(1, len(distinct) + 1)
    names = dict(zip(distinct, map(str, numbers), strict=True))
    sample_series = (positions[file].series if file in positions else None for file in files)
    return replace(
        Column.from_texts(names.get(key, "") if key else "" for key in sample_series), origin=COLUMN_ORIGIN
    )


def series_notes(files: Sequence[str], column: Column | None) -> tuple[str, ...]:
    """Return a warning if one folder mixes several series, because file names do not show that."""
    if column is None:
        return ()
    codes = column.codes.tolist()
    pairs = {(file.rpartition("/")[0], code) for file, code in zip(files, codes, strict=True) if code >= 0}
    if len(pairs) == len({folder for folder, _ in pairs}):
        return ()
    return (
        f"The images belong to {len(column.names):,} DICOM series, which are analysed together. "
        f'The column "{COLUMN_NAME}" tells them apart. '
        f"To analyse one, use --where {COLUMN_NAME}={column.names[0]}.",
    )
