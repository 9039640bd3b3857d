"""Export the classes as a labels file that lies over the source's own."""

from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.export.originals import spare_originals
from engine.export.spreadsheet import Table, write_csv
from engine.identity.exported import checksum_title, labels_of, read_export
from engine.identity.record import identities_of
from engine.paths import same_file
from engine.progress import Progress, silent
from engine.result import Analysis
from engine.sources.names import printable
from engine.sources.sheets import export_place, is_export


def export_labels(analysis: Analysis, path: Path, progress: Progress = silent) -> bool:
    """A row for every sample, analysed or not. Returns whether the source finds the file by itself.

    It replaces only an earlier export of this source, whose rows for missing samples it keeps.
    """
    path, dataset, settings = Path(path), analysis.dataset, analysis.settings
    known = identities_of(dataset, settings, progress)
    assert known.form is not None
    absent = {
        (edit.file, "" if edit.checksum is None else str(edit.checksum)): edit.name
        for edit in settings.unplaced
        if edit.kind == "class_edits"
    }
    if path.is_file():
        earlier = read_export(path, dataset, settings, progress) if is_export(path) else None
        if earlier is None or earlier.added or not (earlier.samples >= 0).any():
            spare_originals(analysis, [path])
            usual = export_place(dataset)
            raise InputError(
                f"{printable(str(path))} holds what an export would lose, and is never overwritten. "
                f"Choose another name{'' if same_file(usual, path) else f', such as {usual.name}'}."
            )
        rows = (row for row, sample in zip(earlier.rows, earlier.samples, strict=True) if sample < 0)
        absent = {(file, checksum): name for file, name, checksum in rows} | absent
    columns = {
        "file": [*dataset.files, *(file for file, _ in absent)],
        "class": [*analysis.labels.classes.texts(), *absent.values()],
        checksum_title(known.form): [*map(str, known.checksums.tolist()), *(number for _, number in absent)],
    }
    write_csv(path, Table.of("labels", columns), progress)
    return same_file(labels_of(dataset, replace(settings, labels="auto"), silent).rule, path)
