"""Migrate from format 2, which release 0.2.0 wrote, to format 3."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.core.dataset import Identities
from engine.core.progress import Progress
from engine.errors import InputError
from engine.pipeline.cutting import count_clusters, leading_points
from engine.pipeline.result import Analysis
from engine.saved import schema
from engine.saved.container import Container
from engine.saved.contents import Contents
from engine.saved.locating import LocatedSource, locate
from engine.settings import READER_VERSION, Settings
from engine.sources.identity.checksums import (
    compute_comparable_identities,
    find_unchanged,
    may_be_read_differently,
)
from engine.sources.identity.pairing import pair_samples
from engine.sources.reading import read_source

# Version 2 of the TIFF reader no longer exists. It read some files, such as OME sets, differently from the
# current reader. These settings can make the current reader give the same samples: `plain` reads each page as
# a viewer shows it, and sample axis Z reads one sample for each Z plane.
ADDITIONAL_SETTINGS_TO_TRY: tuple[dict[str, Any], ...] = ({}, {"plain": True}, {"sample_axis": "Z"})


def migrate_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Select reader version 1 if the stored settings have `plain`.

    In release 0.2.0, that setting selected all the rules of reader version 1, including those for tables.

    All other analyses use the current readers, unless those give different samples.
    """
    if stored.get("plain") is True:
        return stored | {"reader_version": 1}
    return stored


def add_missing_fields(manifest: schema.Manifest, file: Container) -> None:
    """Fill in the fields of the manifest that formats 1 and 2 lack."""
    manifest.source.reader = file.version  # In formats 1 and 2, the reader version equals the format.
    if manifest.settings.get("align"):
        # Format 1 aligned images by whole pixels. A format 2 file does too, if it was first saved in format
        # 1.
        manifest.alignment = "edges" if file.has("samples/edges") else "whole_pixels"


def _earlier_readings(settings: Settings) -> Iterator[Settings]:
    """Yield settings that may read the source as release 0.2.0 did, starting with the closest match."""
    for changes in ADDITIONAL_SETTINGS_TO_TRY:
        earlier = replace(settings, reader_version=min(settings.reader_version, 2), **changes)
        if earlier != settings:
            yield earlier


def keep_saved_reading(
    contents: Contents, found: LocatedSource | None, images: Path | None, progress: Progress
) -> tuple[Contents, LocatedSource | None]:
    """If the current readers give different samples, look for settings that give the saved samples."""
    parameters = contents.identities.read_parameters
    if parameters is None or parameters.reader >= READER_VERSION or contents.dataset.is_table:
        return contents, found
    if found and (found.unchanged.all() or not may_be_read_differently(contents.identities, found.dataset)):
        return contents, found
    for settings in _earlier_readings(contents.settings):
        earlier = replace(contents, settings=settings)
        again = locate(earlier, images, progress, None)
        if (
            again
            and again.unchanged[contents.rows].all()
            and not (found and found.unchanged.sum() >= again.unchanged.sum())
        ):
            return earlier, again
    return contents, found


def find_recovered_reading(settings: Settings, known: Identities, progress: Progress) -> Settings:
    """Find settings that give the samples recorded in a crash-recovery file.

    The argument `known` identifies those samples. If the search fails, return `settings` unchanged.
    """
    if (
        known.read_parameters is None
        or known.read_parameters.reader >= READER_VERSION
        or len(known.read_parameters.shape) == 1
    ):
        return settings
    for candidate in (settings, *_earlier_readings(settings)):
        try:
            dataset = read_source(candidate, progress)
        except InputError:
            continue
        if candidate is settings and not may_be_read_differently(known, dataset):
            return settings
        now = compute_comparable_identities(known.read_parameters, dataset, candidate, progress)
        if find_unchanged(known, now, pair_samples(known, now, progress, any_copy=True)).all():
            return candidate
    return settings


def keep_saved_cluster_count(analysis: Analysis) -> Analysis:
    """Keep the number of clusters that format 2 chose.

    Unlike the current estimate, format 2 included the skipped components. It also used PC2 when k was 1.
    """
    settings = analysis.settings
    if analysis.clustering is None or settings.clusters:
        return analysis
    tree, points = analysis.clustering.tree, analysis.coordinates.points[:, : max(2, analysis.k[-1])]
    saved_count = count_clusters(tree, None, analysis.classes, lambda: points)
    current_count = count_clusters(tree, None, analysis.classes, lambda: leading_points(analysis))
    return (
        analysis
        if saved_count == current_count
        else replace(analysis, settings=replace(settings, clusters=saved_count))
    )
