"""Tell the user how the source of a saved analysis has changed since the analysis was saved."""

import numpy as np

from engine.core.dataset import Labels
from engine.core.names import normalize_unicode
from engine.core.phrases import format_count, format_list
from engine.core.progress import Progress
from engine.pipeline.result import Analysis
from engine.saved.contents import Contents
from engine.saved.locating import LocatedSource
from engine.saved.masks import files_with_changed_masks
from engine.sources.identity.checksums import may_be_read_differently

READER_CORRECTED = (
    "An earlier release saved this analysis, and it read some files of this format wrongly. The change may "
    "be only that EigenLens now reads them correctly."
)


def describe_source_changes(
    contents: Contents,
    found: LocatedSource | None,
    current_labels: Labels | None,
    analysis: Analysis,
    missing: tuple[str, ...],
    changed: tuple[str, ...],
    progress: Progress,
) -> tuple[str, ...]:
    """Return a note for each kind of change, such as missing, changed, renamed or new samples."""

    def describe_files(files: tuple[str, ...], singular: str, plural: str) -> str:
        verb = singular if len(files) == 1 else plural
        return f"{analysis.format_count(len(files))} {verb}: {format_list(files, 10, str)}."

    if found is None:
        return (f"The {analysis.noun}s of {contents.dataset.name} were not found.",)
    notes = [describe_files(missing, "is missing", "are missing")] if missing else []
    if changed:
        notes.append(describe_files(changed, "has changed since the save", "have changed since the save"))
        if may_be_read_differently(contents.identities, found.dataset):
            notes.append(READER_CORRECTED)
    skipped = (*contents.dataset.skipped, *found.dataset.skipped)
    if remasked := files_with_changed_masks(analysis, skipped, progress):
        notes.append(describe_files(remasked, "has another mask now", "have other masks now"))
        notes.append("The saved outlines are used.")
    present = found.rows >= 0
    saved = contents.dataset
    current = found.dataset
    if moved := sum(
        normalize_unicode(saved.files[row]).removeprefix(f"{saved.name}#")
        != normalize_unicode(current.files[found.rows[row]]).removeprefix(f"{current.name}#")
        for row in np.flatnonzero(present).tolist()
    ):
        notes.append(
            f"The source has {analysis.format_count(moved)} under another name or number than is shown."
        )
    if added := len(current.files) - int((present | found.replaced).sum()):
        notes.append(
            f"The source has {format_count(added, f'new {analysis.noun}')}, which this analysis leaves out."
        )
    if current_labels is None:
        notes.append("The labels file cannot be read now. The saved classes are used.")
    else:
        edits = dict(contents.settings.class_edits)
        unedited = np.flatnonzero(present & [file not in edits for file in saved.files])
        unedited = np.intersect1d(unedited, contents.rows)
        if (
            current_labels.classes.take(found.rows[unedited]).texts()
            != contents.labels.classes.take(unedited).texts()
        ):
            notes.append("The source gives other classes now. The saved ones are used.")
    return tuple(notes)
