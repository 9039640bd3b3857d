"""Save and restore the objects and the features of an analysis."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from engine.core.dataset import Array, Dataset
from engine.core.memory import allocate
from engine.core.progress import Progress
from engine.features.kinds import get_extractor
from engine.features.objects.specimens import (
    DOUBTS,
    ReferencePose,
    Specimens,
    cut_out_objects,
    outline_and_pose,
)
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples
from engine.pipeline.result import Analysis
from engine.saved.container import Container, require
from engine.settings import Settings

# The arrays of `Specimens` that have an entry for every row of the data set. This maps each array's name to
# the shape of one entry.
_OBJECT_ARRAY_SHAPES = {"own": (2,), "poses": (4,), "maps": (3, 3), "doubts": (len(DOUBTS),)}


def feature_arrays(analysis: Analysis) -> dict[str, Array]:
    """Return the object and feature arrays to save. Each key is the array's name in the file."""
    arrays = {}
    if specimens := analysis.specimens:
        framing = specimens.reference_pose
        arrays = {f"objects/{name}": getattr(specimens, name) for name in _OBJECT_ARRAY_SHAPES}
        arrays["objects/scale_and_size"] = np.array([framing.scale, framing.size])
        arrays["objects/rings"], arrays["objects/ground"] = framing.rings, framing.background
        # Only the analysed samples' silhouettes are saved, so that the file does not reveal left-out images.
        arrays["objects/silhouettes"] = specimens.silhouettes[analysis.rows]
        if specimens.outlined_by is not None:
            arrays["objects/outlined_by"] = specimens.outlined_by
    features = get_extractor(analysis.settings.features).save(analysis.inputs)
    return arrays | {f"features/{name}": array for name, array in features.items()}


@dataclass(frozen=True)
class _FeatureArrays:
    """The arrays in the file's `features` folder. An extractor reads them to restore its features."""

    file: Container

    def has(self, name: str) -> bool:
        return self.file.has(f"features/{name}")

    def array(self, name: str, dtype: str | None, *shape: int | range) -> Array:
        return self.file.array(f"features/{name}", dtype, *shape)


@dataclass(frozen=True, eq=False)
class SavedFeatures:
    """The objects and the features as they were read from a saved analysis."""

    # The saved objects. They have no pixels, and only the analysed samples have silhouettes.
    specimens: Specimens | None
    arrays: dict[str, Array]  # The arrays that the feature extractor saved.

    @classmethod
    def read(
        cls, file: Container, settings: Settings, shape: tuple[int, ...], count: int, rows: Array
    ) -> SavedFeatures:
        specimens = None
        if settings.object:
            from engine.features.objects.pose import RINGS, SPOKES

            per_row = {
                name: file.array(f"objects/{name}", "<f8", count, *sides)
                for name, sides in _OBJECT_ARRAY_SHAPES.items()
            }
            scale, size = file.array("objects/scale_and_size", "<f8", 2).tolist()
            determinants = np.abs(np.linalg.det(per_row["maps"].clip(-1e9, 1e9)))
            require(
                1e-6 < scale < 1e6 and size > 0 and (per_row["poses"][rows, 2] > 0).all(), "objects/poses"
            )
            require(np.abs(per_row["maps"]).max() < 1e9 and determinants.min() > 1e-12, "objects/maps")
            require(1 <= per_row["own"].min() <= per_row["own"].max() < 1e9, "objects/own")
            rings = file.array("objects/rings", "<f4", RINGS + 1, SPOKES)
            framing = ReferencePose(scale, size, rings, file.array("objects/ground", "<f8", prod(shape[2:])))
            silhouettes = file.array("objects/silhouettes", "u1", len(rows), *shape[:2])
            specimens = Specimens(framing, **per_row, silhouettes=silhouettes, pixels=np.empty(0))
            if file.has("objects/outlined_by"):
                specimens = replace(specimens, outlined_by=file.array("objects/outlined_by", "u1", count))
        feature_shape = file.manifest().model.shape or shape
        arrays = get_extractor(settings.features).read(_FeatureArrays(file), len(rows), feature_shape)
        return cls(specimens, arrays)

    def restore_objects(
        self, dataset: Dataset, rows: Array, saved_rows: Array, settings: Settings, progress: Progress
    ) -> Specimens | None:
        """Return the objects of every row.

        The analysed samples get their saved objects. For the other rows, the objects are detected again, if
        the original images are available.
        """
        if (saved := self.specimens) is None:
            return None
        count = len(dataset.files)
        if dataset.saved_thumbnails:
            restored = replace(saved, silhouettes=allocate((count, *dataset.shape[:2]), np.uint8))
            restored.silhouettes[...] = 0
        else:
            restored = outline_and_pose(
                dataset, settings, progress, saved.reference_pose, np.setdiff1d(np.arange(count), rows)
            )
            for name in _OBJECT_ARRAY_SHAPES:
                getattr(restored, name)[rows] = getattr(saved, name)[saved_rows]
            if restored.outlined_by is not None and saved.outlined_by is not None:
                restored.outlined_by[rows] = saved.outlined_by[saved_rows]
        restored.silhouettes[rows] = saved.silhouettes
        return cut_out_objects(restored, dataset, settings, progress)

    def restore_features(self, images: Samples, origin: SampleOrigin, progress: Progress) -> Samples:
        return get_extractor(origin.settings.features).load(self.arrays, images, origin)
