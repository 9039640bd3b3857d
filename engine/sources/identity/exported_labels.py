"""Labels that the window exported. They lie over the source's own, and follow their samples by content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Column, Dataset, Identities, Labels, ReadParameters
from engine.core.names import escape_undecodable, normalize_unicode, without_index
from engine.core.paths import expand_user_path
from engine.core.phrases import format_count, format_list, quote_text
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import FIT_MODES, LABEL_RULES, Settings
from engine.sources.identity.checksums import (
    SIGNATURE_SIDE_CELLS,
    compute_comparable_identities,
    find_unchanged,
    get_read_parameters,
)
from engine.sources.identity.pairing import pair_samples
from engine.sources.metadata.discovery import EXPORT_MARK, belongs_to, find_exports, is_export, is_one_file
from engine.sources.metadata.rules import find_labels

SOURCE_CLASS = "source class"
_IMAGE_PARAMETERS = re.compile(
    rf"([1-9]\d{{0,4}})x([1-9]\d{{0,4}}) (grey|colour|[1-9]\d{{0,3}}-channel) "
    rf"(u?int(?:8|16|32|64)|float(?:16|32|64)) ({'|'.join(FIT_MODES)}) (.+)"
)
_CHECKSUM_CELL = re.compile(rf"([0-9]{{1,10}})(?: ([0-9a-f]{{{2 * SIGNATURE_SIDE_CELLS**2}}}))?")


@dataclass(frozen=True, eq=False)
class ExportedLabels:
    """An exported file, as it fits a data set now."""

    rows: list[list[str]]  # file, class, source class, checksum, and whatever the user has added
    added_titles: list[str]  # the titles of the user's further columns
    samples: Array  # each row's in the data set, or -1
    retouched: list[str]  # the edited samples that were known by their looks, not their checksums

    @property
    def unmatched_rows(self) -> list[list[str]]:
        """The edited rows that have no sample."""
        return [row for row, at in zip(self.rows, self.samples, strict=True) if at < 0 and row[1] != row[2]]


def checksum_title(form: ReadParameters) -> str:
    """A checksum holds for one way of reading, which the title of its column therefore gives."""
    if len(form.shape) > 1:
        colors = {(): "grey", (3,): "colour"}.get(form.shape[2:], f"{form.shape[-1]}-channel")
        kind = f"{form.shape[1]}x{form.shape[0]} {colors} {form.dtype}"
        return f"{EXPORT_MARK} ({kind} {form.fit} {form.background})"
    names = "+".join(form.columns)
    plain = names.count("+") == len(form.columns) - 1 and re.fullmatch(r"[^()\r\n]{1,500}", names)
    return f"{EXPORT_MARK} ({f'of {names}' if plain else 'all columns'})"


def checksum_cells(known: Identities) -> list[str]:
    """An image's has its sketch too, by which it is known after it has been saved again."""
    sums, sketches = known.checksums.tolist(), known.signatures
    if sketches is None or (known.read_parameters and len(known.read_parameters.shape) == 1):
        return list(map(str, sums))
    return [f"{number} {sketch.tobytes().hex()}" for number, sketch in zip(sums, sketches, strict=True)]


def retouched_notes(files: Sequence[str]) -> list[str]:
    return [f"Changed, but alike enough to keep their edits: {format_list(files, 10, str)}."] if files else []


def load_labels(dataset: Dataset, settings: Settings, progress: Progress) -> Labels:
    """The classes by `settings.labels`, before any edit."""
    rule = settings.labels
    named = rule not in LABEL_RULES and is_export(expand_user_path(rule))
    labels = find_labels(dataset, "auto" if named else rule, settings.class_column)
    paths = [expand_user_path(rule)] if named else find_exports(dataset) if rule in ("auto", "source") else []
    for path in reversed(paths):
        try:
            export = read_export(path, dataset, settings, progress)
        except InputError as error:
            if named:
                raise
            labels = replace(labels, notes=(*labels.notes, f"A labels file was not used. {error}"))
            continue
        ours = belongs_to(path, dataset) or not {row[0] for row in export.rows}.isdisjoint(dataset.files)
        if ours or (export.samples >= 0).any():
            labels = _apply_export(labels, export, path, named, bool(settings.class_column))
        elif named:
            raise InputError(
                f"No row of {escape_undecodable(path.name)} is of this set. Choose another labels file."
            )
    return labels


