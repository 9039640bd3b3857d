"""How known samples measure when they are held out, and so how unusual a new one is."""

from weakref import WeakKeyDictionary

import numpy as np

from engine.analysis.chance import is_recording
from engine.analysis.projection.novelty import MEASURES, novelty, residual_spread
from engine.analysis.unexplained import basis_for_new
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.features.network.vectors import Vectors
from engine.methods import all_alike, can_learn, fit
from engine.methods.model import Ask, Model
from engine.pipeline.result import Analysis, Limits, require_originals
from engine.pipeline.subset import ranks_in_class

FOLDS = 5
HELD_OUT = 1_000
"""Folds are fitted until this many samples have been held out, so a large set needs only one."""
_measured: WeakKeyDictionary[Model, Limits] = WeakKeyDictionary()


def limits_of(analysis: Analysis, progress: Progress = silent) -> Limits:
    """The saved limits, or else those for this k, which are measured only once."""
    limits = _measured.get(analysis.model)
    limits = limits if limits and limits.k == analysis.k else analysis.limits or limits
    lacks_patches = limits and limits.patches is None and getattr(analysis.samples, "has_patches", False)
    if limits is None or (
        (limits.k != analysis.k or limits.fixed or lacks_patches) and analysis.has_originals
    ):
        limits = _measured[analysis.model] = calibrate(analysis, progress)
    return limits


def calibrate(analysis: Analysis, progress: Progress = silent) -> Limits:
    """By cross-validation: a model rebuilds its own samples far better than any new one."""
    require_originals(analysis.dataset, "Calibrating")
    samples, folds, measures = analysis.samples, _folds(analysis), list[Array]()
    patches = basis_for_new(analysis, np.arange(len(analysis)), progress)
    for fold in np.unique(folds):
        stage = "Calibrating on held-out samples"

        def report(_: str, done: int, total: int, stage: str = stage) -> None:
            progress(stage, done, total)

        known = samples.take(np.flatnonzero(folds != fold))
        if sum(map(len, measures)) < HELD_OUT and not all_alike(known):
            held = np.random.default_rng(0).permutation(np.flatnonzero(folds == fold))[: 2 * HELD_OUT]
            ask = Ask(analysis.settings.method, 0, analysis.k[-1], analysis.classes.take(folds != fold))
            if analysis.method.needs_classes and not can_learn(ask.classes):
                continue
            model = fit(known, ask, report)
            k = model.rank(0, analysis.k)
            model = model.make(known, k, report)
            found = novelty(
                model, k, samples.take(held), residual_spread(model, k, known, progress), stage, progress
            )
            found[:, 1] *= analysis.k[-1] / k[-1]  # a small set's folds have fewer components
            basis = basis_for_new(analysis, np.flatnonzero(folds != fold), report)
            if basis and isinstance(samples, Vectors):
                found[:, MEASURES.index("worst patch")] = basis.worst(samples, held, report)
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
