"""Fit each method to the same samples, and compare the results.

In each comparison, the methods either keep the same share of the variance or use the same storage.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from engine.analysis.compare.tradeoff import Tradeoff, measure_tradeoff
from engine.analysis.reconstruction import Reconstruction, compare_with_original
from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.lazy import LazyArray
from engine.core.progress import Progress, iter_blocks, silent
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.samples import Samples
from engine.methods import fit
from engine.methods.clustering.tree import Clustering, Tree, adjusted_rand_index, build_tree, cut_tree
from engine.methods.lazy_scores import project_lazily, should_project_lazily
from engine.methods.model import FitParams, Model, OrthonormalModel
from engine.pipeline.cutting import count_clusters, leading_points, leading_points_from_scores
from engine.pipeline.result import Analysis, require_originals
from engine.pipeline.variants import name_variant

COMPARED_METHODS = [name for name, method in METHODS.items() if method.is_always_compared]
BASELINE_METHOD = "pca"  # All methods get a storage budget that is based on this method's storage.
# This method's storage grows the most with each added component. Each storage budget is rounded up to a size
# that this method can use exactly.
COARSEST_METHOD = "2dpca"
# The quantities that a comparison can keep equal between the methods. No single criterion is fair to all
# methods. Equal variance favours 2DPCA. Equal storage per image favours PCA, because PCA's large basis is not
# counted.
CRITERIA = {
    "variance": "Equal variance kept",
    "storage": "Equal storage per image",
    "total": "Equal storage with the basis",
}


@dataclass(frozen=True)
class MethodResult:
    """The storage, error and clusters of one method at one k."""

    method: str  # The method's key in METHODS.
    k: Rank
    variance: float  # The share of the total variance that the reconstructions keep.
    per_image: int  # The number of values stored for each image.
    basis: int  # The number of values stored for the components or axes, and for the mean.
    total: int  # The number of values stored for all the images and the basis.
    matrix_orders: tuple[int, ...]  # The side length of each square matrix that was decomposed.
    error: float  # The RMSE over all the images, in the source's units.
    seconds: float  # The time taken to fit the model and to compute the scores at k.
    # The adjusted Rand index between the clusters and the classes. It is None without classes or a tree.
    ari: float | None
    tree: Tree | None
    n_clusters: int

    @property
    def clustering(self) -> Clustering | None:
        """Cut the tree into clusters.

        The result is not cached, to save memory. A comparison has nine clusterings, which together would take
        36 bytes per sample.
        """
        return cut_tree(self.tree, self.n_clusters) if self.tree else None

    @property
    def name(self) -> str:
        """Return the method's name with its distance metric, because the tree and the ARI depend on it."""
        return name_variant(self.method, self.tree.distance) if self.tree else name_variant(self.method)

    @property
    def matrix_sizes_text(self) -> str:
        """Return the sizes of the decomposed matrices, such as "112×112 and 92×92"."""
        return " and ".join(f"{order}×{order}" for order in self.matrix_orders)


@dataclass(frozen=True, eq=False)
class ComparisonRun:
    """The results of all methods under one criterion."""

    rule: str  # Sentences that tell the user how each k was chosen.
    rows: tuple[MethodResult, ...]  # The result of each method, in the order of COMPARED_METHODS.


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """One method's error against its storage.

    Each array has shape (m,). Along the arrays, the storage per image rises and the error falls.
    """

    method: str
    per_image: Array
    total: Array
    errors: Array  # The RMSE at each point, in the source's units.


@dataclass(frozen=True, eq=False)
class Comparison:
    analysis: Analysis
    runs: Mapping[str, ComparisonRun]  # The results under each criterion. The keys are those of CRITERIA.
    curves: tuple[ErrorCurve, ...]  # The curve of each method, in the order of COMPARED_METHODS.
    models: Mapping[str, Model]

    def rebuild(self, sample: int, criterion: str) -> tuple[Reconstruction, ...]:
        """Reconstruct one sample with each method. Each method uses its own k under the given criterion.

        This is quick enough for the GUI thread.
        """
        samples = self.analysis.inputs
        results = []
        for row in self.runs[criterion].rows:
            rebuilt = self.models[row.method].rebuild_sample(samples, sample, row.k)
            results.append(compare_with_original(self.analysis, samples, sample, rebuilt, row.k))
        return tuple(results)


