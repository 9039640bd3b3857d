"""The fit alone, 100 components of 8-bit images, against scikit-learn."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA

from engine.core.progress import silent
from engine.features.samples import Samples
from engine.methods import fit
from engine.methods.model import FitParams
from tests.benchmarks.timing import head, line, side_by_side


def ours(pixels):
    """Compute the eigenvalues and components, which is the same work as scikit-learn's `fit`."""
    samples = Samples(pixels)
    model = fit(samples, FitParams("pca", 0.01, 100))
    if len(model.components) < 100:
        model = model.compute_components(samples, (100,), silent)
    return model.spectrum.eigenvalues[:100], model.components[:100]


def multiply_rate():
    """Measure how many float32 operations a second a matrix product reaches."""
    a, b = np.random.default_rng(0).random((2, 4096, 4096), np.float32)
    return 2 * 4096**3 / side_by_side(lambda: a @ b)[0][0]


def measure(inputs):
    """The fit alone, 100 components of 8-bit images, against scikit-learn."""
    rate = multiply_rate()
    print(f"float32 matrix multiply: {rate / 1e9:.0f} GFLOP/s\n")
    head(
        "samples x pixels",
        "EigenLens",
        "`PCA()`",
        "fastest setting",
        "share of the multiply rate",
        "our error",
        "its error",
    )
    for pixels in (np.load(inputs.hands(2000, 128)), np.load(inputs.hands(10_000, 64)), inputs.digits()[0]):
        if len(pixels) <= 100:
            continue  # A small input has fewer than 100 components.
        # scikit-learn is handed its floats ready made; we start from the bytes.
        doubles = pixels.reshape(len(pixels), -1) / 255
        singles, (count, size) = doubles.astype(np.float32), doubles.shape
        (full,), (exact,) = side_by_side(partial(PCA().fit, doubles), rounds=3 if size < 1000 else 1)
        (own, fast), ((values, components), rough) = side_by_side(
            partial(ours, pixels), partial(PCA(100, random_state=0).fit, singles), rounds=inputs.rounds(5)
        )
        errors = [
            np.abs(found / exact.explained_variance_[:100] - 1).max()
            for found in (values, rough.explained_variance_)
        ]
        assert errors[0] < 1e-5, errors
        assert np.einsum("ij,ij->i", components, exact.components_[:100]).min() > 1 - 1e-4
        # The least work that an exact answer takes is one triangle of the smaller product.
        share = count * size * min(count, size) / own / rate
        line(
            f"{count:,} x {size:,}",
            f"{own:.2f} s",
            f"{full / own:.1f}x",
            f"{fast / own:.1f}x",
            f"{share:.0%}",
            *(f"{error:.0e}" for error in errors),
        )
