"""Tell the DICOM series of a set apart. Their UIDs could identify a patient, and are not kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.core.dataset import Column
from engine.sources.formats.page import StackPosition

COLUMN_NAME = "series"
COLUMN_ORIGIN = "the DICOM headers"


def series_column(files: Sequence[str], places: Mapping[str, StackPosition]) -> Column | None:
    """Name each sample's series by its number or, if the numbers do not differ, count the series from 1.

    A set of one series needs no column. Nor does one with a series for each sample, as radiographs have.
    """
    distinct = dict.fromkeys(place.series for place in places.values() if place.series and any(place.series))
    if not 1 < len(distinct) < len(files):
        return None
    numbers: Sequence[int | None] = [series.number for series in distinct]
    if None in numbers or len(set(numbers)) < len(numbers):
        numbers = range(1, len(distinct) + 1)
    names = dict(zip(distinct, map(str, numbers), strict=True))
    of_samples = (places[file].series if file in places else None for file in files)
    return replace(
        Column.from_texts(names.get(one, "") if one else "" for one in of_samples), origin=COLUMN_ORIGIN
    )


def series_notes(files: Sequence[str], column: Column | None) -> tuple[str, ...]:
    """Warn if a folder mixes several series, which the names of its files do not show."""
    if column is None:
        return ()
    codes = column.codes.tolist()
    pairs = {(file.rpartition("/")[0], code) for file, code in zip(files, codes, strict=True) if code >= 0}
    if len(pairs) == len({folder for folder, _ in pairs}):
        return ()
    return (
        f"The images belong to {len(column.names):,} DICOM series, which are analysed together. "
        f'The column "{COLUMN_NAME}" tells them apart. To analyse one, use --where {COLUMN_NAME}={column.names[0]}.',
    )
