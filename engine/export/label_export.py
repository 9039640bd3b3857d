"""Export the classes as a labels file that lies over the source's own."""

from dataclasses import replace
from pathlib import Path

from engine.core.names import escape_undecodable
from engine.core.outputs import Table
from engine.core.paths import is_same_file
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.export.spreadsheet import write_csv
from engine.pipeline.result import Analysis
from engine.sources.identity.checksums import compute_identities
from engine.sources.identity.exported_labels import (
    SOURCE_CLASS,
    checksum_cells,
    checksum_title,
    load_labels,
    read_export,
)
from engine.sources.metadata.discovery import belongs_to, choose_export_path, is_export
from engine.sources.metadata.rules import find_labels


def export_labels(analysis: Analysis, path: Path, progress: Progress = silent) -> bool:
    """A row for every sample, analysed or not. Returns whether the source finds the file by itself.

    It replaces only an earlier export of this source, whose rows for missing samples it keeps.
    """
    path, dataset, settings = Path(path), analysis.dataset, analysis.settings
    known = compute_identities(dataset, settings, progress)
    assert known.read_parameters is not None
    classes, own = analysis.labels.classes.texts(), _source_classes(analysis)
    absent = [
        [edit.file, edit.name, "" if edit.name else "?", "" if edit.checksum is None else str(edit.checksum)]
        for edit in settings.unplaced
        if edit.kind == "class_edits"
    ]
    if path.is_file():
        earlier = read_export(path, dataset, settings, progress) if is_export(path) else None
        ours = earlier and ((earlier.samples >= 0).any() or belongs_to(path, dataset))
        if earlier is None or earlier.added_titles or not ours:
            usual = choose_export_path(dataset)
            raise InputError(
                f"{escape_undecodable(str(path))} holds what an export would lose, and is never overwritten. "
                f"Choose another name{'' if is_same_file(usual, path) else f', such as {usual.name}'}."
            )
        # What another window or the user has written there since stands, unless this window has edited it.
        edited, was_read = dict(settings.class_edits), is_same_file(analysis.source_labels.rule, path)
        follows_file = settings.labels in ("auto", "source") or is_same_file(settings.labels, path)
        for row, at in zip(earlier.rows, earlier.samples.tolist(), strict=True):
            if follows_file and at >= 0 and dataset.files[at] not in edited:
                classes[at] = row[1] if row[1] != row[2] else own[at] if was_read else classes[at]
        newer = {(row[0], row[3]) for row in absent}
        absent += [row for row in earlier.unmatched_rows if (row[0], row[3].partition(" ")[0]) not in newer]
    present = dataset.files, classes, own, checksum_cells(known)
    titles = "file", "class", SOURCE_CLASS, checksum_title(known.read_parameters)
    columns = {title: [*present[at], *(row[at] for row in absent)] for at, title in enumerate(titles)}
    write_csv(path, Table.from_columns("labels", columns), progress)
    return is_same_file(
        load_labels(dataset, replace(settings, labels="auto", class_column=""), silent).rule, path
    )


def _source_classes(analysis: Analysis) -> list[str]:
    """What the export will lie over."""
    try:
        return find_labels(analysis.dataset, "auto", analysis.settings.class_column).classes.texts()
    except InputError:  # the column is one of a labels file that lies elsewhere
        return find_labels(analysis.dataset, "auto").classes.texts()
