"""Nearest-neighbour recognition in component space, measured on samples that the model has not seen."""

from dataclasses import dataclass
from statistics import median_low

import numpy as np

from engine.analysis.recognition.nearest_neighbour import Matcher
from engine.analysis.recognition.splits import MAX_FOLDS, Split, make_split
from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.kinds import prepare_new_samples
from engine.features.samples import Samples
from engine.methods import are_all_identical, fit, get_model_class
from engine.methods.intervals import wilson_interval
from engine.methods.lazy_scores import should_project_lazily
from engine.methods.model import FitParams
from engine.methods.pca import Pca
from engine.methods.permutation import agreement_limit
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis, require_originals
from engine.pipeline.variants import name_variant

# A curve ends at the largest of three values: the k that keeps this share of the variance, the chosen k, and
# 10.
CURVE_VARIANCE = 0.95
# A curve uses at most this many test samples. The accuracy at the chosen k always uses all of them.
MAX_CURVE_TEST_SAMPLES = 10_000
MAX_FOLDS_TO_COMPARE = 12  # With more folds than this, only the chosen method is tested.
# A dense curve has every k up to 10, and small steps after that. It is used if the number of training samples
# times the number of test samples is at most this.
MAX_DENSE_CURVE_PAIRS = 20_000_000


@dataclass(frozen=True, eq=False)
class AccuracyCurve:
    """The accuracy of one method at several values of k."""

    method: str  # The method's key in METHODS.
    distance: str
    ks: Array  # The values of k in ascending order, shape (m,). (2D)²PCA keeps k × k scores.
    accuracies: Array  # The accuracy at each k, from 0 to 1, shape (m,).
    # The chosen k. If `method` equals `settings.method`, any `settings.k` is used. Otherwise the variance
    # threshold chooses k from the training samples.
    k: Rank
    accuracy: float  # The accuracy at the chosen k.
    skipped: tuple[int, ...]  # The indices of the components that are left out, counted from 0.

    @property
    def name(self) -> str:
        """The method's name, with any skipped components and any unusual distance."""
        highest_k = self.ks.max(initial=self.k[-1])
        return name_variant(
            self.method, self.distance, [index for index in self.skipped if index < highest_k]
        )


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well the analysis's own method recognises the classes. Samples are indices into the analysis."""

    method: str
    split: Split
    accuracy: float  # The accuracy at the chosen k, from 0 to 1.
    k: Rank  # The chosen k, or its median over several folds.
    n_train: int  # The number of training samples, or its mean over several folds.
    curves: tuple[AccuracyCurve, ...]  # One curve for each tested method, in the order of METHODS.
    classes: tuple[str, ...]  # The classes that occur in the training or test samples.
    confusion: Array  # Counts, with a row per true class and a column per predicted class, shape (C, C).
    tested: Array  # The test samples in ascending order, shape (n_test,).
    nearest: Array  # The nearest training sample to each test sample, shape (n_test,).
    distances: Array  # The distance from each test sample to its nearest training sample, shape (n_test,).
    actual: Array  # The true class of each test sample, as an index into `classes`.
    predicted: Array  # The predicted class of each test sample, as an index into `classes`.
    k_text: str  # The chosen k as text, which also names the skipped components.
    shuffled_limit: float  # With shuffled classes, the accuracy exceeds this value only 5% of the time.

    @property
    def own_curve(self) -> AccuracyCurve:
        return next(curve for curve in self.curves if curve.method == self.method)

    @property
    def method_name(self) -> str:
        """The name of the method and its distance. `k_text` names the skipped components."""
        return name_variant(self.method, self.own_curve.distance)

    @property
    def n_test(self) -> int:
        return len(self.tested)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of the accuracy."""
        return wilson_interval(self.accuracy * self.split.independent_count, self.split.independent_count)

    @property
    def chance(self) -> float:
        """The accuracy of always predicting the most common class of the test samples."""
        return float(np.bincount(self.actual).max() / self.n_test)

    @property
    def beats_chance(self) -> bool:
        return self.interval[0] > self.chance and self.accuracy > self.shuffled_limit

    def cell(self, actual: int, predicted: int) -> Array:
        """Return the indices into `tested` of the samples in one cell of the confusion matrix."""
        return np.flatnonzero((self.actual == actual) & (self.predicted == predicted))


def evaluate(
    analysis: Analysis,
    train_per_class: int | None = None,
    progress: Progress = silent,
    curves: bool = True,
    *,
    leave_one_out: bool = False,
    hold_out: str = "",
) -> Evaluation:
    """Measure the accuracy of nearest-neighbour recognition on held-out samples.

    In each fold, the mean, the alignment, the components and k come from the training samples alone. If
    `curves` is false, only the chosen method is tested, at the chosen k.
    """
    require_originals(analysis.dataset, "Recognition")
    settings, codes = analysis.settings, analysis.classes.codes
    split = make_split(analysis, train_per_class, progress, leave_one_out=leave_one_out, hold_out=hold_out)
    has_many_folds = len(split.folds) > MAX_FOLDS_TO_COMPARE
    compares_methods = curves and analysis.components_are_images and not has_many_folds
    points = _project_to_own_span(analysis, progress) if has_many_folds else None
    if points is None and not analysis.feature_kind.uses_prepared_images:
        points = analysis.inputs
    methods = [
        name
        for name, declared in METHODS.items()
        if name == settings.method or (compares_methods and declared.is_always_compared)
    ]
    trials = {method: _MethodTrial(analysis, method, split, curves) for method in methods}
    mask = analysis.images.mask
    for number, (train, test) in enumerate(split.folds):
        fold = f", fold {number + 1} of {len(split.folds)}" if len(split.folds) > 1 else ""

        def preparing(stage: str, done: int, total: int, fold: str = fold) -> None:
            progress(stage + fold, done, total)

        if points is None:
            images, training = prepare_new_samples(analysis.origin(train), preparing, valid=mask)
            _, testing = prepare_new_samples(analysis.origin(test), preparing, images, mask)
        else:
            training, testing = points.take(train), points.take(test)
        if are_all_identical(training):
            raise InputError(
                f"The training {analysis.noun}s of {analysis.dataset.name} are all identical, so there is "
                "nothing to learn. Train on more of each class."
            )
        for trial in trials.values():
            trial.run(train, training, test, testing, fold, progress)

    own = trials[settings.method]
    tested = np.sort(np.concatenate([test for _, test in split.folds]))
    present = np.unique(codes[np.concatenate([tested, *(train for train, _ in split.folds)])])
    actual, predicted = (np.searchsorted(present, codes[rows]) for rows in (tested, own.nearest[tested]))
    confusion = np.zeros((len(present), len(present)), np.int32)
    np.add.at(confusion, (actual, predicted), 1)
    curve = own.curve()
    used = np.flatnonzero(codes >= 0)
    queries, matched = np.searchsorted(used, (tested, own.nearest[tested]))
    return Evaluation(
        method=settings.method,
        split=split,
        accuracy=curve.accuracy,
        k=curve.k,
        n_train=round(sum(len(train) for train, _ in split.folds) / len(split.folds)),
        curves=tuple(trial.curve() for trial in trials.values()),
        classes=tuple(analysis.classes.names[code] for code in present),
        confusion=confusion,
        tested=tested,
        nearest=own.nearest[tested],
        distances=own.distances[tested],
        actual=actual,
        predicted=predicted,
        k_text=analysis.format_k(curve.k),
        shuffled_limit=agreement_limit(codes[used], queries, matched, is_recording(analysis)),
    )


def _project_to_own_span(analysis: Analysis, progress: Progress) -> Samples | None:
    """Express the N samples in the N − 1 dimensions that they span.

    A PCA of any subset then gives the same scores much faster. Return None if no time would be saved, or if
    the preparation of one sample depends on the others.
    """
    samples, settings = analysis.inputs, analysis.settings
    if (
        not (
            get_model_class(settings.method) is Pca
            or (analysis.method.needs_classes and analysis.components_are_images)
        )
        or settings.align
        or settings.scale
        or not len(samples) < min(samples.size / 2, MAX_FOLDS + 1)
    ):
        return None
    model = fit(samples, FitParams("pca", 1), progress)
    assert isinstance(model, Pca)
    points = model.scores_from_gram()
    # With an extra axis, the samples are still treated as images. This matters because all features of an
    # image have the same unit.
    return Samples(points[..., None] if analysis.components_are_images else points)


class _MethodTrial:
    """The results of one method, collected over the folds."""

    def __init__(self, analysis: Analysis, method: str, split: Split, with_curve: bool) -> None:
        settings = analysis.settings
        self.has_curve = with_curve or not METHODS[method].is_nested
        self.method, self.classes, self.threshold = method, analysis.classes, settings.threshold
        self.codes = analysis.classes.codes
        self.asked = settings.k if method == settings.method else None
        self.skipped = tuple(number - 1 for number in settings.skip) if method == settings.method else ()
        self.distance = settings.distance if METHODS[method].has_matrix_scores else "euclidean"
        self.share = min(1, MAX_CURVE_TEST_SAMPLES / sum(len(test) for _, test in split.folds))
        self.dense = sum(len(train) * len(test) for train, test in split.folds) <= MAX_DENSE_CURVE_PAIRS
        self.nearest, self.distances = np.full(len(analysis), -1, np.int32), np.zeros(len(analysis))
        self.chosen: list[Rank] = []  # The k that each fold chose.
        self.grid: list[int] = []  # The values of k on the curve.
        self.right: list[list[int]] = []  # For each fold, the number of correct predictions at each k.
        self.tried = 0  # The number of test samples that the curve uses.

    def run(
        self, train: Array, training: Samples, test: Array, testing: Samples, fold: str, progress: Progress
    ) -> None:
        stage = f"Recognising by {METHODS[self.method].title}{fold}"

        def fitting(_: str, done: int, total: int) -> None:
            progress(f"Training {METHODS[self.method].title}{fold}", done, total)

        nested = METHODS[self.method].is_nested
        asked = max(self.asked) if self.asked else None
        count = max(1, *self.grid, asked or 1) if nested else asked
        model = fit(
            training, FitParams(self.method, self.threshold, count, self.classes.take(train), True), fitting
        )
        k = model.choose_k(self.threshold, self.asked)
        if self.has_curve and not self.grid:
            top = min(max(*model.choose_k(CURVE_VARIANCE), *k, 10), max(model.n_eigenvalues))
            self.grid = (
                sorted({*_make_k_grid(top, self.dense), *(k if len(set(k)) == 1 else ())})
                if nested
                else [k[-1]]
            )
            # Drop a value of k if all of the first k components are skipped.
            self.grid = [
                count for count in self.grid if not set(self.skipped).issuperset(range(count))
            ] or self.grid
        largest_k = model.choose_k(0, (max((*self.grid, *k)),))
        holds_scores = not should_project_lazily(model, training, largest_k)
        model = model.compute_components(training, largest_k, fitting) if holds_scores else model
        matcher = Matcher(model, training, holds_scores, self.skipped, self.distance, stage)

        self.chosen.append(k)
        near, self.distances[test] = matcher.match(k, testing, progress)
        self.nearest[test] = train[near]
        if self.share < 1:
            subsample = np.sort(
                np.random.default_rng(0).permutation(len(test))[: max(1, round(self.share * len(test)))]
            )
            test, testing = test[subsample], testing.take(subsample)
        ranks, found = [model.choose_k(0, (count,)) for count in self.grid], {k: self.nearest[test]}
        if others := sorted(set(ranks) - {k}, reverse=True):
            matches = matcher.match_at_ranks(others, testing, progress, not self.dense)
            found |= {rank: train[near] for rank, near in zip(others, matches, strict=True)}
        right = [int(np.sum(self.codes[found[rank]] == self.codes[test])) for rank in ranks]
        self.right.append(right)
        self.tried += len(test)

    def curve(self) -> AccuracyCurve:
        tested = self.nearest >= 0
        return AccuracyCurve(
            method=self.method,
            distance=self.distance,
            ks=np.array(self.grid, int),
            accuracies=np.sum(self.right, axis=0) / self.tried,
            k=tuple(median_low(side) for side in zip(*self.chosen, strict=True)),
            accuracy=float(np.mean(self.codes[self.nearest[tested]] == self.codes[tested])),
            skipped=self.skipped,
        )


def _make_k_grid(top: int, dense: bool) -> list[int]:
    """Return values of k from 1 to `top`, in growing steps."""
    counts = [1]
    while counts[-1] < top:
        counts.append(max(counts[-1] + 1, int(counts[-1] * (1.2 if dense else 1.8))))
    return [*counts[:-1], top]
