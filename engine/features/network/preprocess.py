"""What the network sees of a sample: its whole picture from the source, or its object, or the region."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from engine.core.dataset import Array, Box, LoadOriginal
from engine.core.setting_types import Region
from engine.features.network import weights
from engine.features.network.graph import INPUT_SIDE_PIXELS
from engine.features.network.inference import IMAGENET_MEAN
from engine.features.objects.specimens import render_posed_object
from engine.features.origin import SampleOrigin
from engine.features.preparation import region_mask
from engine.features.warping import channels_to_grey, map_onto_box, required_size, to_float_pixels, warp_image
from engine.sources.originals import compute_covered_box, get_original_sizes, get_originals

PREPROCESSING_VERSION = 1
"""Raise it with any change that gives other vectors, so that cached ones are not taken for them."""


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """A `place` is an index into the origin's rows."""

    origin: SampleOrigin

    @cached_property
    def original_sizes(self) -> Array:
        """(M, 2) the widths and heights in the source, for all the data set's rows."""
        return get_original_sizes(self.origin.dataset)

    @property
    def _is_converted_to_grey(self) -> bool:
        """Whether colours or channels of the source are left out."""
        dataset = self.origin.dataset
        return len(dataset.shape) == 2 and bool(dataset.stats.color_count or dataset.stats.band_count)

    def visible_box(self, place: int) -> Box:
        """What is seen of the prepared picture, in its pixels. Padding is not."""
        height, width = self.origin.dataset.shape[:2]
        if region := self.origin.settings.region:
            return region.x, region.y, region.x + region.width, region.y + region.height
        if self.origin.specimens:
            return 0, 0, width, height
        own = self.original_sizes[self.origin.rows[place]]
        corners = np.linalg.solve(self._prepared_to_source(place), [[0, own[0]], [0, own[1]], [1, 1]])[:2].T
        left, top, right, bottom = corners.clip(0, (width, height)).ravel().tolist()
        return left, top, right, bottom

    def _prepared_to_source(self, place: int) -> Array:
        row, shape = self.origin.rows[place], self.origin.dataset.shape
        if self.origin.specimens:
            return np.asarray(self.origin.specimens.maps[row])
        return map_onto_box(
            compute_covered_box(self.original_sizes[row], shape, self.origin.settings.fit), shape[1::-1]
        )

    def _input_to_source(self, place: int) -> Array:
        """From the network's input to the source."""
        return np.asarray(
            (
                self._prepared_to_source(place)
                @ map_onto_box(self.visible_box(place), (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS))
            ).round(7)
            + 0.0
        )

    def cache_keys(self) -> Iterator[bytes]:
        """For each place: equal just if the network is given the same."""
        dataset, settings, specimens = self.origin.dataset, self.origin.settings, self.origin.specimens
        how = (
            PREPROCESSING_VERSION,
            weights.SHA256,
            self._is_converted_to_grey,
            settings.region and settings.region.shape,
        )
        prints = get_originals(dataset, settings.fit).fingerprints(self.origin.rows)
        for place, fingerprint in enumerate(prints):
            digest = hashlib.sha256(repr(how).encode() + fingerprint + self._input_to_source(place).tobytes())
            if specimens:
                digest.update(specimens.silhouettes[self.origin.rows[place]].tobytes())
                digest.update(
                    specimens.reference_pose.background.tobytes() + dataset.pixels.dtype.str.encode()
                )
            yield digest.digest()

    def input_loaders(self, places: Array) -> Iterator[Callable[[], Array]]:
        """For ascending places, what makes each input on any thread: (SIDE, SIDE, 3) from 0 to 1."""
        loaders = get_originals(self.origin.dataset, self.origin.settings.fit).loaders(
            self.origin.rows[places]
        )
        return (
            partial(self._load_input, place, load)
            for place, load in zip(places.tolist(), loaders, strict=True)
        )

    def _load_input(self, place: int, load: LoadOriginal) -> Array:
        dataset, settings, row = self.origin.dataset, self.origin.settings, int(self.origin.rows[place])
        if specimens := self.origin.specimens:
            values = render_posed_object(
                specimens,
                row,
                load,
                dataset,
                map_onto_box(self.visible_box(place), (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS)),
                (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS),
            )
            deep = dataset.pixels.itemsize > 1
        else:
            whole = load(required_size(matrix := self._input_to_source(place), self.original_sizes[row]))
            values, deep = to_float_pixels(whole), whole.pixels.itemsize > 1
            values = warp_image(
                values, whole.box, matrix, (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS), values.mean(axis=(0, 1))
            )
        channels = values.shape[2]
        if self._is_converted_to_grey or channels > 3:
            values = channels_to_grey(values, not dataset.stats.band_count)
        elif channels == 2:  # green and magenta, as they are shown
            values = values[..., [1, 0, 1]]
        if deep:  # such values have no white of their own, and one taken from the set would change with it
            low, high = np.quantile(values, (0.001, 0.999))
            values = (values - low) / ((high - low) or 1)
        values = np.broadcast_to(values.clip(0, 1), (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS, 3))
        if settings.region and settings.region.shape == "ellipse":
            return np.where(
                region_mask(Region("ellipse", 0, 0, INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS), values.shape)[
                    ..., None
                ],
                values,
                IMAGENET_MEAN,
            )
        return values
