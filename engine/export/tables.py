"""The tables and the model of an analysis."""

import zipfile
from pathlib import Path

import numpy as np

from engine.analysis.distances import pairwise
from engine.dataset import Array
from engine.display.principal_axes import column_names, covariance
from engine.export.arrays import write_array
from engine.export.files import replacing
from engine.export.spreadsheet import Table
from engine.methods.spectrum import Spectrum
from engine.methods.two_dimensional import TwoDimensional
from engine.progress import Progress, silent
from engine.result import Analysis

MOST_DISTANCES = 1_000  # samples
MOST_COVARIANCES = 200  # columns


def tables_of(analysis: Analysis, progress: Progress = silent) -> list[Table]:
    spectra = analysis.model.spectra
    tables = [variance_table(spectra[-1]), scores_table(analysis)]
    if len(spectra) > 1:
        tables.append(variance_table(spectra[0], "row_variance"))
    if len(analysis) <= MOST_DISTANCES:
        tables.append(distances_table(analysis, progress))
    if analysis.is_table and analysis.samples.size <= MOST_COVARIANCES:
        tables.append(covariance_table(analysis))
    return tables


def variance_table(spectrum: Spectrum, name: str = "variance") -> Table:
    columns = (np.arange(1, len(spectrum) + 1), spectrum.eigenvalues, spectrum.ratios, spectrum.ccr)
    return Table(name, ("component", "eigenvalue", "ratio", "ccr"), columns)


def scores_table(analysis: Analysis) -> Table:
    points = analysis.coordinates.points[:, : analysis.k[-1]]
    clusters = analysis.clustering.clusters.texts() if analysis.clustering else [""] * len(analysis)
    header = ("file", "class", "cluster", *score_names(points))
    return Table("scores", header, (analysis.files(), analysis.classes.texts(), clusters, points))


def score_names(points: Array) -> list[str]:
    return [f"pc{axis + 1}" for axis in range(points.shape[1])]


def distances_table(analysis: Analysis, progress: Progress = silent) -> Table:
    """In sample order."""
    files = analysis.files()
    return Table(
        "distances",
        ("file", *files),
        (files, pairwise(analysis.features, analysis.settings.distance, progress)),
    )


def covariance_table(analysis: Analysis) -> Table:
    names = column_names(analysis)[:MOST_COVARIANCES]
    columns = (names, analysis.model.mean[: len(names)], covariance(analysis, len(names)))
    return Table("covariance", ("column", "mean", *names), columns)


def write_model(path: Path, analysis: Analysis, progress: Progress = silent) -> None:
    model, k = analysis.model, analysis.k
    arrays = {
        "mean": model.mean,
        "eigenvalues": model.spectrum.eigenvalues,
        "components": model.axes[: k[-1]],
        "scores": analysis.features,
    }
    if isinstance(model, TwoDimensional):
        matrices = analysis.features.transpose(0, 2, 1, 3)
        arrays["mean"] = model.mean.reshape(model.shape)
        arrays["scores"] = matrices if len(model.shape) == 3 else matrices[..., 0]
        if model.height_axes is not None:
            arrays["row_eigenvalues"] = model.spectra[0].eigenvalues
            arrays["row_components"] = model.height_axes[: k[0]]
    if analysis.clustering and not analysis.clustering.tree.grouped:
        arrays["linkage"] = analysis.clustering.tree.linkage
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            write_array(archive, name, array, f"Writing {path.name}", progress)
