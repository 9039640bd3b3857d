"""A component of vectors has no picture. The images at its two ends stand for it, with where it responds."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.plotting.thumbnails import arrange_in_rows, short_name, thumbnail
from engine.core.dataset import Array, Box
from engine.core.progress import Progress
from engine.features.network.graph import PATCHES_PER_SIDE
from engine.features.network.patches import lacks_patches, with_patches
from engine.figures import drawing as d
from engine.figures.overlays import draw_heat_map, make_montage
from engine.pipeline.result import Analysis

IMAGES_PER_END, MAX_HEAT_MAP_COMPONENTS = 3, 24  # images at each end, and the components that get heat maps


@dataclass(frozen=True, eq=False)
class ComponentExtremes:
    analysis: Analysis
    heat_maps: dict[tuple[int, int], Array]  # by component and sample: (GRID, GRID), from about −1 to 1
    boxes: dict[int, Box]  # For each sample with a heat map, this is the part of the image that it covers.

    def samples(self, index: int) -> list[int]:
        """From the lowest score up, and on up to the highest. For −1, those nearest the mean."""
        if index < 0:
            return list(np.argsort(self.analysis.model.energy)[:4].tolist())
        order, count = (
            np.argsort(self.analysis.model.scores[:, index]),
            min(IMAGES_PER_END, len(self.analysis) // 2),
        )
        return [*order[:count].tolist(), *order[-count:].tolist()]

    @property
    def explanation(self) -> str:
        what = "Each component by the images with its lowest score (left) and its highest (right)"
        if lacks_patches(self.analysis.inputs):
            return f"{what}. Heat maps need the original images and the network"
        if not self.heat_maps:
            return what
        first = f", for the first {MAX_HEAT_MAP_COMPONENTS}," * (
            self.analysis.model.n_computed[0] > MAX_HEAT_MAP_COMPONENTS
        )
        return f"{what}. Below them{first} is where it responds"

    def mosaic(self, index: int) -> Array:
        """Four small pictures in one. Without heat maps, the next two from the ends are below."""
        samples = self.samples(index)
        above = [samples[0], samples[-1]]
        below = [samples[1], samples[-2]] if len(samples) > 3 else above
        mapped = (index, samples[0]) in self.heat_maps
        return make_montage(
            [
                [thumbnail(self.analysis, one) for one in above],
                [self._thumbnail_with_heat_map(index, one) for one in above]
                if mapped
                else [thumbnail(self.analysis, one) for one in below],
            ]
        )

    def sheet(self, index: int) -> d.ContactSheet:
        analysis, samples = self.analysis, self.samples(index)
        scores = [[f"{analysis.model.scores[one, index]:+.2f}"] * (index >= 0) for one in samples]
        rows = [
            [
                d.Tile(thumbnail(analysis, one), (short_name(analysis.file(one)), *score))
                for one, score in zip(samples, scores, strict=True)
            ]
        ]
        if (index, samples[0]) in self.heat_maps:
            rows.append([d.Tile(self._thumbnail_with_heat_map(index, one)) for one in samples])
        return arrange_in_rows(rows)

    def _thumbnail_with_heat_map(self, index: int, sample: int) -> Array:
        return draw_heat_map(
            thumbnail(self.analysis, sample),
            self.boxes[sample],
            self.heat_maps[index, sample],
            -1,
            1,
            "puor",
        )


def find_extremes(analysis: Analysis, progress: Progress) -> ComponentExtremes:
    """The mean of an image's heat map is, but for a factor, what its patches add to its score."""
    ends, vectors, model = ComponentExtremes(analysis, {}, {}), with_patches(analysis.inputs), analysis.model
    if vectors is None:
        return ends
    shown = [ends.samples(index) for index in range(min(MAX_HEAT_MAP_COMPONENTS, model.n_computed[0]))]
    samples, half = np.unique(shown), vectors.size // 2
    weights, responses = model.filters(len(shown))[:, half:], {}
    for sample, patches in zip(
        samples.tolist(), vectors.patches(samples, "Mapping the components", progress), strict=True
    ):
        scaled = patches / (np.sqrt(2) * np.linalg.norm(patches.mean(axis=0)))
        responses[sample] = (scaled - model.mean[half:]) @ weights.T
        ends.boxes[sample] = vectors.network_input.visible_box(sample)
    for index, own in enumerate(shown):
        maps = np.array(
            [responses[sample][:, index].reshape(PATCHES_PER_SIDE, PATCHES_PER_SIDE) for sample in own]
        )
        maps /= np.quantile(np.abs(maps), 0.98) or 1
        ends.heat_maps.update(((index, sample), one) for sample, one in zip(own, maps, strict=True))
    return ends
