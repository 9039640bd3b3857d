"""Search a data set for exact, recompressed, resized and edited copies. The fitted model is not used."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from engine.analysis.quality.duplicates import candidates
from engine.analysis.quality.duplicates.candidates import NEIGHBOURS_PER_IMAGE, STAGE
from engine.analysis.quality.duplicates.matches import Matches
from engine.analysis.quality.duplicates.registration import score_edited_copies
from engine.analysis.quality.duplicates.similarity import (
    CERTAIN_SIMILARITY,
    have_independent_noise,
    mismatch,
    similarity,
    similarity_of_exposures,
)
from engine.core.cache import CacheKey, RowCache, are_equal, take_ascending
from engine.core.dataset import Array
from engine.core.map_blocks import map_blocks
from engine.core.names import without_index
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.features.filters import to_cropped_planes
from engine.features.network.patches import with_patches
from engine.features.samples import Samples
from engine.methods.neighbours.exact import find_nearest
from engine.methods.neighbours.lists import NeighbourLists
from engine.methods.sampling import subsample
from engine.pipeline.recording import is_recording, stack_axis
from engine.pipeline.result import Analysis
from engine.sources.metadata.discovery import is_one_file
from engine.sources.reading import read_like

MIN_SIMILARITY_FOR_NOISE_TEST = 0.5
"""Pairs with a lower score are clearly not copies, and there are too many of them to test."""
MAX_REFERENCE_IMAGES = 10_000
"""The spacing (see `similarity.py`) is measured in a random sample of at most this many images.

