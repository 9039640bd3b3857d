"""The limits beyond which a new sample is unlike the set."""

from weakref import WeakKeyDictionary

import numpy as np

from engine.analysis.projection.novelty import novelty
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.methods import all_alike, fit
from engine.methods.distances import hotelling
from engine.methods.model import Ask, Model
from engine.pipeline.result import Analysis, Limits, require_originals
from engine.pipeline.subset import ranks_in_class

FOLDS = 5
HELD_OUT = 1_000
"""Folds are fitted until this many samples have been held out, so a large set needs only one."""
DEVIATIONS = np.array([4.5, 4.5, 3.0])
"""How far above the held-out median each limit lies. The edges vary least from one new face to another."""
_measured: WeakKeyDictionary[Model, Limits] = WeakKeyDictionary()


def limits_of(analysis: Analysis, progress: Progress = silent) -> Limits:
    """The saved limits, or else those for this k, which are measured only once."""
    limits = analysis.limits or _measured.get(analysis.model)
    if limits is None or (limits.k != analysis.k and analysis.has_originals):
        limits = _measured[analysis.model] = calibrate(analysis, progress)
    return limits


def calibrate(analysis: Analysis, progress: Progress = silent) -> Limits:
    """By cross-validation: a model rebuilds its own samples far better than any new one."""
    require_originals(analysis.dataset, "Calibrating")
    samples, folds, measures = analysis.samples, _folds(analysis), list[Array]()
    for fold in np.unique(folds):
        stage = "Calibrating on held-out samples"

        def report(_: str, done: int, total: int, stage: str = stage) -> None:
            progress(stage, done, total)

        known = samples.take(np.flatnonzero(folds != fold))
        if sum(map(len, measures)) < HELD_OUT and not all_alike(known):
            held = np.random.default_rng(0).permutation(np.flatnonzero(folds == fold))[: 2 * HELD_OUT]
            ask = Ask(analysis.settings.method, 0, analysis.k[-1], analysis.classes.take(folds != fold))
            model = fit(known, ask, report)
            k = model.rank(0, analysis.k)
            measures.append(novelty(model.make(known, k, report), k, samples.take(held), stage, progress))

    spread = float(np.sqrt(analysis.model.spectrum.total / samples.active_size))
    if not measures:  # two samples: nothing can be held out, so only what is far from both is unusual
        return Limits(analysis.k, 2 * spread, 9.0 * analysis.k[-1], 0.9, 0.0)
    values, contrasts = np.split(np.concatenate(measures), [3], axis=1)
    values[:, 1] **= 0.5  # T is about as symmetric as the other two; T² is not
    middle, high, highest = np.quantile(values, (0.5, 0.9, 0.98), axis=0)
    # Only the upper tail matters; 1.28 deviations reach a normal's 90%. Few samples understate it.
    deviation = np.maximum((high - middle) / 1.28, middle / len(values))
    residual, t, edges = np.maximum(middle + DEVIATIONS * deviation, highest).tolist()
    # With every component kept the residuals are rounding.
    residual, edges = max(residual, 1e-6 * spread), max(edges, 1e-3)
    # A tiny set's folds have fewer components than its model, and so a smaller T² than its own samples.
    t2 = max(t**2, 9.0, 2 * float(np.median(hotelling(analysis.features, analysis.features))))
    return Limits(analysis.k, residual, t2, edges, float(np.quantile(contrasts, 0.01)) / 2)


def _folds(analysis: Analysis) -> Array:
    """(N,) each sample's fold, such that what is held out is as new as a later sample will be."""
    codes = analysis.classes.codes + 1
    sizes = np.bincount(codes)
    present = sizes > 0
    if sizes[0] == 0 and present.sum() >= FOLDS and (present.sum() >= 20 or sizes.max() <= 30):
        # Many or small classes are individuals, and a new picture may be of one that was never seen.
        turns = (np.cumsum(present) - 1)[codes]
    else:
        # Neighbouring files are often of one sitting, so they are held out together.
        turns = ranks_in_class(analysis.classes) * FOLDS // sizes[codes] + codes
    folds: Array = turns % FOLDS
    return folds
