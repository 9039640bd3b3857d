"""How known samples measure when they are held out, and so how unusual a new one is."""

import numpy as np

from engine.analysis.anomaly_maps import basis_for_new
from engine.analysis.new_samples.gram_cross_validation import Mixer, can_mix
from engine.analysis.new_samples.novelty import CALIBRATING, MEASURES, novelty, residual_spread
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.features.network.patches import with_patches
from engine.methods import all_alike, can_learn, fit
from engine.methods.model import Ask
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis, Limits, require_originals
from engine.pipeline.subset import ranks_in_class

FOLDS = 5
HELD_OUT = 1_000
"""Folds are fitted until this many samples have been held out, so a large set needs only one."""


def limits_of(analysis: Analysis, progress: Progress = silent) -> Limits:
    """The saved limits, or else those for this k, which are measured only once."""
    limits: Limits | None = analysis.cache.get("novelty limits", analysis.model)
    limits = limits if limits and limits.k == analysis.k else analysis.limits or limits
    lacks_patches = limits and limits.patches is None and with_patches(analysis.samples) is not None
    if limits is None or (
        (limits.k != analysis.k or limits.fixed or lacks_patches) and analysis.has_originals
    ):
        limits = calibrate(analysis, progress)
        analysis.cache.put("novelty limits", analysis.model, limits)
    return limits


def calibrate(analysis: Analysis, progress: Progress = silent) -> Limits:
    """By cross-validation: a model rebuilds its own samples far better than any new one."""
    require_originals(analysis.dataset, "Calibrating")
    samples, folds, measures = analysis.samples, _folds(analysis), list[Array]()
    patches = basis_for_new(analysis, np.arange(len(analysis)), progress)
    mixer = Mixer(analysis.model, samples, progress) if can_mix(analysis.model, samples) else None

    def report(_: str, done: int, total: int) -> None:
        progress(CALIBRATING, done, total)

    for fold in np.unique(folds):
        known = samples.take(train := np.flatnonzero(folds != fold))
        if sum(map(len, measures)) >= HELD_OUT or all_alike(known):
            continue
        held = np.random.default_rng(0).permutation(np.flatnonzero(folds == fold))[: 2 * HELD_OUT]
        ask = Ask(analysis.settings.method, 0, analysis.k[-1], analysis.classes.take(train))
        if analysis.method.needs_classes and not can_learn(ask.classes):
            continue
        if mixer:
            found, count = mixer.measures(train, held, analysis.k[-1])
        else:
            model = fit(known, ask, report)
            model = model.make(known, k := model.rank(0, analysis.k), report)
            spread, count = residual_spread(model, k, known, progress), k[-1]
            found = novelty(model, k, samples.take(held), spread, CALIBRATING, progress)
        found[:, 1] *= analysis.k[-1] / count  # a small set's folds have fewer components
        if (basis := basis_for_new(analysis, train, report)) and (vectors := with_patches(samples)):
            found[:, MEASURES.index("worst patch")] = basis.worst(vectors, held, report)
        measures.append(found)
    spread = residual_spread(analysis.model, analysis.k, samples, progress)
    return Limits(
        analysis.k, np.concatenate([np.empty((0, len(MEASURES))), *measures]), spread, patches=patches
    )


def _folds(analysis: Analysis) -> Array:
    """(N,) each sample's fold, such that what is held out is as new as a later sample will be."""
    codes = analysis.classes.codes + 1
    sizes = np.bincount(codes)
    present = sizes > 0
    individuals = sizes[0] == 0 and present.sum() >= FOLDS and (present.sum() >= 20 or sizes.max() <= 30)
    if is_recording(analysis):
        turns = np.arange(len(codes)) * FOLDS // len(codes)
    elif individuals and not analysis.method.needs_classes:
        # Many or small classes are individuals, and a new picture may be of one that was never seen.
        # But axes that were told the classes put those they know far out, and strangers near the centre.
        turns = (np.cumsum(present) - 1)[codes]
    else:
        # Neighbouring files are often of one sitting, so they are held out together.
        turns = ranks_in_class(analysis.classes) * FOLDS // sizes[codes] + codes
    folds: Array = turns % FOLDS
    return folds
