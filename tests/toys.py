"""A method and two kinds of feature unlike the real ones, each added as one module and one row."""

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
    """Its axes are the means of the first k classes: supervised, skewed and of any length."""

    means: np.ndarray
    left: np.ndarray

    @classmethod
    def fit(cls, samples, ask, progress):
        values = samples.values(slice(None))
        centred, codes = values - values.mean(axis=0), ask.classes.codes
        means = np.stack(
            [centred[codes == code].mean(axis=0) for code in np.unique(codes)[:-1][: ask.n_components]]
        )
        energy, total = np.square(centred).sum(axis=1), centred.var(axis=0, ddof=1).sum()
        model = cls(
            method=METHODS[ask.method],
            shape=samples.shape,
            mean=values.mean(axis=0),
            spectra=(Spectrum(np.full(len(means), total / 10), total, len(means)),),
            orders=(len(means),),
            scores=centred @ np.linalg.pinv(means),
            energy=energy,
            means=means,
            left=energy,
        )
        return replace(model, left=np.square(values - model.rebuild(model.scores)).sum(axis=1))

    @classmethod
    def restore(cls, stored, **shared):
        count, k = len(shared["energy"]), len(shared["spectra"][0])
        shapes = {"scores": (count, k), "means": (k, len(shared["mean"])), "left": (count,)}
        return cls(**shared, **{name: stored.floats(name, *shape) for name, shape in shapes.items()})

    n_computed = property(lambda self: (len(self.means),))
    axes = property(lambda self: self.means)

    def arrays_to_save(self, k):
        return {"scores": self.scores, "means": self.means, "left": self.left}

    def residuals(self, k):
        return self.left.copy()

    def compute_components(self, samples, k, progress):
        return self

    def max_k_within_budget(self, count, budget):
        return self.n_computed

    def truncate(self, features, k):
        return features[:, : k[0]]

    def project(self, values, k):
        return (values - self.mean) @ np.linalg.pinv(self.means[: k[0]])

    def rebuild(self, features):
        return features @ self.means[: features.shape[1]] + self.mean

    def count_stored_values(self, k):
        return k[0], (k[0] + 1) * len(self.mean)


class RowMeans(Extractor):
    """Its features are a vector: the mean of each row of pixels."""

    def extract(self, images, origin, progress):
        return Samples(images.values(slice(None)).reshape(len(images), images.shape[0], -1).mean(axis=2))

    def describe(self):
        return FeatureDescription("Row means", "profile", "row means", "Each row of pixels was averaged.")


class LeftHalf(Extractor):
    """Its features are an image, which keeps the stored type, the normalisation and the region."""

    def extract(self, images, origin, progress):
        half = images.shape[1] // 2
        mask = None if images.mask is None else images.mask[:, :half]
        return replace(images, pixels=images.pixels[:, :, :half].copy(), mask=mask)

    def describe(self):
        return FeatureDescription("Left half", "left half", "left halves")


def install(monkeypatch):
    for package in ("methods", "features.kinds"):
        monkeypatch.setitem(sys.modules, f"engine.{package}.toys", sys.modules[__name__])
    row = Method(
        "Class means", "toys.ClassMeans", "Means of the {values}.", needs_classes=True, is_nested=False
    )
    monkeypatch.setitem(METHODS, "means", row)
    monkeypatch.setitem(FEATURES, "profile", FeatureKind("toys.RowMeans"))
    monkeypatch.setitem(FEATURES, "left half", FeatureKind("toys.LeftHalf", gives_images=True))
