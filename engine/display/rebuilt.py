"""A reconstruction as pictures."""

from dataclasses import dataclass

from engine.analysis.reconstruction import Reconstruction, reconstruct, strip_ranks
from engine.dataset import Array
from engine.display.pictures import signed
from engine.display.samples import show
from engine.progress import Progress
from engine.result import Analysis, rank_text
from engine.settings import Rank

Pictures = list[tuple[Array, str]]
"""(H, W, 3) uint8, each with its caption."""


def original_name(analysis: Analysis) -> str:
    return "Original" if analysis.samples.shifts is None else "Aligned"


@dataclass(frozen=True, eq=False)
class Rebuilt:
    reconstruction: Reconstruction
    pictures: Pictures  # the original, the reconstruction and the difference
    color_map: str  # of the difference
    limit: float  # the difference at either end of that map, in the source's units

    @classmethod
    def of(cls, analysis: Analysis, result: Reconstruction, new: bool = False) -> "Rebuilt":
        # A fixed scale lets the difference be seen to fade as k grows.
        limit = (analysis.contrast.high - analysis.contrast.low) / 2
        color_map = "color" if result.original.ndim == 3 else "puor"
        pictures = [
            (
                show(analysis, result.original),
                "Thumbnail" if analysis.stand_in and not new else original_name(analysis),
            ),
            (show(analysis, result.rebuilt), f"k = {rank_text(result.k)}"),
        ]
        if not analysis.is_table:
            pictures.append((signed(result.difference, limit, color_map), "Difference"))
        return cls(result, pictures, color_map, analysis.dataset.unit * limit)


def strip(analysis: Analysis, sample: int, k: Rank, progress: Progress) -> Pictures:
    """The sample at k = 1, 3, the current k and all."""
    pictures = []
    for rank, caption in strip_ranks(analysis, k):
        progress("", 0, 0)
        pictures.append((show(analysis, reconstruct(analysis, sample, rank).rebuilt), caption))
    return pictures
