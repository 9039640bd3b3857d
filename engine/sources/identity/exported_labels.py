"""Read labels files that the user exported from EigenLens.

Their classes override those of the source. Their rows are matched to the samples by content, not by
name."""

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
    """An exported labels file, matched to the current data set."""

    # Each row holds the file, class, source class and checksum, then any cells that the user added.
    rows: list[list[str]]
    added_titles: list[str]  # The titles of the columns that the user added.
    samples: Array  # For each row, the index of its sample in the data set, or -1.
    # The edited samples whose checksum has changed. They were recognised by their signature instead.
    retouched: list[str]

    @property
    def unmatched_rows(self) -> list[list[str]]:
        """The rows where the user changed the class, but whose sample was not found."""
        return [row for row, at in zip(self.rows, self.samples, strict=True) if at < 0 and row[1] != row[2]]


def checksum_title(parameters: ReadParameters) -> str:
    """Return the title of the checksum column.

    The title lists the settings that were used to read the source, because the checksums depend on them.
    """
    if len(parameters.shape) > 1:
        colors = {(): "grey", (3,): "colour"}.get(parameters.shape[2:], f"{parameters.shape[-1]}-channel")
        kind = f"{parameters.shape[1]}x{parameters.shape[0]} {colors} {parameters.dtype}"
        return f"{EXPORT_MARK} ({kind} {parameters.fit} {parameters.background})"
    names = "+".join(parameters.columns)
    fits_in_title = names.count("+") == len(parameters.columns) - 1 and re.fullmatch(
        r"[^()\r\n]{1,500}", names
    )
    return f"{EXPORT_MARK} ({f'of {names}' if fits_in_title else 'all columns'})"


def checksum_cells(known: Identities) -> list[str]:
    """Return the cells of the checksum column.

    An image's cell also holds its signature, so that the image is still recognised after it is saved again.
    """
    checksums, signatures = known.checksums.tolist(), known.signatures
    if signatures is None or (known.read_parameters and len(known.read_parameters.shape) == 1):
        return list(map(str, checksums))
    return [
        f"{number} {signature.tobytes().hex()}"
        for number, signature in zip(checksums, signatures, strict=True)
    ]


def retouched_notes(files: Sequence[str]) -> list[str]:
    return [f"Changed, but alike enough to keep their edits: {format_list(files, 10, str)}."] if files else []


def load_labels(dataset: Dataset, settings: Settings, progress: Progress) -> Labels:
    """Return the labels that `settings.labels` selects.

    An exported labels file can override them. The class edits in the settings are not applied.
    """
    rule = settings.labels
    is_chosen = rule not in LABEL_RULES and is_export(expand_user_path(rule))
    labels = find_labels(dataset, "auto" if is_chosen else rule, settings.class_column)
    if is_chosen:
        paths = [expand_user_path(rule)]
    else:
        paths = find_exports(dataset) if rule in ("auto", "source") else []
    for path in reversed(paths):
        try:
            export = read_export(path, dataset, settings, progress)
        except InputError as error:
            if is_chosen:
                raise
            labels = replace(labels, notes=(*labels.notes, f"A labels file was not used. {error}"))
            continue
        belongs = belongs_to(path, dataset) or not {row[0] for row in export.rows}.isdisjoint(dataset.files)
        if belongs or (export.samples >= 0).any():
            labels = _apply_export(labels, export, path, is_chosen, bool(settings.class_column))
        elif is_chosen:
            raise InputError(
                f"No row of {escape_undecodable(path.name)} is of this set. Choose another labels file."
            )
    return labels


