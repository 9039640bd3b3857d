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

CURVE_VARIANCE = 0.95
"""A curve runs to the k that keeps this share, or to the chosen k, or to 10, whichever is largest."""
MAX_CURVE_TEST_SAMPLES = 10_000
"""The most test samples behind a curve. The accuracy at the chosen k is always that of them all."""
MAX_FOLDS_TO_COMPARE = 12
"""With more, only the chosen method is tried."""
MAX_DENSE_CURVE_PAIRS = 20_000_000
"""Up to this many pairs of a training and a test sample, a curve has every k up to 10 and close steps."""


@dataclass(frozen=True, eq=False)
class AccuracyCurve:
    method: str  # a key of METHODS
    distance: str
    ks: Array  # (m,) ascending; (2D)²PCA keeps k × k
    accuracies: Array  # (m,) from 0 to 1
    k: Rank  # chosen from the training part: the analysis's k if set, for its own method; else by threshold
    accuracy: float  # at that k
    skipped: tuple[int, ...]  # the components, from 0, that are left out wherever k reaches them

    @property
    def name(self) -> str:
        """The method, with the components and the distance that set this curve apart from its usual one."""
        highest_k = self.ks.max(initial=self.k[-1])
        return name_variant(self.method, self.distance, [one for one in self.skipped if one < highest_k])


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well the analysis's own method recognises the classes. Samples are indices into the analysis."""

    method: str
    split: Split
    accuracy: float  # from 0 to 1, at the chosen k
    k: Rank  # with several folds, the median of theirs
    n_train: int  # with several folds, the mean of theirs
    curves: tuple[AccuracyCurve, ...]  # in the order of METHODS
    classes: tuple[str, ...]  # those that take part
    confusion: Array  # (C, C) counts; a row for each true class, a column for each predicted one
    tested: Array  # (n_test,) samples, ascending
    nearest: Array  # (n_test,) the training sample that is nearest to each
    distances: Array  # (n_test,)
    actual: Array  # (n_test,) indices into `classes`
    predicted: Array  # (n_test,)
    k_text: str  # with what is skipped
    shuffled_limit: float  # the accuracy that shuffled classes pass only once in 20 times

    @property
    def own_curve(self) -> AccuracyCurve:
        return next(curve for curve in self.curves if curve.method == self.method)

    @property
    def method_name(self) -> str:
        """The method and its distance. `k_text` names the skipped components."""
        return name_variant(self.method, self.own_curve.distance)

    @property
    def n_test(self) -> int:
        return len(self.tested)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, of 95%."""
        return wilson_interval(self.accuracy * self.split.independent_count, self.split.independent_count)

    @property
    def chance(self) -> float:
        """The accuracy of always naming the commonest class among the tested."""
        return float(np.bincount(self.actual).max() / self.n_test)

    @property
    def beats_chance(self) -> bool:
        return self.interval[0] > self.chance and self.accuracy > self.shuffled_limit

    def cell(self, actual: int, predicted: int) -> Array:
        """The places in `tested` that one cell of the confusion matrix counts."""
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
    """The mean, the alignment, the components and k come from each training part alone.

    Without `curves`, only the chosen method is tried, at the chosen k.
    """
    require_originals(analysis.dataset, "Recognition")
    settings, codes = analysis.settings, analysis.classes.codes
    parts = make_split(analysis, train_per_class, progress, leave_one_out=leave_one_out, hold_out=hold_out)
    many = len(parts.folds) > MAX_FOLDS_TO_COMPARE
    others = curves and analysis.components_are_images and not many
    points = _project_to_own_span(analysis, progress) if many else None
    if points is None and not analysis.feature_kind.uses_prepared_images:
        points = analysis.inputs
    methods = [
        name
        for name, one in METHODS.items()
        if name == settings.method or (others and one.is_always_compared)
    ]
    trials = {method: _MethodTrial(analysis, method, parts, curves) for method in methods}
    mask = analysis.images.mask
    for number, (train, test) in enumerate(parts.folds):
        fold = f", fold {number + 1} of {len(parts.folds)}" if len(parts.folds) > 1 else ""

        def preparing(stage: str, done: int, total: int, fold: str = fold) -> None:
            progress(stage + fold, done, total)

        if points is None:
            pictures, known = prepare_new_samples(analysis.origin(train), preparing, valid=mask)
            _, unseen = prepare_new_samples(analysis.origin(test), preparing, pictures, mask)
        else:
            known, unseen = points.take(train), points.take(test)
        if are_all_identical(known):
            raise InputError(
                f"The training {analysis.noun}s of {analysis.dataset.name} are all identical, so there is "
                "nothing to learn. Train on more of each class."
            )
        for trial in trials.values():
            trial.run(train, known, test, unseen, fold, progress)

    own, tested = trials[settings.method], np.sort(np.concatenate([test for _, test in parts.folds]))
    present = np.unique(codes[np.concatenate([tested, *(train for train, _ in parts.folds)])])
    actual, predicted = (np.searchsorted(present, codes[rows]) for rows in (tested, own.nearest[tested]))
    confusion = np.zeros((len(present), len(present)), np.int32)
    np.add.at(confusion, (actual, predicted), 1)
    curve, used = own.curve(), np.flatnonzero(codes >= 0)
    asked, matched = np.searchsorted(used, (tested, own.nearest[tested]))
    return Evaluation(
        method=settings.method,
        split=parts,
        accuracy=curve.accuracy,
        k=curve.k,
        n_train=round(sum(len(train) for train, _ in parts.folds) / len(parts.folds)),
        curves=tuple(trial.curve() for trial in trials.values()),
        classes=tuple(analysis.classes.names[code] for code in present),
        confusion=confusion,
        tested=tested,
        nearest=own.nearest[tested],
        distances=own.distances[tested],
        actual=actual,
        predicted=predicted,
        k_text=analysis.format_k(curve.k),
        shuffled_limit=agreement_limit(codes[used], asked, matched, is_recording(analysis)),
    )


def _project_to_own_span(analysis: Analysis, progress: Progress) -> Samples | None:
    """The samples turned into N − 1 dimensions, where a PCA of any of them gives the same scores far sooner.

    None if that saves nothing, or if preparing a sample depends on the others.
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
    return Samples(
        points[..., None] if analysis.components_are_images else points
    )  # still pictures, all in one unit


