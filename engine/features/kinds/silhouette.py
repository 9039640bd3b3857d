"""Features that hold the shape of each object, without its colours."""

from engine.core.progress import Progress
from engine.features.kinds.extractor import FeatureDescription, ViewExtractor
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples


class SilhouetteExtractor(ViewExtractor):
    """Uses the objects' silhouettes as the features.

    A saved analysis stores the silhouettes with its objects, so they do not depend on the source.
    """

    def extract(self, images: Samples, origin: SampleOrigin, progress: Progress) -> Samples:
        assert origin.specimens is not None
        return Samples(origin.specimens.silhouettes, images.rows, mask=images.mask)

    def describe(self) -> FeatureDescription:
        return FeatureDescription(title="Silhouettes", name="silhouette", plural="silhouettes")
