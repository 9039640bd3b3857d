"""What the network sees of a sample: its whole picture from the source, or its object, or the region."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from engine.core.dataset import Array, Box, Load
from engine.core.setting_types import Region
from engine.features.network import weights
from engine.features.network.graph import SIDE
from engine.features.network.inference import MEAN
from engine.features.objects.specimens import posed
from engine.features.origin import Origin
from engine.features.preparation import region_mask
from engine.features.warping import enough, in_grey, onto, values_of, warped
from engine.sources.originals import covered, own_sizes, wholes_of

RECIPE = 1
"""Raise it with any change that gives other vectors, so that cached ones are not taken for them."""


@dataclass(frozen=True, eq=False)
class Sight:
    """A `place` is an index into the origin's rows."""

    origin: Origin

    @cached_property
    def own(self) -> Array:
        """(M, 2) the widths and heights in the source, for all the data set's rows."""
        return own_sizes(self.origin.dataset)

    @property
    def _greyed(self) -> bool:
        """Whether colours or channels of the source are left out."""
        dataset = self.origin.dataset
        return len(dataset.shape) == 2 and bool(dataset.found.colored or dataset.found.bands)

    def box(self, place: int) -> Box:
        """What is seen of the prepared picture, in its pixels. Padding is not."""
        height, width = self.origin.dataset.shape[:2]
        if region := self.origin.settings.region:
            return region.x, region.y, region.x + region.width, region.y + region.height
        if self.origin.specimens:
            return 0, 0, width, height
        own = self.own[self.origin.rows[place]]
        corners = np.linalg.solve(self._to_source(place), [[0, own[0]], [0, own[1]], [1, 1]])[:2].T
        left, top, right, bottom = corners.clip(0, (width, height)).ravel().tolist()
        return left, top, right, bottom

    def _to_source(self, place: int) -> Array:
        row, shape = self.origin.rows[place], self.origin.dataset.shape
        if self.origin.specimens:
            return np.asarray(self.origin.specimens.maps[row])
        return onto(covered(self.own[row], shape, self.origin.settings.fit), shape[1::-1])

    def _matrix(self, place: int) -> Array:
        """From the network's input to the source."""
        return np.asarray((self._to_source(place) @ onto(self.box(place), (SIDE, SIDE))).round(7) + 0.0)

    def keys(self) -> Iterator[bytes]:
        """For each place: equal just if the network is given the same."""
        dataset, settings, specimens = self.origin.dataset, self.origin.settings, self.origin.specimens
        how = RECIPE, weights.SHA256, self._greyed, settings.region and settings.region.shape
        prints = wholes_of(dataset, settings.fit).fingerprints(self.origin.rows)
        for place, fingerprint in enumerate(prints):
            digest = hashlib.sha256(repr(how).encode() + fingerprint + self._matrix(place).tobytes())
            if specimens:
                digest.update(specimens.silhouettes[self.origin.rows[place]].tobytes())
                digest.update(specimens.framing.ground.tobytes() + dataset.pixels.dtype.str.encode())
            yield digest.digest()

    def pictures(self, places: Array) -> Iterator[Callable[[], Array]]:
        """For ascending places, what makes each input on any thread: (SIDE, SIDE, 3) from 0 to 1."""
        loaders = wholes_of(self.origin.dataset, self.origin.settings.fit).loaders(self.origin.rows[places])
        return (
            partial(self._picture, place, load) for place, load in zip(places.tolist(), loaders, strict=True)
        )

    def _picture(self, place: int, load: Load) -> Array:
        dataset, settings, row = self.origin.dataset, self.origin.settings, int(self.origin.rows[place])
        if specimens := self.origin.specimens:
            values = posed(specimens, row, load, dataset, onto(self.box(place), (SIDE, SIDE)), (SIDE, SIDE))
            deep = dataset.pixels.itemsize > 1
        else:
            whole = load(enough(matrix := self._matrix(place), self.own[row]))
            values, deep = values_of(whole), whole.pixels.itemsize > 1
            values = warped(values, whole.box, matrix, (SIDE, SIDE), values.mean(axis=(0, 1)))
        channels = values.shape[2]
        if self._greyed or channels > 3:
            values = in_grey(values, not dataset.found.bands)
        elif channels == 2:  # green and magenta, as they are shown
            values = values[..., [1, 0, 1]]
        if deep:  # such values have no white of their own, and one taken from the set would change with it
            low, high = np.quantile(values, (0.001, 0.999))
            values = (values - low) / ((high - low) or 1)
        values = np.broadcast_to(values.clip(0, 1), (SIDE, SIDE, 3))
        if settings.region and settings.region.shape == "ellipse":
            return np.where(
                region_mask(Region("ellipse", 0, 0, SIDE, SIDE), values.shape)[..., None], values, MEAN
            )
        return values