class _MethodTrial:
    """One method's results, gathered over the folds."""

    def __init__(self, analysis: Analysis, method: str, parts: Split, curved: bool) -> None:
        settings, self.curved = analysis.settings, curved or not METHODS[method].is_nested
        self.method, self.classes, self.threshold = method, analysis.classes, settings.threshold
        self.codes = analysis.classes.codes
        self.asked = settings.k if method == settings.method else None
        self.skipped = tuple(number - 1 for number in settings.skip) if method == settings.method else ()
        self.distance = settings.distance if METHODS[method].has_matrix_scores else "euclidean"
        self.share = min(1, MAX_CURVE_TEST_SAMPLES / sum(len(test) for _, test in parts.folds))
        self.dense = sum(len(train) * len(test) for train, test in parts.folds) <= MAX_DENSE_CURVE_PAIRS
        self.nearest, self.distances = np.full(len(analysis), -1, np.int32), np.zeros(len(analysis))
        self.chosen, self.grid, self.right, self.tried = list[Rank](), list[int](), list[list[int]](), 0

    def run(
        self, train: Array, known: Samples, test: Array, unseen: Samples, fold: str, progress: Progress
    ) -> None:
        stage = f"Recognising by {METHODS[self.method].title}{fold}"

        def fitting(_: str, done: int, total: int) -> None:
            progress(f"Training {METHODS[self.method].title}{fold}", done, total)

        nested, asked = METHODS[self.method].is_nested, max(self.asked) if self.asked else None
        count = max(1, *self.grid, asked or 1) if nested else asked
        model = fit(
            known, FitParams(self.method, self.threshold, count, self.classes.take(train), True), fitting
        )
        k = model.choose_k(self.threshold, self.asked)
        if self.curved and not self.grid:
            top = min(max(*model.choose_k(CURVE_VARIANCE), *k, 10), max(model.n_eigenvalues))
            self.grid = (
                sorted({*_make_k_grid(top, self.dense), *(k if len(set(k)) == 1 else ())})
                if nested
                else [k[-1]]
            )
            # Below some k, nothing is left once the skipped components are.
            self.grid = [
                count for count in self.grid if not set(self.skipped).issuperset(range(count))
            ] or self.grid
        made = model.choose_k(0, (max((*self.grid, *k)),))
        held = not should_project_lazily(model, known, made)
        model = model.compute_components(known, made, fitting) if held else model
        matcher = Matcher(model, known, held, self.skipped, self.distance, stage)

        self.chosen.append(k)
        near, self.distances[test] = matcher.match(k, unseen, progress)
        self.nearest[test] = train[near]
        if self.share < 1:
            some = np.sort(
                np.random.default_rng(0).permutation(len(test))[: max(1, round(self.share * len(test)))]
            )
            test, unseen = test[some], unseen.take(some)
        ranks, found = [model.choose_k(0, (count,)) for count in self.grid], {k: self.nearest[test]}
        if others := sorted(set(ranks) - {k}, reverse=True):
            matches = matcher.match_at_ranks(others, unseen, progress, not self.dense)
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
    """Values of k from 1 to `top`, in steps that grow."""
    counts = [1]
    while counts[-1] < top:
        counts.append(max(counts[-1] + 1, int(counts[-1] * (1.2 if dense else 1.8))))
    return [*counts[:-1], top]
