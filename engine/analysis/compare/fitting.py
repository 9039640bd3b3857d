"""The methods side by side on the same samples, at equal variance kept and at equal storage."""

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
BASELINE_METHOD, COARSEST_METHOD = (
    "pca",
    "2dpca",
)  # the one whose needs set the budgets, and the one whose steps round them
CRITERIA = {
    "variance": "Equal variance kept",
    "storage": "Equal storage per image",
    "total": "Equal storage with the basis",
}
"""What is held equal. Each flatters a method: the first 2DPCA, the second PCA with its large basis."""


@dataclass(frozen=True)
class MethodResult:
    method: str  # a key of METHODS
    k: Rank
    variance: float  # the share of the whole that the reconstructions keep
    per_image: int  # numbers stored
    basis: int  # numbers stored for the components or axes, and the mean
    total: int  # for all the images and the basis
    matrix_orders: tuple[int, ...]  # the side of each square matrix that was decomposed
    error: float  # RMSE over all the images, in the source's units
    seconds: float  # to fit, and to make the features at k
    ari: float | None  # of the clusters against the classes; None without classes or a linkage
    tree: Tree | None
    n_clusters: int

    @property
    def clustering(self) -> Clustering | None:
        """Made anew, as nine of them would keep 36 bytes for each sample."""
        return cut_tree(self.tree, self.n_clusters) if self.tree else None

    @property
    def name(self) -> str:
        """The method, with the distance that its tree and its ARI depend on."""
        return name_variant(self.method, self.tree.distance) if self.tree else name_variant(self.method)

    @property
    def matrix_sizes_text(self) -> str:
        """Such as "112×112 and 92×92"."""
        return " and ".join(f"{order}×{order}" for order in self.matrix_orders)


