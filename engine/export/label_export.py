"""Export of the classes as a labels file, which overrides the classes that the source itself gives."""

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
    """Write a labels file with a row for every sample of the source.

    Return True if the file will be found automatically when the source is opened. An existing file is
    replaced only if it is an earlier export of this source. That export may have rows for samples that are
    now missing, and those rows are kept.
    """
    path, dataset, settings = Path(path), analysis.dataset, analysis.settings
    identities = compute_identities(dataset, settings, progress)
    assert identities.read_parameters is not None
    classes, source_classes = analysis.labels.classes.texts(), _source_classes(analysis)
    absent = [
        [edit.file, edit.name, "" if edit.name else "?", "" if edit.checksum is None else str(edit.checksum)]
        for edit in settings.unplaced
        if edit.kind == "class_edits"
    ]
    if path.is_file():
        earlier = read_export(path, dataset, settings, progress) if is_export(path) else None
        is_of_this_source = earlier and ((earlier.samples >= 0).any() or belongs_to(path, dataset))
        if earlier is None or earlier.added_titles or not is_of_this_source:
            default_path = choose_export_path(dataset)
            example = "" if is_same_file(default_path, path) else f", such as {default_path.name}"
            raise InputError(
                f"{escape_undecodable(str(path))} holds what an export would lose, and is never overwritten. "
                f"Choose another name{example}."
            )
        # The user or another window may have changed a class in the file. Keep that class, unless this
        # analysis has its own edit for the sample.
        edited, was_read = dict(settings.class_edits), is_same_file(analysis.source_labels.rule, path)
        follows_file = settings.labels in ("auto", "source") or is_same_file(settings.labels, path)
        for row, index in zip(earlier.rows, earlier.samples.tolist(), strict=True):
            if follows_file and index >= 0 and dataset.files[index] not in edited:
                exported_class, source_class = row[1], row[2]
                if exported_class != source_class:
                    classes[index] = exported_class
                elif was_read:
                    classes[index] = source_classes[index]
        newer = {(row[0], row[3]) for row in absent}
        absent += [row for row in earlier.unmatched_rows if (row[0], row[3].partition(" ")[0]) not in newer]
    present = dataset.files, classes, source_classes, checksum_cells(identities)
    titles = "file", "class", SOURCE_CLASS, checksum_title(identities.read_parameters)
    columns = {
        title: [*present[index], *(row[index] for row in absent)] for index, title in enumerate(titles)
    }
    write_csv(path, Table.from_columns("labels", columns), progress)
    return is_same_file(
        load_labels(dataset, replace(settings, labels="auto", class_column=""), silent).rule, path
    )


def _source_classes(analysis: Analysis) -> list[str]:
    """Return the classes that the source itself gives, ignoring any exported labels file."""
    try:
        return find_labels(analysis.dataset, "auto", analysis.settings.class_column).classes.texts()
    except InputError:  # The chosen class column is in an external labels file, not in the source.
        return find_labels(analysis.dataset, "auto").classes.texts()