def read_export(path: Path, dataset: Dataset, settings: Settings, progress: Progress) -> ExportedLabels:
    """Read an exported labels file, and match its rows to the samples of the data set."""
    from engine.sources.tables.delimited import open_delimited, unescape_cell

    try:
        with open_delimited(path) as table:
            header, *lines = ([unescape_cell(cell) for cell in row.cells] for row in table.rows)
    except OSError as error:
        raise InputError(f"{escape_undecodable(path.name)} cannot be read ({error.strerror}).") from error
    titles = [title.strip() for title in header]
    own_titles = (
        "file",
        "class",
        SOURCE_CLASS,
        next((t for t in titles if t.startswith(EXPORT_MARK)), EXPORT_MARK),
    )
    if not set(own_titles) <= set(titles):
        raise InputError(f"The titles of {table.name} have been changed. Put them back, or export it again.")
    order = [titles.index(title) for title in own_titles]
    order += [index for index, title in enumerate(titles) if index not in order and title]
    rows = [[line[index] if index < len(line) else "" for index in order] for line in lines]

    parameters = _parse_read_parameters(
        own_titles[-1].removeprefix(f"{EXPORT_MARK} (").removesuffix(")"), dataset, settings
    )
    now = compute_comparable_identities(parameters, dataset, settings, progress)
    by_name = dict(zip(now.files, now.checksums.tolist(), strict=True))
    matches = [_CHECKSUM_CELL.fullmatch(row[3]) for row in rows]
    checksums = [
        int(match[1]) if match else by_name.get(row[0], -1) for row, match in zip(rows, matches, strict=True)
    ]
    signatures = bytes.fromhex(
        "".join((match and match[2]) or "00" * SIGNATURE_SIDE_CELLS**2 for match in matches)
    )
    known = Identities(
        without_index(rows[0][0]) if rows and is_one_file(dataset) else dataset.name,
        tuple(row[0] for row in rows),
        np.array(checksums, np.int64),
        signatures=None
        if dataset.is_table
        else np.frombuffer(signatures, np.int8).reshape(-1, SIGNATURE_SIDE_CELLS**2),
    )
    indices = {file: sample for sample, file in enumerate(dataset.files)}
    partners = pair_samples(known, now, progress)
    samples = np.array([*(indices.get(file, -1) for file in now.files), -1])[partners]
    changed = np.flatnonzero((partners >= 0) & ~find_unchanged(known, now, partners))
    retouched = [now.files[partners[index]] for index in changed if rows[index][1] != rows[index][2]]
    return ExportedLabels(rows, [titles[index] for index in order[len(own_titles) :]], samples, retouched)


def _parse_read_parameters(text: str, dataset: Dataset, settings: Settings) -> ReadParameters | None:
    """Parse the read parameters that `checksum_title` wrote, or return None if the text has none."""
    if dataset.is_table:
        columns = tuple(text.removeprefix("of ").split("+"))
        own = replace(get_read_parameters(dataset, settings), shape=(len(columns),), columns=columns)
        return own if text.startswith("of ") else None
    if not (match := _IMAGE_PARAMETERS.fullmatch(text)):
        return None
    channels = {"grey": (), "colour": (3,)}.get(match[3])
    channels = (int(match[3].partition("-")[0]),) if channels is None else channels
    return ReadParameters((int(match[2]), int(match[1]), *channels), match[4], (), match[5], match[6])


def _apply_export(
    labels: Labels, export: ExportedLabels, path: Path, use_all_rows: bool, has_class_column: bool
) -> Labels:
    """Apply the classes and the added columns of an exported file to the labels.

    Each row records two classes: the exported one and the one that the source gave. If they are equal, the
    row replaces the sample's class only if `use_all_rows` is True. `has_class_column` means that a class
    column was chosen. In that case, a row is used only if its source class equals the sample's value in that
    column.
    """
    from engine.sources.tables.typed_columns import parse_columns

    name, classes = escape_undecodable(path.name), labels.classes.texts()
    columns = {title: [""] * len(classes) for title in export.added_titles}
    for row, sample in zip(export.rows, export.samples.tolist(), strict=True):
        if sample >= 0:
            exported_class, source_class = row[1:3]
            if has_class_column:
                applies = source_class == classes[sample]
            else:
                applies = use_all_rows or exported_class != source_class or not classes[sample]
            if applies:
                classes[sample] = normalize_unicode(exported_class.strip())
            for cells, cell in zip(columns.values(), row[4:], strict=True):
                cells[sample] = normalize_unicode(cell.strip())
    added_columns = parse_columns(columns, name)
    notes = [*labels.notes, *retouched_notes(export.retouched)]
    if lost := export.unmatched_rows:
        examples = format_list(lost, 10, lambda row: f"{row[0]} ({quote_text(row[1])})")
        notes.append(
            f"The samples of {format_count(len(lost), 'edited row')} of {name} are gone or changed: "
            f"{examples}. If a name still holds, empty that row's checksum."
        )
    prefix = f"{labels.description} and" if labels.classes.names and not use_all_rows else "Classes from"
    # The source's own classes come first, so that they keep their colours.
    names = tuple(dict.fromkeys([*labels.classes.names, *Column.from_texts(classes).names]))
    codes = {"": -1} | {name: code for code, name in enumerate(names)}
    new_classes = Column(names, np.array([codes[name] for name in classes], np.int32))
    return Labels(
        str(path),
        f"{prefix} {name}",
        new_classes,
        {**labels.columns, **added_columns},
        tuple(notes),
        labels.class_column,
    )
