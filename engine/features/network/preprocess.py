"""The network's input for each sample: its original image, its posed object, or the region."""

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

# Increase this number whenever a code change alters the vectors, so that old cached vectors are not used.
PREPROCESSING_VERSION = 1


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """Makes the images that the network is given. Each `index` below is an index into `origin.rows`."""

    origin: SampleOrigin

    @cached_property
    def original_sizes(self) -> Array:
        """The width and height of the original image for every row of the data set, shape (M, 2)."""
        return get_original_sizes(self.origin.dataset)

    @property
    def _is_converted_to_grey(self) -> bool:
        """Whether the data set is analysed in grey although its source has colours or several channels."""
        dataset = self.origin.dataset
        return len(dataset.shape) == 2 and bool(dataset.stats.color_count or dataset.stats.band_count)

    def visible_box(self, index: int) -> Box:
        """Return the box that the network sees, in pixels of the prepared image. It excludes padding."""
        height, width = self.origin.dataset.shape[:2]
        if region := self.origin.settings.region:
            return region.x, region.y, region.x + region.width, region.y + region.height
        if self.origin.specimens:
            return 0, 0, width, height
        original_size = self.original_sizes[self.origin.rows[index]]
        corners = np.linalg.solve(
            self._prepared_to_source(index), [[0, original_size[0]], [0, original_size[1]], [1, 1]]
        )[:2].T
        left, top, right, bottom = corners.clip(0, (width, height)).ravel().tolist()
        return left, top, right, bottom

    def _prepared_to_source(self, index: int) -> Array:
        """Return the affine matrix from the prepared image's coordinates to the original image's."""
        row = self.origin.rows[index]
        shape = self.origin.dataset.shape
        if self.origin.specimens:
            return np.asarray(self.origin.specimens.maps[row])
        return map_onto_box(
            compute_covered_box(self.original_sizes[row], shape, self.origin.settings.fit), shape[1::-1]
        )

    def _input_to_source(self, index: int) -> Array:
        """Return the affine matrix from the coordinates of the network's input to the original image's."""
        return np.asarray(
            (
                self._prepared_to_source(index)
                @ map_onto_box(self.visible_box(index), (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS))
            ).round(7)
            + 0.0
        )

    def cache_keys(self) -> Iterator[bytes]:
        """Yield a hash for each sample. Two hashes are equal only if the network gets the same input."""
        dataset = self.origin.dataset
        settings = self.origin.settings
        specimens = self.origin.specimens
        options = (
            PREPROCESSING_VERSION,
            weights.SHA256,
            self._is_converted_to_grey,
            settings.region and settings.region.shape,
        )
        fingerprints = get_originals(dataset, settings.fit).fingerprints(self.origin.rows)
        for index, fingerprint in enumerate(fingerprints):
            digest = hashlib.sha256(
                repr(options).encode() + fingerprint + self._input_to_source(index).tobytes()
            )
            if specimens:
                digest.update(specimens.silhouettes[self.origin.rows[index]].tobytes())
                digest.update(
                    specimens.reference_pose.background.tobytes() + dataset.pixels.dtype.str.encode()
                )
            yield digest.digest()

    def input_loaders(self, indices: Array) -> Iterator[Callable[[], Array]]:
        """Return one loading function for each index. The indices must be in ascending order.

        Any thread may call the functions. Each returns a square RGB image with values from 0 to 1.
        """
        loaders = get_originals(self.origin.dataset, self.origin.settings.fit).loaders(
            self.origin.rows[indices]
        )
        return (
            partial(self._load_input, index, load)
            for index, load in zip(indices.tolist(), loaders, strict=True)
        )

    def _load_input(self, index: int, load: LoadOriginal) -> Array:
        dataset = self.origin.dataset
        settings = self.origin.settings
        row = int(self.origin.rows[index])
        if specimens := self.origin.specimens:
            values = render_posed_object(
                specimens,
                row,
                load,
                dataset,
                map_onto_box(self.visible_box(index), (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS)),
                (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS),
            )
            has_high_bit_depth = dataset.pixels.itemsize > 1
        else:
            matrix = self._input_to_source(index)
            original = load(required_size(matrix, self.original_sizes[row]))
            values = to_float_pixels(original)
            has_high_bit_depth = original.pixels.itemsize > 1
            values = warp_image(
                values, original.box, matrix, (INPUT_SIDE_PIXELS, INPUT_SIDE_PIXELS), values.mean(axis=(0, 1))
            )
        channels = values.shape[2]
        if self._is_converted_to_grey or channels > 3:
            values = channels_to_grey(values, not dataset.stats.band_count)
        elif channels == 2:  # Two channels become green and magenta, as they do on the screen.
            values = values[..., [1, 0, 1]]
        # Values with more than 8 bits have no standard white level, so each image is scaled by its own range.
        # The range of the whole set is not used, because it changes when images are added or removed.
        if has_high_bit_depth:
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
