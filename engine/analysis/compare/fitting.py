"""The methods side by side on the same samples, at equal variance kept and at equal storage."""

from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from engine.analysis.compare.tradeoff import Tradeoff, tradeoff
from engine.analysis.reconstruction import Reconstruction, beside
from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.lazy import Lazy
from engine.core.progress import Progress, blocks, silent
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.samples import Samples
from engine.methods import fit
from engine.methods.clustering.tree import Clustering, Tree, adjusted_rand_index, build_tree, cut
from engine.methods.lazy_scores import projected, too_large
from engine.methods.model import Ask, Model, Orthonormal
from engine.pipeline.cutting import count_clusters, leading_points, leading_points_of
from engine.pipeline.result import Analysis, require_originals
from engine.pipeline.variants import name_variant

COMPARED = [name for name, method in METHODS.items() if method.compared]
BASELINE, COARSEST = "pca", "2dpca"  # the one whose needs set the budgets, and the one whose steps round them
BASES = {
    "variance": "Equal variance kept",
    "storage": "Equal storage per image",
    "total": "Equal storage with the basis",
}
"""What is held equal. Each flatters a method: the first 2DPCA, the second PCA with its large basis."""


@dataclass(frozen=True)
class Entrant:
    method: str  # a key of METHODS
    k: Rank
    variance: float  # the share of the whole that the reconstructions keep
    per_image: int  # numbers stored
    basis: int  # numbers stored for the components or axes, and the mean
    total: int  # for all the images and the basis
    orders: tuple[int, ...]  # the side of each square matrix that was decomposed
    error: float  # RMSE over all the images, in the source's units
    seconds: float  # to fit, and to make the features at k
    ari: float | None  # of the clusters against the classes; None without classes or a linkage
    tree: Tree | None
    clusters: int

    @property
    def clustering(self) -> Clustering | None:
        """Made anew, as nine of them would keep 36 bytes for each sample."""
        return cut(self.tree, self.clusters) if self.tree else None

    @property
    def name(self) -> str:
        """The method, with the distance that its tree and its ARI depend on."""
        return name_variant(self.method, self.tree.distance) if self.tree else name_variant(self.method)

    @property
    def matrices(self) -> str:
        """Such as "112×112 and 92×92"."""
        return " and ".join(f"{order}×{order}" for order in self.orders)


@dataclass(frozen=True, eq=False)
class Contest:
    rule: str  # how each k was chosen, in sentences for the reader
    rows: tuple[Entrant, ...]  # in the order of COMPARED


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
    tables: Mapping[str, Contest]  # by the keys of BASES
    curves: tuple[ErrorCurve, ...]  # in the order of COMPARED
    models: Mapping[str, Model]

    def rebuild(self, sample: int, basis: str) -> tuple[Reconstruction, ...]:
        """One sample as each row of that table rebuilds it. Quick enough for the GUI thread."""
        samples, made = self.analysis.samples, []
        for row in self.tables[basis].rows:
            rebuilt = self.models[row.method].rebuild_sample(samples, sample, row.k)
            made.append(beside(self.analysis, samples, sample, rebuilt, row.k))
        return tuple(made)