They are chosen from the whole source, so that excluding an image changes no score.
"""


def find_matches(
    analysis: Analysis, samples: Array, progress: Progress, asked: Array | None = None
) -> Matches:
    """Score the pairs of `samples` that are likely to be copies.

    If `asked` is given, near copies are searched only for the samples at those positions in `samples`.
    """
    rows, vectors = take_ascending(analysis.rows, samples), with_patches(analysis.inputs)
    key = rows, asked, vectors and vectors.keys
    cache = analysis.cache.get_or_compute("duplicate search", analysis.dataset, _SearchCache)
    if (last := cache.last) and are_equal(last[0], key):
        return last[1]
    first_equal = _first_equal(analysis, rows, cache, progress)
    is_distinct = first_equal == np.arange(len(rows))
    repeated, distinct = np.flatnonzero(~is_distinct), np.flatnonzero(is_distinct).astype(np.int32)
    pairs, scores = [np.c_[first_equal[repeated], repeated]], [np.ones(len(repeated))]
    skipped_frames, includes_edited = False, vectors is not None and not is_recording(analysis)
    if analysis.has_images and len(distinct) > 1:
        search = _ImageSearch(analysis, take_ascending(rows, distinct), cache, progress)
        near = search.candidate_pairs(None if asked is None else np.isin(distinct, first_equal[asked]))
        near_scores = search.score(near)
        near, near_scores = near[near_scores > 0], near_scores[near_scores > 0]
        are_frames = search.are_frames(near)
        skipped_frames = bool(are_frames.any())
        pairs.append(distinct[near[~are_frames]])
        scores.append(near_scores[~are_frames])
        if vectors and includes_edited:
            edited, mismatches = score_edited_copies(vectors.take(samples[distinct]), progress)
            pairs.append(distinct[edited])
            scores.append(search.similarity(edited, mismatches))
    matches = Matches.of(len(rows), np.concatenate(pairs), np.concatenate(scores))
    matches = replace(matches, skipped_frames=skipped_frames, includes_edited=includes_edited)
    cache.last = key, matches
    return matches


def certain_copies(
    analysis: Analysis, samples: Array, progress: Progress, asked: Array | None = None
) -> Array:
    """For each of `samples`, return the position of the first one that is certainly a copy of it.

    A sample that has no earlier copy gets its own position.
    """
    if not analysis.has_originals or (not analysis.has_images and _rows_repeat_by_chance(analysis, samples)):
        return np.arange(len(samples))
    return find_matches(analysis, samples, progress, asked).first_of_group(CERTAIN_SIMILARITY)


def _rows_repeat_by_chance(analysis: Analysis, samples: Array) -> bool:
    """Tell whether a table can have equal rows by chance, because its columns have few distinct values.

    This is true if the probability of at least one pair of equal rows is above 2%.
    """
    values = analysis.dataset.pixels[analysis.rows[subsample(samples)], :50]
    log_possible_rows = sum(np.log(len(np.unique(column))) for column in values.T)
    return bool(log_possible_rows < np.log(25 * len(samples) ** 2))


@dataclass(eq=False)
class _SearchCache:
    """Cached results for the rows of a source. They stay valid when the user excludes samples."""

    digests: RowCache = field(default_factory=RowCache)
    thumbnails: RowCache = field(default_factory=RowCache)
    distance_limits: RowCache = field(default_factory=RowCache)
    scores: RowCache = field(default_factory=RowCache)  # The scores, keyed by pairs of rows.
    neighbours: NeighbourLists = field(default_factory=lambda: NeighbourLists(NEIGHBOURS_PER_IMAGE))
    reference: Array | None = None  # The distinct thumbnails of a random sample.
    last: tuple[CacheKey, Matches] | None = None


def _first_equal(analysis: Analysis, rows: Array, cache: _SearchCache, progress: Progress) -> Array:
    """For each row, return the index of the first row that has the same values."""

    def digest(indices: Array) -> Array:
        samples = Samples(analysis.dataset.pixels, rows[indices])
        # Eight bytes are enough. Among a million different samples, the chance of a collision is 3e-8.
        digests = np.empty(len(samples), "S8")
        for part in iter_blocks(len(samples), min(4096, samples.block_rows), STAGE, progress):
            # Adding zero turns -0.0 into 0.0, so that both get the same digest.
            values = np.ascontiguousarray(samples.stored(part) + 0)
            digests[part] = [hashlib.sha256(row.data).digest() for row in values]
        return digests.view(np.uint64)  # Integers are sorted several times faster than text.

    _, first, codes = np.unique(
        cache.digests.get_or_compute(rows, digest), return_index=True, return_inverse=True
    )
    return first.astype(np.int32)[codes]


@dataclass(eq=False)
class _ImageSearch:
    """One search for near copies, after the exact copies were removed. Pairs hold indices into `rows`."""

    analysis: Analysis
    rows: Array
    cache: _SearchCache
    progress: Progress

    def candidate_pairs(self, is_asked: Array | None) -> Array:
        thumbnails, progress = self.thumbnails, self.progress
        if is_asked is None:
            asked = np.arange(len(self.rows), dtype=np.int32)
            neighbours, distances = self.cache.neighbours.find(
                self.rows, thumbnails, "euclidean", progress, STAGE
            )
        else:
            asked, count = np.flatnonzero(is_asked).astype(np.int32), NEIGHBOURS_PER_IMAGE + 1
            neighbours, distances = find_nearest(
                thumbnails, thumbnails[asked], "euclidean", count, progress, STAGE
            )
        limits = self.cache.distance_limits.get_or_compute(
            self.rows,
            lambda new: candidates.distance_limits(take_ascending(thumbnails, new), self.reference, progress),
        )
        return candidates.close_pairs(asked, neighbours, distances <= limits[asked, None], len(self.rows))

    def are_frames(self, pairs: Array) -> Array:
        """Tell for each pair whether its images are only frames of a slowly changing recording.

        The result has shape (p,).
        """
        if not len(pairs):
            return np.zeros(0, bool)
        analysis = self.analysis
        members, ends = np.unique(self.rows[pairs], return_inverse=True)
        stacks = [without_index(analysis.dataset.files[row]) for row in members.tolist()]
        stack_numbers = np.unique(stacks, return_inverse=True)[1][ends.reshape(-1, 2)]
        in_one_stack = stack_numbers[:, 0] == stack_numbers[:, 1]
        if stack_axis(analysis) in ("T", "Z"):
            return np.asarray(in_one_stack)
        # `is_recording` judges only the source as a whole. In a folder of multi-frame files, each file may be
        # a recording of its own.
        are_frames = is_recording(analysis) | (in_one_stack & (not is_one_file(analysis.dataset)))
        if are_frames.any():
            are_frames[are_frames] = ~candidates.are_closer_than_nearby_frames(
                self.thumbnails, pairs[are_frames]
            )
        return np.asarray(are_frames)

    def score(self, pairs: Array) -> Array:
        if not len(pairs):
            return np.empty(0)
        numbers = self.rows[pairs[:, 0]] * np.int64(len(self.analysis.dataset.files)) + self.rows[pairs[:, 1]]
        return self.cache.scores.get_or_compute(
            numbers, lambda new: self._score_anew(take_ascending(pairs, new))
        )

    def similarity(self, pairs: Array, mismatches: Array) -> Array:
        if not len(pairs):
            return np.empty(0)
        members, ends = np.unique(pairs, return_inverse=True)
        spacing = candidates.measure_spacing(self.thumbnails[members], self.reference, self.progress)
        return similarity(mismatches, spacing[ends.reshape(-1, 2)].mean(axis=1))

    def _score_anew(self, pairs: Array) -> Array:
        images, scores = Samples(self.pixels, self.rows), np.zeros(len(pairs))
        kept = np.flatnonzero(
            candidates.have_same_shapes(self.thumbnails, pairs, images.shape, self.progress)
        )
        grey_level = 1 / 255 if images.pixels.itemsize == 1 else 0

        def load(indices: Array) -> tuple[Array, Array]:
            ones, others = (to_cropped_planes(images, images.values(ends)) for ends in pairs[indices].T)
            return ones, others

        def measure(work: Callable[[Array, Array], Array], indices: Array) -> Array:
            size = images.block_rows // 12
            return map_blocks(
                lambda part: work(*load(indices[part])), len(indices), size, STAGE, self.progress
            )

        if len(kept):
            scores[kept] = self.similarity(pairs[kept], measure(mismatch, kept))
        if len(kept := np.flatnonzero(scores > MIN_SIMILARITY_FOR_NOISE_TEST)):
            exposures = kept[measure(partial(have_independent_noise, grey_level=grey_level), kept)]
            scores[exposures] = similarity_of_exposures(scores[exposures])
        return scores

    @cached_property
    def thumbnails(self) -> Array:
        return self._thumbnails_of(self.rows)

    @property
    def reference(self) -> Array:
        if self.cache.reference is None:
            rows = subsample(np.arange(len(self.analysis.dataset.files)), MAX_REFERENCE_IMAGES)
            self.cache.reference = np.unique(self._thumbnails_of(rows), axis=0)
        return self.cache.reference

    def _thumbnails_of(self, rows: Array) -> Array:
        return self.cache.thumbnails.get_or_compute(
            rows, lambda new: candidates.make_thumbnails(Samples(self.pixels, rows[new]), self.progress)
        )

    @cached_property
    def pixels(self) -> Array:
        """The source's images, stretched to the working size.

        After stretching, a copy with a different aspect ratio matches its original.
        """
        dataset, settings = self.analysis.dataset, self.analysis.settings
        aspect_ratios = {round(width / height, 2) for width, height in dataset.stats.dimensions}
        if len(aspect_ratios) > 1 and settings.fit != "stretch" and dataset.root is not None:

            def report(_: str, done: int, total: int) -> None:
                self.progress(STAGE, done, total)

            with suppress(InputError):  # The source may have changed since it was read.
                stretch = replace(settings, fit="stretch")
                stretched = read_like(settings.source, dataset.shape, (), stretch, report)
                if stretched.files == dataset.files:
                    return stretched.pixels
        return dataset.pixels