@dataclass(frozen=True, eq=False)
class ComparisonRun:
    rule: str  # how each k was chosen, in sentences for the reader
    rows: tuple[MethodResult, ...]  # in the order of COMPARED


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Error against storage, (m,) each, by rising storage per image and falling error."""

    method: str
    per_image: Array
    total: Array
    errors: Array  # RMSE in the source's units


@dataclass(frozen=True, eq=False)
class Comparison:
    analysis: Analysis
    runs: Mapping[str, ComparisonRun]  # by the keys of BASES
    curves: tuple[ErrorCurve, ...]  # in the order of COMPARED
    models: Mapping[str, Model]

    def rebuild(self, sample: int, basis: str) -> tuple[Reconstruction, ...]:
        """One sample as each row of that table rebuilds it. Quick enough for the GUI thread."""
        samples, made = self.analysis.inputs, []
        for row in self.runs[basis].rows:
            rebuilt = self.models[row.method].rebuild_sample(samples, sample, row.k)
            made.append(compare_with_original(self.analysis, samples, sample, rebuilt, row.k))
        return tuple(made)


def compare(analysis: Analysis, progress: Progress = silent) -> Comparison:
    """Fits every method afresh, so that the times are comparable."""
    if not analysis.components_are_images:
        what = "these features are vectors" if analysis.has_images else "this is a table"
        raise InputError(f"The 2D methods need images, and {what}, so there is nothing to compare.")
    require_originals(analysis.dataset, "Comparing methods")
    samples, target = analysis.inputs, _target_variance(analysis)
    models, seconds = dict[str, OrthonormalModel](), dict[str, float]()
    for method in COMPARED_METHODS:
        start = perf_counter()
        models[method] = _fit(samples, FitParams(method, target), progress)
        seconds[method] = perf_counter() - start

    pca, count = models[BASELINE_METHOD], len(samples)
    steps = measure_tradeoff(
        models[COARSEST_METHOD], samples, _progress_for_method(COARSEST_METHOD, progress)
    )
    per_image, basis = pca.count_stored_values(pca.choose_k(target))
    budgets = {
        "storage": _round_up_to_step(per_image, steps.per_image),
        "total": _round_up_to_step(count * per_image + basis, steps.total),
    }
    most = (max(budgets["storage"], budgets["total"] // (count + samples.size)),)
    if not pca.has_enough_eigenvalues(target, most):
        models[BASELINE_METHOD] = _fit(samples, FitParams(BASELINE_METHOD, target, most[0]), progress)

    rows, curves = {name: list[MethodResult]() for name in CRITERIA}, []
    for method in COMPARED_METHODS:
        model, report = models[method], _progress_for_method(method, progress)
        options = steps if method == COARSEST_METHOD else measure_tradeoff(model, samples, report)
        chosen = {
            "variance": options.cheapest_keeping(target),
            "storage": options.best_within(options.per_image, budgets["storage"]),
            "total": options.best_within(options.total, budgets["total"]),
        }
        for option in sorted(set(chosen.values())):
            start = perf_counter()
            made, features = _compute_scores(model, samples, options.rank(option), report)
            took = seconds[method] + perf_counter() - start
            row = _measure_method(analysis, method, features, made, options, option, took, report)
            for name in CRITERIA:
                rows[name] += [row] if chosen[name] == option else []
            if (
                count <= samples.size and not made.method.has_matrix_scores
            ):  # it needs its eigenimages to rebuild quickly
                models[method] = made
            del made, features
        best = options.frontier()
        errors = analysis.unit * options.errors[best]
        curves.append(ErrorCurve(method, options.per_image[best], options.total[best], errors))

    tables = {
        name: ComparisonRun(
            _describe_rule(name, target, budgets.get(name, 0), rows[name], models), tuple(rows[name])
        )
        for name in CRITERIA
    }
    if analysis.method.is_always_compared:
        return Comparison(analysis, tables, tuple(curves), models)
    own, its_model = _fit_chosen_method(analysis, progress)
    remark = f" {analysis.method.title} is shown at its own k, which sets that share."
    return Comparison(
        analysis,
        {name: ComparisonRun(table.rule + remark, (*table.rows, own)) for name, table in tables.items()},
        (
            *curves,
            ErrorCurve(own.method, *(np.array([one]) for one in (own.per_image, own.total, own.error))),
        ),
        {**models, own.method: its_model},
    )


def _compute_scores(
    model: OrthonormalModel, samples: Samples, k: Rank, progress: Progress
) -> tuple[OrthonormalModel, Array | LazyArray]:
    """Those that are too large to hold are made once all the same, so that the times are comparable."""
    if not should_project_lazily(model, samples, k):
        model = model.compute_components(samples, k, progress)
        return model, model.training_scores(k)
    features = project_lazily(model, samples, k, progress)
    for part in iter_blocks(len(samples), 16 * samples.block_rows):
        features[part]
    return model, features


def _fit_chosen_method(analysis: Analysis, progress: Progress) -> tuple[MethodResult, Model]:
    """One that is not always compared. It has no components to trade for storage, so it has one row."""
    settings, k, samples, start = analysis.settings, analysis.k, analysis.inputs, perf_counter()
    report = _progress_for_method(settings.method, progress)
    model = fit(samples, FitParams(settings.method, settings.threshold, k[-1], analysis.classes), report)
    seconds, (per_image, basis) = perf_counter() - start, model.count_stored_values(k)
    error = np.sqrt(np.square(model.errors(samples, k)).mean())
    numbers = k, per_image, len(samples) * per_image + basis, _share_kept(model, k), error
    options = Tradeoff(*(np.array([one]) for one in numbers))
    return _measure_method(
        analysis, settings.method, model.training_scores(k), model, options, 0, seconds, report
    ), model


def _share_kept(model: Model, k: Rank) -> float:
    return float(1 - model.residuals(k).sum() / model.energy.sum())


def _target_variance(analysis: Analysis) -> float:
    """The threshold or, when k is set by hand, the share that this k keeps."""
    if analysis.settings.k is None and analysis.method.is_always_compared:
        return analysis.settings.threshold
    return min(1.0, max(_share_kept(analysis.model, analysis.k), 1e-6))


def _round_up_to_step(wanted: int, steps: Array) -> int:
    return max(wanted, int(steps[min(int(np.searchsorted(steps, wanted)), len(steps) - 1)]))


def _fit(samples: Samples, ask: FitParams, progress: Progress) -> OrthonormalModel:
    model = fit(samples, ask, _progress_for_method(ask.method, progress))
    assert isinstance(model, OrthonormalModel)
    return model


def _progress_for_method(method: str, progress: Progress) -> Progress:
    return lambda _stage, done, total: progress(f"Comparing methods: {METHODS[method].title}", done, total)


def _measure_method(
    analysis: Analysis,
    method: str,
    features: Array | LazyArray,
    model: Model,
    options: Tradeoff,
    option: int,
    seconds: float,
    progress: Progress,
) -> MethodResult:
    k, settings = options.rank(option), analysis.settings
    ari, tree, clusters = None, None, 1
    if settings.linkage != "none":
        distance = settings.distance if model.method.has_matrix_scores else "euclidean"
        tree = build_tree(features, settings.linkage, distance, progress)

        def find_points() -> Array:
            # The analysis's own coordinates are at hand, and they were made from every sample.
            if (method, k) == (settings.method, analysis.k) and not analysis.skipped:
                return leading_points(analysis)
            return leading_points_from_scores(features, distance, progress)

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
    name: str, target: float, budget: int, rows: list[MethodResult], models: Mapping[str, Model]
) -> str:
    share = f"{round(100 * target, 1):g}%"
    if name == "variance":
        return (
            f"Each method stores the fewest numbers that keep {share} of the variance; "
            "(2D)²PCA must keep that much after both of its sides are cut."
        )
    what = "an image, the basis not counted" if name == "storage" else "for all the images and the basis"
    rule = (
        f"Each method has its least error within {budget:,} numbers {what}. That is what PCA needs for "
        f"{share} of the variance, rounded up to a whole number of 2DPCA's axes."
    )
    whole = [
        METHODS[row.method].title
        for row in rows
        if row.k == models[row.method].n_eigenvalues and row.variance > 1 - 1e-9
    ]
    return rule + "".join(f" {method} has no more components to add." for method in whole)