def compare(analysis: Analysis, progress: Progress = silent) -> Comparison:
    """Fits every method afresh, so that the times are comparable."""
    if not analysis.pictorial:
        what = "these features are vectors" if analysis.has_pictures else "this is a table"
        raise InputError(f"The 2D methods need images, and {what}, so there is nothing to compare.")
    require_originals(analysis.dataset, "Comparing methods")
    samples, target = analysis.samples, _variance_kept(analysis)
    models, seconds = dict[str, Orthonormal](), dict[str, float]()
    for method in COMPARED:
        start = perf_counter()
        models[method] = _fit(samples, Ask(method, target), progress)
        seconds[method] = perf_counter() - start

    pca, count = models[BASELINE], len(samples)
    steps = tradeoff(models[COARSEST], samples, _named(COARSEST, progress))
    per_image, basis = pca.storage(pca.rank(target))
    budgets = {
        "storage": _rounded_up(per_image, steps.per_image),
        "total": _rounded_up(count * per_image + basis, steps.total),
    }
    most = (max(budgets["storage"], budgets["total"] // (count + samples.size)),)
    if not pca.covers(target, most):
        models[BASELINE] = _fit(samples, Ask(BASELINE, target, most[0]), progress)

    rows, curves = {name: list[Entrant]() for name in BASES}, []
    for method in COMPARED:
        model, report = models[method], _named(method, progress)
        options = steps if method == COARSEST else tradeoff(model, samples, report)
        chosen = {
            "variance": options.cheapest_keeping(target),
            "storage": options.best_within(options.per_image, budgets["storage"]),
            "total": options.best_within(options.total, budgets["total"]),
        }
        for option in sorted(set(chosen.values())):
            start = perf_counter()
            made, features = _features(model, samples, options.rank(option), report)
            took = seconds[method] + perf_counter() - start
            row = _row(analysis, method, features, made, options, option, took, report)
            for name in BASES:
                rows[name] += [row] if chosen[name] == option else []
            if (
                count <= samples.size and not made.method.matrices
            ):  # it needs its eigenimages to rebuild quickly
                models[method] = made
            del made, features
        best = options.frontier()
        errors = analysis.unit * options.errors[best]
        curves.append(ErrorCurve(method, options.per_image[best], options.total[best], errors))

    tables = {
        name: Contest(_rule(name, target, budgets.get(name, 0), rows[name], models), tuple(rows[name]))
        for name in BASES
    }
    if analysis.method.compared:
        return Comparison(analysis, tables, tuple(curves), models)
    own, its_model = _chosen_method(analysis, progress)
    remark = f" {analysis.method.title} is shown at its own k, which sets that share."
    return Comparison(
        analysis,
        {name: Contest(table.rule + remark, (*table.rows, own)) for name, table in tables.items()},
        (
            *curves,
            ErrorCurve(own.method, *(np.array([one]) for one in (own.per_image, own.total, own.error))),
        ),
        {**models, own.method: its_model},
    )


def _features(
    model: Orthonormal, samples: Samples, k: Rank, progress: Progress
) -> tuple[Orthonormal, Array | Lazy]:
    """Those that are too large to hold are made once all the same, so that the times are comparable."""
    if not too_large(model, samples, k):
        model = model.make(samples, k, progress)
        return model, model.features(k)
    features = projected(model, samples, k, progress)
    for part in blocks(len(samples), 16 * samples.block_rows):
        features[part]
    return model, features


def _chosen_method(analysis: Analysis, progress: Progress) -> tuple[Entrant, Model]:
    """One that is not always compared. It has no components to trade for storage, so it has one row."""
    settings, k, samples, start = analysis.settings, analysis.k, analysis.samples, perf_counter()
    report = _named(settings.method, progress)
    model = fit(samples, Ask(settings.method, settings.threshold, k[-1], analysis.classes), report)
    seconds, (per_image, basis) = perf_counter() - start, model.storage(k)
    error = np.sqrt(np.square(model.errors(samples, k)).mean())
    numbers = k, per_image, len(samples) * per_image + basis, _share_kept(model, k), error
    options = Tradeoff(*(np.array([one]) for one in numbers))
    return _row(analysis, settings.method, model.features(k), model, options, 0, seconds, report), model


def _share_kept(model: Model, k: Rank) -> float:
    return float(1 - model.residuals(k).sum() / model.energy.sum())


def _variance_kept(analysis: Analysis) -> float:
    """The threshold or, when k is set by hand, the share that this k keeps."""
    if analysis.settings.k is None and analysis.method.compared:
        return analysis.settings.threshold
    return min(1.0, max(_share_kept(analysis.model, analysis.k), 1e-6))


def _rounded_up(wanted: int, steps: Array) -> int:
    return max(wanted, int(steps[min(int(np.searchsorted(steps, wanted)), len(steps) - 1)]))


def _fit(samples: Samples, ask: Ask, progress: Progress) -> Orthonormal:
    model = fit(samples, ask, _named(ask.method, progress))
    assert isinstance(model, Orthonormal)
    return model


def _named(method: str, progress: Progress) -> Progress:
    return lambda _stage, done, total: progress(f"Comparing methods: {METHODS[method].title}", done, total)


def _row(
    analysis: Analysis,
    method: str,
    features: Array | Lazy,
    model: Model,
    options: Tradeoff,
    option: int,
    seconds: float,
    progress: Progress,
) -> Entrant:
    k, settings = options.rank(option), analysis.settings
    ari, tree, clusters = None, None, 1
    if settings.linkage != "none":
        distance = settings.distance if model.method.matrices else "euclidean"
        tree = build_tree(features, settings.linkage, distance, progress)

        def find_points() -> Array:
            # The analysis's own coordinates are at hand, and they were made from every sample.
            if (method, k) == (settings.method, analysis.k) and not analysis.skipped:
                return leading_points(analysis)
            return leading_points_of(features, distance, progress)

        clusters = count_clusters(tree, settings.clusters, analysis.classes, find_points)
        ari = adjusted_rand_index(analysis.classes, cut(tree, clusters).clusters)
    per_image, basis = model.storage(k)
    return Entrant(
        method=method,
        k=k,
        variance=float(options.kept[option]),
        per_image=per_image,
        basis=basis,
        total=int(options.total[option]),
        orders=model.orders,
        error=analysis.unit * float(options.errors[option]),
        seconds=seconds,
        ari=ari,
        tree=tree,
        clusters=clusters,
    )


def _rule(name: str, target: float, budget: int, rows: list[Entrant], models: Mapping[str, Model]) -> str:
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
        if row.k == models[row.method].computed and row.variance > 1 - 1e-9
    ]
    return rule + "".join(f" {method} has no more components to add." for method in whole)
