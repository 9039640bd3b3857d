"""The model and the tree of a saved analysis."""

from math import prod

import numpy as np

from engine.analysis.tree import Tree
from engine.export.saved.container import Container, Record, require
from engine.methods.model import Model
from engine.methods.pca import Pca
from engine.methods.spectrum import Spectrum
from engine.methods.two_dimensional import TwoDimensional
from engine.settings import Settings

_NOUNS = {"pca": ("components",), "2dpca": ("axes",), "2d2pca": ("row axes", "column axes")}


def read_model(file: Container, settings: Settings, shape: tuple[int, ...], count: int) -> Model:
    method, size = settings.method, prod(shape)
    records, nouns = file.manifest.record("model").records("spectra"), _NOUNS[method]
    require(len(records) == len(nouns), "spectra")
    names = ("model/row_eigenvalues", "model/eigenvalues")[-len(nouns) :]
    sides = (min(count, size),) if method == "pca" else shape[:2][-len(nouns) :]
    spectra = tuple(map(_spectrum, [file] * len(nouns), records, names, nouns, sides))
    orders = tuple(record.one("matrix_side", int) for record in records)
    mean, energy = file.array("model/mean", "<f8", size), file.array("model/energy", "<f8", count)
    computed, some = len(spectra[-1]), range(1, len(spectra[-1]) + 1)

    model: Model
    if method == "pca":
        scores, by_gram = file.array("model/scores", "<f8", count, some), file.has("model/sample_weights")
        model = Pca(
            method=method,
            shape=shape,
            mean=mean,
            spectra=spectra,
            orders=orders,
            scores=scores,
            energy=energy,
            components=file.array("model/components", "<f8", scores.shape[1] if by_gram else computed, size),
            weights=file.array("model/sample_weights", "<f8", computed, count) if by_gram else None,
        )
    else:
        both = method == "2d2pca"
        rows = range(1, len(spectra[0]) + 1) if both else shape[0]
        model = TwoDimensional(
            method=method,
            shape=shape,
            mean=mean,
            spectra=spectra,
            orders=orders,
            scores=file.array("model/scores", "<f8", count, some, rows, prod(shape[2:])),
            energy=energy,
            width_axes=file.array("model/components", "<f8", computed, shape[1]),
            height_axes=file.array("model/row_components", "<f8", len(spectra[0]), shape[0])
            if both
            else None,
        )
    k = model.rank(settings.threshold, settings.k)
    enough = model.covers(settings.threshold, k) and model.has_made(
        model.rank(0, tuple(max(2, side) for side in k))
    )
    require(enough, "k")
    require(energy.min() >= 0 < energy.max(), "model/energy")
    return model


def _spectrum(file: Container, record: Record, name: str, noun: str, most: int) -> Spectrum:
    total, possible = record.one("total_variance", float), record.one("possible", int)
    values = file.array(name, "<f8", range(1, min(most, possible) + 1))
    require(values.min() > 0 and values.sum() <= total * 1.001, name)
    return Spectrum(values, total, possible, noun)


def read_tree(file: Container, settings: Settings, count: int) -> Tree | None:
    if settings.linkage == "none" or not file.has("tree/linkage"):
        return None
    linkage = file.array("tree/linkage", "<f8", range(count), 4)
    leaves = len(linkage) + 1
    leaf_of = file.indices("tree/leaves", count, 0, leaves).astype(np.intp)
    require(np.bincount(leaf_of, minlength=leaves).all(), "tree/leaves")
    # Every node but the root is merged once, after it was made, and the counts add up.
    children = linkage[:, :2]
    require(np.array_equal(np.sort(children, None), np.arange(2 * leaves - 2)), "tree/linkage")
    require((children < leaves + np.arange(leaves - 1)[:, None]).all(), "tree/linkage")
    sizes = np.r_[np.ones(leaves), linkage[:, 3]]
    require(np.array_equal(sizes[children.astype(int)].sum(axis=1), linkage[:, 3]), "tree/linkage")
    require((np.diff(linkage[:, 2], prepend=0) >= 0).all(), "tree/linkage")
    return Tree.laid_out(linkage, leaf_of, settings.linkage, settings.distance)
