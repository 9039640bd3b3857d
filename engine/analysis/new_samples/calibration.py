"""Measure the novelty of held-out known samples. A new sample is then compared with these values."""

import numpy as np

from engine.analysis.anomaly_maps import fit_basis_for_new_samples
from engine.analysis.new_samples.gram_cross_validation import GramCrossValidator, can_use_gram
from engine.analysis.new_samples.novelty import CALIBRATING, MEASURES, measure_novelty, residual_spread
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.features.network.patches import with_patches
from engine.methods import are_all_identical, fit, has_enough_classes
from engine.methods.model import FitParams
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis, NoveltyCalibration, require_originals
from engine.pipeline.subset import ranks_in_class

FOLDS = 5
ENOUGH_HELD_OUT_SAMPLES = 1_000
"""Cross-validation stops once this many samples have been held out. A large set needs only one fold."""


def get_calibration(analysis: Analysis, progress: Progress = silent) -> NoveltyCalibration:
    """Return the calibration for the analysis's k.

    The saved calibration is used if possible. Otherwise a new one is computed and cached.
    """
    limits: NoveltyCalibration | None = analysis.cache.get("novelty limits", analysis.model)
    limits = limits if limits and limits.k == analysis.k else analysis.calibration or limits
    lacks_patches = limits and limits.patches is None and with_patches(analysis.inputs) is not None
    if limits is None or (
        (limits.k != analysis.k or limits.fixed_limits or lacks_patches) and analysis.has_originals
    ):
        limits = calibrate(analysis, progress)
        analysis.cache.put("novelty limits", analysis.model, limits)
    return limits


def calibrate(analysis: Analysis, progress: Progress = silent) -> NoveltyCalibration:
    """Measure the known samples by cross-validation.

    They must be held out, because a model rebuilds its own training samples far better than new samples.
    """
    require_originals(analysis.dataset, "Calibrating")
    samples, folds = analysis.inputs, _assign_folds(analysis)
    measures: list[Array] = []
    patches = fit_basis_for_new_samples(analysis, np.arange(len(analysis)), progress)
    gram_validator = (
        GramCrossValidator(analysis.model, samples, progress)
        if can_use_gram(analysis.model, samples)
        else None
    )

    def report(_: str, done: int, total: int) -> None:
        progress(CALIBRATING, done, total)

    for fold in np.unique(folds):
        known = samples.take(train := np.flatnonzero(folds != fold))
        if sum(map(len, measures)) >= ENOUGH_HELD_OUT_SAMPLES or are_all_identical(known):
            continue
        held_out = np.random.default_rng(0).permutation(np.flatnonzero(folds == fold))[
            : 2 * ENOUGH_HELD_OUT_SAMPLES
        ]
        params = FitParams(analysis.settings.method, 0, analysis.k[-1], analysis.classes.take(train))
        if analysis.method.needs_classes and not has_enough_classes(params.classes):
            continue
        if gram_validator:
            found, count = gram_validator.measure_fold(train, held_out, analysis.k[-1])
        else:
            model = fit(known, params, report)
            model = model.compute_components(known, k := model.choose_k(0, analysis.k), report)
            spread, count = residual_spread(model, k, known, progress), k[-1]
            found = measure_novelty(model, k, samples.take(held_out), spread, CALIBRATING, progress)
        # In a small set, a fold's model can have fewer than k components. T² is scaled up to match k.
        found[:, 1] *= analysis.k[-1] / count
        if (basis := fit_basis_for_new_samples(analysis, train, report)) and (
            vectors := with_patches(samples)
        ):
            found[:, MEASURES.index("worst patch")] = basis.worst_patch_residuals(vectors, held_out, report)
        measures.append(found)
    spread = residual_spread(analysis.model, analysis.k, samples, progress)
    return NoveltyCalibration(
        analysis.k, np.concatenate([np.empty((0, len(MEASURES))), *measures]), spread, patches=patches
    )


def _assign_folds(analysis: Analysis) -> Array:
    """Return each sample's fold, with shape (N,).

    A held-out sample should be as unfamiliar to its fold's model as a new sample is to the full model.
    """
    codes = analysis.classes.codes + 1
    sizes = np.bincount(codes)
    present = sizes > 0
    individuals = sizes[0] == 0 and present.sum() >= FOLDS and (present.sum() >= 20 or sizes.max() <= 30)
    if is_recording(analysis):
        groups = np.arange(len(codes)) * FOLDS // len(codes)
    elif individuals and not analysis.method.needs_classes:
        # If the classes are many or small, each class is usually one individual, such as a person. A new
        # image may show an unseen individual, so whole classes are held out. This is not done for supervised
        # methods, because they place known classes far from the centre and unseen classes near it.
        groups = (np.cumsum(present) - 1)[codes]
    else:
        # Neighbouring files often come from one imaging session, so they are held out together.
        groups = ranks_in_class(analysis.classes) * FOLDS // sizes[codes] + codes
    folds: Array = groups % FOLDS
    return folds
