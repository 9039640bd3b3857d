"""Migrate the files that earlier releases stored, so that they open as they were saved.

This module is the entry point, and no other module compares format versions. Each `format_N` module converts
format N to format N + 1. Saved analyses and crash-recovery files have the same format numbers.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.core.dataset import Identities, Preview
from engine.core.progress import Progress
from engine.pipeline.result import Analysis
from engine.saved import schema
from engine.saved.container import Container
from engine.saved.contents import Contents, read_contents
from engine.saved.locating import LocatedSource, locate
from engine.saved.migrations import format_1, format_2
from engine.saved.opened import EARLIER_READING_KEPT
from engine.settings import Settings, is_saved_analysis

Notes = tuple[str, ...]


def read_migrated(path: Path, progress: Progress) -> Contents:
    """Read a saved analysis of any format, without looking at its source."""
    contents = read_contents(path, progress, _read_manifest)
    return replace(contents, omits_private_values=False) if contents.version <= 2 else contents


def read_and_locate(
    path: Path, images: Path | None, progress: Progress, preview: Preview | None
) -> tuple[Contents, LocatedSource | None, Notes]:
    """Read a saved analysis of any format, find its source, and adjust the settings to match its result."""
    stored = read_migrated(path, progress)
    # The next step checks the version of the file readers, not the format version. An analysis can keep an
    # old reader version when it is saved again in a newer format.
    found = locate(stored, images, progress, preview)
    contents, found = format_2.keep_saved_reading(stored, found, images, progress)
    notes = _reading_notes(stored.settings, contents.settings)
    if contents.version == 1:
        if found:
            contents = format_1.keep_saved_classes(contents, found, progress)
        contents = format_1.keep_saved_cut(contents)
    return contents, found, notes


def migrate_analysis(analysis: Analysis, contents: Contents) -> Analysis:
    """Apply the migrations that need the finished analysis."""
    return format_2.keep_saved_cluster_count(analysis) if contents.version == 2 else analysis


def migrate_recovery_record(record: dict[str, Any]) -> dict[str, Any]:
    """Convert the JSON of a crash-recovery file to the current format."""
    record = record | {"settings": _migrate_settings(record["settings"], record["format"])}
    if record["format"] == 1 and is_saved_analysis(record["source"]):
        # Format 1 has no "saved" field. It stores the saved analysis's path in "source".
        record["saved"] = (record["source"], None, True)
    return record


def migrate_recovered_reading(
    settings: Settings, known: Identities | None, progress: Progress
) -> tuple[Settings, Notes]:
    """Adjust a crash-recovery file's settings, so that the source gives the same samples as it recorded."""
    migrated = format_2.find_recovered_reading(settings, known, progress) if known else settings
    return migrated, _reading_notes(settings, migrated)


def _read_manifest(file: Container) -> schema.Manifest:
    manifest = file.manifest()
    manifest.settings = _migrate_settings(manifest.settings, file.version)
    if file.version <= 2:
        format_2.add_missing_fields(manifest, file)
    return manifest


def _migrate_settings(stored: dict[str, Any], version: int) -> dict[str, Any]:
    if version <= 1:
        stored = format_1.migrate_settings(stored)
    if version <= 2:
        stored = format_2.migrate_settings(stored)
    return stored


def _reading_notes(stored: Settings, migrated: Settings) -> Notes:
    return () if migrated == stored else (EARLIER_READING_KEPT,)
