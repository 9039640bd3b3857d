"""The two samples of one cell of the distance matrix."""

from engine.export.figures import Drawing
from engine.export.results.tiles import in_rows, sample_tile, sheet_drawing
from engine.result import Analysis


def pair_figure(analysis: Analysis, samples: tuple[int, int], distance: str) -> Drawing:
    tiles = [sample_tile(analysis, sample) for sample in samples]
    return sheet_drawing(analysis, "pair", "Two samples and their distance", in_rows([tiles]), f"{distance}.")