def compare(analysis: Analysis, progress: Progress = silent) -> Comparison:
    """Compare the methods. Every method is fitted again, so that the fit times are comparable."""
    if not analysis.components_are_images:
        what = "these features are vectors" if analysis.has_images else "this is a table"
        raise InputError(f"The 2D methods need images, and {what}, so there is nothing to compare.")
    require_originals(analysis.dataset, "Comparing methods")
    samples = analysis.inputs
    target = _target_variance(analysis)
    models = dict[str, OrthonormalModel]()
    seconds = dict[str, float]()
    for method in COMPARED_METHODS:
        start = perf_counter()
        models[method] = _fit(samples, FitParams(method, target), progress)
        seconds[method] = perf_counter() - start

    pca = models[BASELINE_METHOD]
    count = len(samples)
    steps = measure_tradeoff(
        models[COARSEST_METHOD], samples, _progress_for_method(COARSEST_METHOD, progress)
    )
    per_image, basis = pca.count_stored_values(pca.choose_k(target))
    budgets = {
        "storage": _round_up_to_step(per_image, steps.per_image),
        "total": _round_up_to_step(count * per_image + basis, steps.total),
    }
    highest_k = (max(budgets["storage"], budgets["total"] // (count + samples.size)),)
    if not pca.has_enough_eigenvalues(target, highest_k):
        models[BASELINE_METHOD] = _fit(samples, FitParams(BASELINE_METHOD, target, highest_k[0]), progress)

    rows = {name: list[MethodResult]() for name in CRITERIA}
    curves = []
    for method in COMPARED_METHODS:
        model = models[method]
        report = _progress_for_method(method, progress)
        options = steps if method == COARSEST_METHOD else measure_tradeoff(model, samples, report)
        chosen = {
            "variance": options.cheapest_keeping(target),
            "storage": options.best_within(options.per_image, budgets["storage"]),
            "total": options.best_within(options.total, budgets["total"]),
        }
        for option in sorted(set(chosen.values())):
            start = perf_counter()
            computed_model, scores = _compute_scores(model, samples, options.rank(option), report)
            elapsed = seconds[method] + perf_counter() - start
            row = _measure_method(analysis, method, scores, computed_model, options, option, elapsed, report)
            for name in CRITERIA:
                if chosen[name] == option:
                    rows[name].append(row)
            # Keep the model that holds the computed eigenimages. If there are no more samples than pixels,
            # PCA needs the eigenimages to reconstruct quickly.
            if count <= samples.size and not computed_model.method.has_matrix_scores:
                models[method] = computed_model
            del computed_model, scores
        best = options.frontier()
        errors = analysis.unit * options.errors[best]
        curves.append(ErrorCurve(method, options.per_image[best], options.total[best], errors))

    runs = {
        name: ComparisonRun(
            _describe_rule(name, target, budgets.get(name, 0), rows[name], models), tuple(rows[name])
        )
        for name in CRITERIA
    }
    if analysis.method.is_always_compared:
        return Comparison(analysis, runs, tuple(curves), models)
    chosen_result, chosen_model = _fit_chosen_method(analysis, progress)
    remark = f" {analysis.method.title} is shown at its own k, which sets that share."
    return Comparison(
        analysis,
        {name: ComparisonRun(run.rule + remark, (*run.rows, chosen_result)) for name, run in runs.items()},
        (
            *curves,
            ErrorCurve(
                chosen_result.method,
                *(
                    np.array([value])
                    for value in (chosen_result.per_image, chosen_result.total, chosen_result.error)
                ),
            ),
        ),
        {**models, chosen_result.method: chosen_model},
    )


def _compute_scores(
    model: OrthonormalModel, samples: Samples, k: Rank, progress: Progress
) -> tuple[OrthonormalModel, Array | LazyArray]:
    """Return the model and its scores at k.

    Scores that are too large for memory are returned as a lazy array. Even then they are computed once here,
    so that the measured time includes the same work for every method.
    """
    if not should_project_lazily(model, samples, k):
        model = model.compute_components(samples, k, progress)
        return model, model.training_scores(k)
    scores = project_lazily(model, samples, k, progress)
    for part in iter_blocks(len(samples), 16 * samples.block_rows):
        scores[part]
    return model, scores


def _fit_chosen_method(analysis: Analysis, progress: Progress) -> tuple[MethodResult, Model]:
    """Fit the analysis's own method, when it is not one of COMPARED_METHODS.

    Such a method cannot adjust its k to fit a storage budget. It therefore has one result for all criteria.
    """
    settings = analysis.settings
    k = analysis.k
    samples = analysis.inputs
    start = perf_counter()
    report = _progress_for_method(settings.method, progress)
    model = fit(samples, FitParams(settings.method, settings.threshold, k[-1], analysis.classes), report)
    seconds = perf_counter() - start
    (per_image, basis) = model.count_stored_values(k)
    error = np.sqrt(np.square(model.errors(samples, k)).mean())
    numbers = k, per_image, len(samples) * per_image + basis, _share_kept(model, k), error
    options = Tradeoff(*(np.array([number]) for number in numbers))
    return _measure_method(
        analysis, settings.method, model.training_scores(k), model, options, 0, seconds, report
    ), model


def _share_kept(model: Model, k: Rank) -> float:
    return float(1 - model.residuals(k).sum() / model.energy.sum())


def _target_variance(analysis: Analysis) -> float:
    """Return the variance threshold.

    If the user set k by hand, return the share of variance kept at that k instead.
    """
    if analysis.settings.k is None and analysis.method.is_always_compared:
        return analysis.settings.threshold
    return min(1.0, max(_share_kept(analysis.model, analysis.k), 1e-6))


def _round_up_to_step(wanted: int, steps: Array) -> int:
    return max(wanted, int(steps[min(int(np.searchsorted(steps, wanted)), len(steps) - 1)]))


def _fit(samples: Samples, params: FitParams, progress: Progress) -> OrthonormalModel:
    model = fit(samples, params, _progress_for_method(params.method, progress))
    assert isinstance(model, OrthonormalModel)
    return model


def _progress_for_method(method: str, progress: Progress) -> Progress:
    return lambda _stage, done, total: progress(f"Comparing methods: {METHODS[method].title}", done, total)


def _measure_method(
    analysis: Analysis,
    method: str,
    scores: Array | LazyArray,
    model: Model,
    options: Tradeoff,
    option: int,
    seconds: float,
    progress: Progress,
) -> MethodResult:
    k = options.rank(option)
    settings = analysis.settings
    ari = None
    tree = None
    clusters = 1
    if settings.linkage != "none":
        distance = settings.distance if model.method.has_matrix_scores else "euclidean"
        tree = build_tree(scores, settings.linkage, distance, progress)

        def find_points() -> Array:
            # Reuse the analysis's coordinates, which are already computed from all the samples.
            if (method, k) == (settings.method, analysis.k) and not analysis.skipped:
                return leading_points(analysis)
            return leading_points_from_scores(scores, distance, progress)

        clusters = count_clusters(tree, settings.clusters, analysis.classes, find_points)
        ari = adjusted_rand_index(analysis.classes, cut_tree(tree, clusters).clusters)
    per_image, basis = model.count_stored_values(k)
    return MethodResult(
        method=method,
        k=k,
        variance=float(options.variance_kept[option]),
        per_image=per_image,
        basis=basis,
        total=int(options.total[option]),
        matrix_orders=model.orders,
        error=analysis.unit * float(options.errors[option]),
        seconds=seconds,
        ari=ari,
        tree=tree,
        n_clusters=clusters,
    )


def _describe_rule(
    criterion: str, target: float, budget: int, rows: list[MethodResult], models: Mapping[str, Model]
) -> str:
    share = f"{round(100 * target, 1):g}%"
    if criterion == "variance":
        return (
            f"Each method stores the fewest numbers that keep {share} of the variance; "
            "(2D)²PCA must keep that much after both of its sides are cut."
        )
    what = "an image, the basis not counted" if criterion == "storage" else "for all the images and the basis"
    rule = (
        f"Each method has its least error within {budget:,} numbers {what}. That is what PCA needs for "
        f"{share} of the variance, rounded up to a whole number of 2DPCA's axes."
    )
    exhausted_methods = [
        METHODS[row.method].title
        for row in rows
        if row.k == models[row.method].n_eigenvalues and row.variance > 1 - 1e-9
    ]
    return rule + "".join(f" {method} has no more components to add." for method in exhausted_methods)