def read_export(path: Path, dataset: Dataset, settings: Settings, progress: Progress) -> ExportedLabels:
    from engine.sources.tables.delimited import open_delimited, unescape_cell

    try:
        with open_delimited(path) as sheet:
            header, *lines = ([unescape_cell(cell) for cell in row.cells] for row in sheet.rows)
    except OSError as error:
        raise InputError(f"{escape_undecodable(path.name)} cannot be read ({error.strerror}).") from error
    titles = [title.strip() for title in header]
    own = ("file", "class", SOURCE_CLASS, next((t for t in titles if t.startswith(EXPORT_MARK)), EXPORT_MARK))
    if not set(own) <= set(titles):
        raise InputError(f"The titles of {sheet.name} have been changed. Put them back, or export it again.")
    order = [titles.index(title) for title in own]
    order += [at for at, title in enumerate(titles) if at not in order and title]
    rows = [[line[at] if at < len(line) else "" for at in order] for line in lines]

    form = _parse_read_parameters(
        own[-1].removeprefix(f"{EXPORT_MARK} (").removesuffix(")"), dataset, settings
    )
    now = compute_comparable_identities(form, dataset, settings, progress)
    by_name = dict(zip(now.files, now.checksums.tolist(), strict=True))
    marks = [_CHECKSUM_CELL.fullmatch(row[3]) for row in rows]
    sums = [int(mark[1]) if mark else by_name.get(row[0], -1) for row, mark in zip(rows, marks, strict=True)]
    sketches = bytes.fromhex("".join((mark and mark[2]) or "00" * SIGNATURE_SIDE_CELLS**2 for mark in marks))
    known = Identities(
        without_index(rows[0][0]) if rows and is_one_file(dataset) else dataset.name,
        tuple(row[0] for row in rows),
        np.array(sums, np.int64),
        signatures=None
        if dataset.is_table
        else np.frombuffer(sketches, np.int8).reshape(-1, SIGNATURE_SIDE_CELLS**2),
    )
    places = {file: sample for sample, file in enumerate(dataset.files)}
    partners = pair_samples(known, now, progress)
    samples = np.array([*(places.get(file, -1) for file in now.files), -1])[partners]
    changed = np.flatnonzero((partners >= 0) & ~find_unchanged(known, now, partners))
    retouched = [now.files[partners[at]] for at in changed if rows[at][1] != rows[at][2]]
    return ExportedLabels(rows, [titles[at] for at in order[len(own) :]], samples, retouched)


def _parse_read_parameters(text: str, dataset: Dataset, settings: Settings) -> ReadParameters | None:
    if dataset.is_table:
        columns = tuple(text.removeprefix("of ").split("+"))
        own = replace(get_read_parameters(dataset, settings), shape=(len(columns),), columns=columns)
        return own if text.startswith("of ") else None
    if not (match := _IMAGE_PARAMETERS.fullmatch(text)):
        return None
    channels = {"grey": (), "colour": (3,)}.get(match[3])
    channels = (int(match[3].partition("-")[0]),) if channels is None else channels
    return ReadParameters((int(match[2]), int(match[1]), *channels), match[4], (), match[5], match[6])


def _apply_export(labels: Labels, export: ExportedLabels, path: Path, whole: bool, chosen: bool) -> Labels:
    """Unless the `whole` file is asked for, a row that was never edited leaves the source's class alone.

    If a column was `chosen` for the class, only the edits that were made to its values apply.
    """
    from engine.sources.tables.typed_columns import parse_columns

    name, classes = escape_undecodable(path.name), labels.classes.texts()
    columns = {title: [""] * len(classes) for title in export.added_titles}
    for row, sample in zip(export.rows, export.samples.tolist(), strict=True):
        if sample >= 0:
            if row[2] == classes[sample] if chosen else whole or row[1] != row[2] or not classes[sample]:
                classes[sample] = normalize_unicode(row[1].strip())
            for cells, cell in zip(columns.values(), row[4:], strict=True):
                cells[sample] = normalize_unicode(cell.strip())
    extras = parse_columns(columns, name)
    notes = [*labels.notes, *retouched_notes(export.retouched)]
    if lost := export.unmatched_rows:
        some = format_list(lost, 10, lambda row: f"{row[0]} ({quote_text(row[1])})")
        notes.append(
            f"The samples of {format_count(len(lost), 'edited row')} of {name} are gone or changed: {some}. "
            "If a name still holds, empty that row's checksum."
        )
    below = f"{labels.description} and" if labels.classes.names and not whole else "Classes from"
    # The source's own classes come first, and so keep their colours.
    names = tuple(dict.fromkeys([*labels.classes.names, *Column.from_texts(classes).names]))
    codes = {"": -1} | {name: code for code, name in enumerate(names)}
    grouping = Column(names, np.array([codes[name] for name in classes], np.int32))
    return Labels(
        str(path),
        f"{below} {name}",
        grouping,
        {**labels.columns, **extras},
        tuple(notes),
        labels.class_column,
    )
