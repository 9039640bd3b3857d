"""Export the classes as a labels file that lies over the source's own."""

from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.export.spreadsheet import Table, write_csv
from engine.identity.exported import SOURCE_CLASS, checksum_cells, checksum_title, labels_of, read_export
from engine.identity.record import identities_of
from engine.paths import same_file
from engine.progress import Progress, silent
from engine.result import Analysis
from engine.sources import find_labels
from engine.sources.names import printable
from engine.sources.sheets import export_place, is_export


def export_labels(analysis: Analysis, path: Path, progress: Progress = silent) -> bool:
    """A row for every sample, analysed or not. Returns whether the source finds the file by itself.

    It replaces only an earlier export of this source, whose rows for missing samples it keeps.
    """
    path, dataset, settings = Path(path), analysis.dataset, analysis.settings
    known = identities_of(dataset, settings, progress)
    assert known.form is not None
    absent = [
        [edit.file, edit.name, "" if edit.name else "?", "" if edit.checksum is None else str(edit.checksum)]
        for edit in settings.unplaced
        if edit.kind == "class_edits"
    ]
    if path.is_file():
        earlier = read_export(path, dataset, settings, progress) if is_export(path) else None
        ours = earlier and ((earlier.samples >= 0).any() or path.name == f"{dataset.name}.labels.csv")
        if earlier is None or earlier.added or not ours:
            usual = export_place(dataset)
            raise InputError(
                f"{printable(str(path))} holds what an export would lose, and is never overwritten. "
                f"Choose another name{'' if same_file(usual, path) else f', such as {usual.name}'}."
            )
        newer = {(row[0], row[3]) for row in absent}
        absent += [row for row in earlier.unplaced if (row[0], row[3].partition(" ")[0]) not in newer]
    own = find_labels(dataset, "auto").classes.texts()
    present = dataset.files, analysis.labels.classes.texts(), own, checksum_cells(known)
    titles = "file", "class", SOURCE_CLASS, checksum_title(known.form)
    columns = {title: [*present[at], *(row[at] for row in absent)] for at, title in enumerate(titles)}
    write_csv(path, Table.of("labels", columns), progress)
    return same_file(labels_of(dataset, replace(settings, labels="auto"), silent).rule, path)
