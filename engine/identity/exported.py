"""Labels that the window exported. They lie over the source's own, and follow their samples by content."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.dataset import Array, Dataset, Grouping, Labels
from engine.errors import InputError
from engine.identity.pairing import paired
from engine.identity.record import Form, Identities, comparable
from engine.paths import user_path
from engine.progress import Progress
from engine.settings import FITS, LABEL_RULES, Settings
from engine.sources import find_labels
from engine.sources.names import composed, counted, printable, quoted
from engine.sources.sheets import EXPORT_MARK, exports_of, is_export

_FORM = re.compile(
    rf"{EXPORT_MARK} \(([1-9]\d{{0,6}}(?:x[1-9]\d{{0,4}}(?:x3)?)?) "
    rf"(u?int(?:8|16|32|64)|float(?:16|32|64)) ({'|'.join(FITS)}) (.+)\)"
)


@dataclass(frozen=True, eq=False)
class Export:
    """An exported file, as it fits a data set now."""

    rows: list[list[str]]  # file, class, checksum and whatever the user has added
    added: list[str]  # the titles of the user's further columns
    samples: Array  # each row's in the data set, or -1


def checksum_title(form: Form) -> str:
    """A checksum holds for one way of reading, which the title of its column therefore gives."""
    return f"{EXPORT_MARK} ({'x'.join(map(str, form.shape))} {form.dtype} {form.fit} {form.background})"


def labels_of(dataset: Dataset, settings: Settings, progress: Progress) -> Labels:
    """The classes by `settings.labels`, before any edit."""
    rule = settings.labels
    named = rule not in LABEL_RULES and is_export(user_path(rule))
    labels = find_labels(dataset, "auto" if named else rule)
    paths = [user_path(rule)] if named else exports_of(dataset) if rule in ("auto", "source") else []
    for path in reversed(paths):
        try:
            export = read_export(path, dataset, settings, progress)
        except InputError as error:
            if named:
                raise
            labels = replace(labels, notes=(*labels.notes, f"A labels file was not used. {error}"))
            continue
        if (export.samples >= 0).any():
            labels = _laid_over(labels, export, path, dataset)
            continue
        ours = (
            named
            or dataset.name in path.name
            or not {row[0] for row in export.rows}.isdisjoint(dataset.files)
        )
        problem = f"No row of {printable(path.name)} fits a sample of this set as it is now. {_BY_NAME}"
        if named:
            raise InputError(problem)
        labels = replace(labels, notes=(*labels.notes, *[problem] * ours))
    return labels


_BY_NAME = "To apply its rows by name alone, empty the cells of its checksum column."


def read_export(path: Path, dataset: Dataset, settings: Settings, progress: Progress) -> Export:
    from engine.sources.delimited import open_sheet, unescaped

    try:
        with open_sheet(path) as sheet:
            header, *lines = ([unescaped(cell) for cell in row.cells] for row in sheet.rows)
    except OSError as error:
        raise InputError(f"{printable(path.name)} cannot be read ({error.strerror}).") from error
    titles = [title.strip() for title in header]
    form = next(filter(None, map(_FORM.fullmatch, titles)), None)
    if form is None or not {"file", "class"} <= set(titles):
        raise InputError(f"The titles of {sheet.name} have been changed. Put them back, or export it again.")
    order = [titles.index(title) for title in ("file", "class", form[0])]
    order += [at for at, title in enumerate(titles) if at not in order and title]
    rows = [[line[at] if at < len(line) else "" for at in order] for line in lines]

    shape = tuple(map(int, form[1].split("x")))
    as_read = Form(shape, form[2], (), form[3], form[4]) if len(shape) > 1 and not dataset.is_table else None
    now = comparable(as_read, dataset, settings, progress)
    by_name = dict(zip(now.files, now.checksums.tolist(), strict=True))
    sums = [int(row[2]) if re.fullmatch("[0-9]{1,10}", row[2]) else by_name.get(row[0], -1) for row in rows]
    name = rows[0][0].rpartition("#")[0] if rows and dataset.files[0].startswith(f"{dataset.name}#") else ""
    known = Identities(name or dataset.name, tuple(row[0] for row in rows), np.array(sums, np.int64))
    places = {file: sample for sample, file in enumerate(dataset.files)}
    samples = np.array([*(places.get(file, -1) for file in now.files), -1])[paired(known, now, progress)]
    return Export(rows, [titles[at] for at in order[3:]], samples)


def _laid_over(labels: Labels, export: Export, path: Path, dataset: Dataset) -> Labels:
    from engine.sources.extras import extra_groupings

    name, before = printable(path.name), labels.classes.texts()
    classes, columns = list(before), {title: [""] * len(before) for title in export.added}
    for row, sample in zip(export.rows, export.samples.tolist(), strict=True):
        for cells, cell in zip((classes, *columns.values()), (row[1], *row[3:]), strict=False):
            if sample >= 0:
                cells[sample] = composed(cell.strip())
    extras, unfit = extra_groupings(columns)
    notes = [*(labels.notes if (export.samples >= 0).sum() < len(before) else ()), *unfit]
    if labels.classes.names and (changed := sum(map(str.__ne__, before, classes))):
        below = labels.description.removeprefix("Classes ")
        notes.append(f"{name} gives {counted(changed, 'sample')} another class than those {below}.")
    if len(strays := np.flatnonzero(export.samples < 0)):
        first = export.rows[strays[0]][0]
        notes.append(f"No sample for {counted(len(strays), 'row')} of {name}, such as {quoted(first)}.")
        notes += [_BY_NAME] * (dataset.is_table and len(strays) > len(export.rows) / 2)
    grouping = Grouping.of(classes)
    return Labels(str(path), f"Classes from {name}", grouping, {**labels.extras, **extras}, tuple(notes))
