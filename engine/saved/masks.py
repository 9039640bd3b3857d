"""Detect masks that were edited, added or removed after an analysis of objects was saved."""

from collections.abc import Iterable

import numpy as np

from engine.core.dataset import LEFT_OUT_PREFIX, SkippedItem
from engine.core.progress import Progress
from engine.features.objects.specimens import FROM_MASK, outline_and_pose
from engine.pipeline.result import Analysis
from engine.sources.images.sidecars import MASK_REASON_PREFIX

# A silhouette may differ from the saved one by this many grey levels out of 255, because another computer may
# round differently.
SILHOUETTE_TOLERANCE = 2
POSE_TOLERANCE = 1e-3  # An object's position and size may differ from the saved ones by this many pixels.


def files_with_changed_masks(
    analysis: Analysis, skipped: Iterable[SkippedItem], progress: Progress
) -> tuple[str, ...]:
    """List the analysed images whose mask now gives a different outline from the saved one.

    The argument `skipped` lists the files that were not read as samples, either when the analysis was saved
    or now. Masks are among these files. For a mask, the `reason` field contains the name of its image.
    """
    saved, files = analysis.specimens, analysis.dataset.files
    if saved is None or not analysis.has_originals:
        return ()
    with_masks = {item.reason.removeprefix(LEFT_OUT_PREFIX + MASK_REASON_PREFIX) for item in skipped}
    to_check = np.array([file in with_masks for file in analysis.files()])
    if saved.outlined_by is not None:  # An image's transparency serves as its mask too.
        to_check |= saved.outlined_by[analysis.rows] == FROM_MASK
    rows = analysis.rows[to_check]
    if not len(rows):
        return ()
    current = outline_and_pose(analysis.dataset, analysis.settings, progress, saved.reference_pose, rows)
    return tuple(
        files[row]
        for row in rows.tolist()
        if np.abs(current.poses[row, :3] - saved.poses[row, :3]).max() > POSE_TOLERANCE
        or np.abs(current.silhouettes[row].astype(int) - saved.silhouettes[row]).max() > SILHOUETTE_TOLERANCE
    )
