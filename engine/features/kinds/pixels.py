"""The default features: the prepared pixel values, or the rows of a table."""

from engine.core.progress import Progress
from engine.features.kinds.extractor import FeatureDescription, ViewExtractor
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples


class PixelExtractor(ViewExtractor):
    """Uses the prepared images as the features.

    A saved analysis takes the pixels from its source, or from its thumbnails if the source is gone.
    """

    accepts_tables = True

    def extract(self, images: Samples, origin: SampleOrigin, progress: Progress) -> Samples:
        return images

    def describe(self) -> FeatureDescription:
        return FeatureDescription(title="Pixels", name="pixels", plural="pixel values")
