"""The objects' shapes, without their colours."""

from engine.core.progress import Progress
from engine.features.origin import Origin
from engine.features.samples import Samples


def extract(pictures: Samples, origin: Origin, progress: Progress) -> Samples:
    assert origin.specimens is not None
    return Samples(origin.specimens.silhouettes, pictures.rows, mask=pictures.mask)
