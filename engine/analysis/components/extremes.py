"""The images with the lowest and highest scores on each component of an embedding.

Such a component has no eigenimage, so these images represent it. Heat maps show which parts of each image
raise or lower its score.
"""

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

IMAGES_PER_END = 3  # The number of images shown at each end (lowest and highest scores) of a component.
MAX_HEAT_MAP_COMPONENTS = 24


@dataclass(frozen=True, eq=False)
class ComponentExtremes:
    analysis: Analysis
    # The heat map of each (component, sample) pair. It has one value per patch, between about −1 and 1.
    heat_maps: dict[tuple[int, int], Array]
    boxes: dict[int, Box]  # The part of each sample's image that its heat map covers.

    def samples(self, index: int) -> list[int]:
        """Return the samples with the lowest and highest scores on a component, in ascending order.

        For index −1, return the samples that are nearest to the mean.
        """
        if index < 0:
            return list(np.argsort(self.analysis.model.energy)[:4].tolist())
        order = np.argsort(self.analysis.model.scores[:, index])
        count = min(IMAGES_PER_END, len(self.analysis) // 2)
        return [*order[:count].tolist(), *order[-count:].tolist()]

    @property
    def explanation(self) -> str:
        what = "Each component by the images with its lowest score (left) and its highest (right)"
        if lacks_patches(self.analysis.inputs):
            return f"{what}. Heat maps need the original images and the network"
        if not self.heat_maps:
            return what
        first = (
            f", for the first {MAX_HEAT_MAP_COMPONENTS},"
            if self.analysis.model.n_computed[0] > MAX_HEAT_MAP_COMPONENTS
            else ""
        )
        return f"{what}. Below them{first} is where it responds"

    def mosaic(self, index: int) -> Array:
        """Return a 2×2 mosaic whose top row has the images with the lowest and the highest score.

        The bottom row has their heat maps. Without heat maps, it has the images with the second lowest and
        the second highest score.
        """
        samples = self.samples(index)
        above = [samples[0], samples[-1]]
        below = [samples[1], samples[-2]] if len(samples) > 3 else above
        has_heat_maps = (index, samples[0]) in self.heat_maps
        return make_montage(
            [
                [thumbnail(self.analysis, sample) for sample in above],
                [self._thumbnail_with_heat_map(index, sample) for sample in above]
                if has_heat_maps
                else [thumbnail(self.analysis, sample) for sample in below],
            ]
        )

    def sheet(self, index: int) -> d.ContactSheet:
        analysis = self.analysis
        samples = self.samples(index)
        scores = [
            [f"{analysis.model.scores[sample, index]:+.2f}"] if index >= 0 else [] for sample in samples
        ]
        rows = [
            [
                d.Tile(thumbnail(analysis, sample), (short_name(analysis.file(sample)), *score))
                for sample, score in zip(samples, scores, strict=True)
            ]
        ]
        if (index, samples[0]) in self.heat_maps:
            rows.append([d.Tile(self._thumbnail_with_heat_map(index, sample)) for sample in samples])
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
    """Find the images with the lowest and highest scores on each component, and compute their heat maps.

    A heat map shows how much each patch adds to the image's score. The map's mean is proportional to the sum
    of these contributions.
    """
    extremes = ComponentExtremes(analysis, {}, {})
    embeddings = with_patches(analysis.inputs)
    model = analysis.model
    if embeddings is None:
        return extremes
    shown = [extremes.samples(index) for index in range(min(MAX_HEAT_MAP_COMPONENTS, model.n_computed[0]))]
    samples = np.unique(shown)
    half = embeddings.size // 2
    weights = model.filters(len(shown))[:, half:]
    responses = {}
    for sample, patches in zip(
        samples.tolist(), embeddings.patches(samples, "Mapping the components", progress), strict=True
    ):
        scaled = patches / (np.sqrt(2) * np.linalg.norm(patches.mean(axis=0)))
        responses[sample] = (scaled - model.mean[half:]) @ weights.T
        extremes.boxes[sample] = embeddings.network_input.visible_box(sample)
    for index, end_samples in enumerate(shown):
        maps = np.array(
            [
                responses[sample][:, index].reshape(PATCHES_PER_SIDE, PATCHES_PER_SIDE)
                for sample in end_samples
            ]
        )
        maps /= np.quantile(np.abs(maps), 0.98) or 1
        extremes.heat_maps.update(
            ((index, sample), heat_map) for sample, heat_map in zip(end_samples, maps, strict=True)
        )
    return extremes
