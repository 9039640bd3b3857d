"""A table's rows in two of its own columns, with the mean and the principal axes."""

from dataclasses import dataclass

import numpy as np

from engine.dataset import Array
from engine.progress import blocks
from engine.result import Analysis

DEVIATIONS = 2
EXPLANATION = f"Arrows are the principal axes, {DEVIATIONS} standard deviations long, from the mean."


@dataclass(frozen=True, eq=False)
class PrincipalAxes:
    names: tuple[str, str]  # of the two columns
    points: Array  # (N, 2)
    mean: Array  # (2,)
    arrows: Array  # (a, 2) from the mean to each tip, as seen in these two columns
    arrow_names: tuple[str, ...]


def column_names(analysis: Analysis) -> tuple[str, ...]:
    return analysis.dataset.columns or tuple(f"Column {n + 1}" for n in range(analysis.samples.size))


def principal_axes(
    analysis: Analysis, columns: tuple[int, int], components: tuple[int, ...]
) -> PrincipalAxes:
    """`columns` is View.columns; `components` are the scatter's axes. A lone column serves as both."""
    model, names = analysis.model, column_names(analysis)
    pair = [min(column, len(names) - 1) for column in columns]
    shown = [component for component in dict.fromkeys(components) if component < model.made[0]]
    lengths = DEVIATIONS * np.sqrt(model.spectrum.eigenvalues[shown])
    return PrincipalAxes(
        (names[pair[0]], names[pair[1]]),
        np.hstack([analysis.samples.values(slice(None), slice(column, column + 1)) for column in pair]),
        model.mean[pair],
        model.axes[np.ix_(shown, pair)] * lengths[:, None],
        tuple(analysis.coordinates.name(component) for component in shown),
    )


def covariance(analysis: Analysis, most: int = 50) -> Array:
    """(d, d) of the first `most` columns, divided by N - 1."""
    samples, mean = analysis.samples, analysis.model.mean[:most]
    total = np.zeros((len(mean), len(mean)))
    for part in blocks(len(samples), 16_384):
        centred = samples.values(part, slice(0, most)) - mean
        total += centred.T @ centred
    return total / (len(samples) - 1)
