"""One sample beside what the model makes of it."""

from dataclasses import dataclass, replace
from math import inf, log10

import numpy as np

from engine.dataset import Array
from engine.result import Analysis, rank_text
from engine.samples import Samples
from engine.settings import Rank


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Pictures are pixel values in the samples' shape, unclipped, and NaN outside the region."""

    k: Rank
    original: Array
    rebuilt: Array
    rmse: float  # in the source's units
    peak: float  # likewise: 1 for 8-bit pixels, else the set's range, whatever type holds it

    @property
    def difference(self) -> Array:
        difference: Array = self.original - self.rebuilt
        return difference

    @property
    def psnr(self) -> float:
        """In decibels; infinite when only rounding is left."""
        return 20 * log10(self.peak / self.rmse) if self.rmse > 1e-9 * self.peak else inf

    @property
    def quality(self) -> str:
        if self.original.ndim == 1:
            return f"RMSE {self.rmse:.3g}" if self.psnr < inf else "RMSE 0"
        return (
            f"RMSE {error_text(self.rmse)}, PSNR {self.psnr:.1f} dB" if self.psnr < inf else "RMSE 0, PSNR ∞"
        )


def error_text(rmse: float) -> str:
    """Four decimals suit pixel values from 0 to 1; counts and very small values get four digits."""
    return f"{rmse:.4f}" if 1e-4 <= rmse < 1 else f"{rmse:,.0f}" if 1e3 <= rmse < 1e9 else f"{rmse:.4g}"


def reconstruct(analysis: Analysis, sample: int, k: Rank) -> Reconstruction:
    """At any k up to `limit(analysis)`. Beyond what is made, it may take a pass over all the pixels."""
    samples, model = analysis.samples, analysis.model
    result = beside(analysis, samples, sample, model.rebuild_sample(samples, sample, k), k)
    if not analysis.stand_in or analysis.is_table:
        return result
    # The original is a thumbnail, but the saved scores know the true error.
    left = np.maximum(0, model.energy[sample] - np.square(model.features(k)[sample]).sum())
    return replace(result, rmse=analysis.dataset.unit * samples.pixel_errors(left, [sample]).item())


def beside(analysis: Analysis, samples: Samples, sample: int, values: Array, k: Rank) -> Reconstruction:
    """One of `samples`, the analysis's own or new ones, beside prepared values (D,) rebuilt at k."""
    prepared = samples.values([sample])[0]
    original, rebuilt = samples.to_picture(prepared, sample), samples.to_picture(values, sample)
    rmse = samples.pixel_errors(np.square(prepared - values).sum(), [sample]).item()
    unit, span = analysis.dataset.unit, analysis.contrast.high - analysis.contrast.low
    peak = 1 if analysis.samples.pixels.itemsize == 1 else span
    return Reconstruction(k, original, rebuilt, unit * rmse, unit * peak)


def limit(analysis: Analysis) -> Rank:
    """The highest k at which a sample can be rebuilt without solving again."""
    return analysis.model.made if analysis.stand_in else analysis.model.computed


def strip_ranks(analysis: Analysis, k: Rank) -> list[tuple[Rank, str]]:
    """k = 1, 3, the current k and all, ascending and without repeats, each with its caption."""
    most, model = limit(analysis), analysis.model
    ranks = sorted({*(tuple(min(count, side) for side in most) for count in (1, 3)), k, most})
    whole = most == model.computed and model.spectrum.complete
    return [
        (rank, f"all {rank_text(rank)}" if whole and rank == most else f"k = {rank_text(rank)}")
        for rank in ranks
    ]
