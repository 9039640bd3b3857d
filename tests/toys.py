"""A toy method and two toy kinds of feature. Each is added with only a class and a row in the catalog."""

import sys
from dataclasses import dataclass, replace

import numpy as np

from engine.core.catalog import FEATURES, METHODS, FeatureKind, Method
from engine.features.kinds.extractor import Extractor, FeatureDescription
from engine.features.samples import Samples
from engine.methods.model import Model
from engine.methods.spectrum import Spectrum


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ClassMeans(Model):
    """A supervised method whose axes are the first k class means.

    They are neither orthogonal nor unit length.
    """

    means: np.ndarray
    squared_residuals: np.ndarray

    @classmethod
    def fit(cls, samples, params, progress):
        values = samples.values(slice(None))
        centred = values - values.mean(axis=0)
        codes = params.classes.codes
        means = np.stack(
            [centred[codes == code].mean(axis=0) for code in np.unique(codes)[:-1][: params.n_components]]
        )
        energy = np.square(centred).sum(axis=1)
        total = centred.var(axis=0, ddof=1).sum()
        model = cls(
            method=METHODS[params.method],
            shape=samples.shape,
            mean=values.mean(axis=0),
            spectra=(Spectrum(np.full(len(means), total / 10), total, len(means)),),
            orders=(len(means),),
            scores=centred @ np.linalg.pinv(means),
            energy=energy,
            means=means,
            squared_residuals=energy,
        )
        return replace(model, squared_residuals=np.square(values - model.rebuild(model.scores)).sum(axis=1))

    @classmethod
    def restore(cls, stored, **shared):
        count = len(shared["energy"])
        k = len(shared["spectra"][0])
        shapes = {"scores": (count, k), "means": (k, len(shared["mean"])), "squared_residuals": (count,)}
        return cls(**shared, **{name: stored.floats(name, *shape) for name, shape in shapes.items()})

    n_computed = property(lambda self: (len(self.means),))
    axes = property(lambda self: self.means)

    def arrays_to_save(self, k):
        return {"scores": self.scores, "means": self.means, "squared_residuals": self.squared_residuals}

    def residuals(self, k):
        return self.squared_residuals.copy()

    def compute_components(self, samples, k, progress):
        return self

    def max_k_within_budget(self, count, budget):
        return self.n_computed

    def truncate(self, scores, k):
        return scores[:, : k[0]]

    def project(self, values, k):
        return (values - self.mean) @ np.linalg.pinv(self.means[: k[0]])

    def rebuild(self, scores):
        return scores @ self.means[: scores.shape[1]] + self.mean

    def count_stored_values(self, k):
        return k[0], (k[0] + 1) * len(self.mean)


class RowMeans(Extractor):
    """A kind of feature that is a vector: the mean of each row of pixels."""

    def extract(self, images, origin, progress):
        return Samples(images.values(slice(None)).reshape(len(images), images.shape[0], -1).mean(axis=2))

    def describe(self):
        return FeatureDescription("Row means", "profile", "row means", "Each row of pixels was averaged.")


class LeftHalf(Extractor):
    """A kind of feature that is an image. It keeps the stored type, the normalisation and the region."""

    def extract(self, images, origin, progress):
        half = images.shape[1] // 2
        mask = None if images.mask is None else images.mask[:, :half]
        return replace(images, pixels=images.pixels[:, :, :half].copy(), mask=mask)

    def describe(self):
        return FeatureDescription("Left half", "left half", "left halves")


def install(monkeypatch):
    """Add the toys to the catalog for the duration of a test."""
    for package in ("methods", "features.kinds"):
        monkeypatch.setitem(sys.modules, f"engine.{package}.toys", sys.modules[__name__])
    row = Method(
        "Class means", "toys.ClassMeans", "Means of the {values}.", needs_classes=True, is_nested=False
    )
    monkeypatch.setitem(METHODS, "means", row)
    monkeypatch.setitem(FEATURES, "profile", FeatureKind("toys.RowMeans"))
    monkeypatch.setitem(FEATURES, "left half", FeatureKind("toys.LeftHalf", gives_images=True))
