"""What preparing does to the images, and the region on their mean."""

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import arrange_in_rows, sheet_drawing, short_name, thumbnail
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.features.kinds import describe_features
from engine.features.objects.specimens import ANGLE_COLUMN, SIZE_COLUMN
from engine.features.preparation import region_mask
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.methods.solvers.gram import compute_mean
from engine.pipeline.result import Analysis

PREVIEW_IMAGE_COUNT = 6


def compute_mean_image(analysis: Analysis, _view: View, progress: Progress) -> Array:
    """The mean image (H, W, 3) uint8, also outside the region, and aligned if the samples are."""
    plain = Samples(analysis.images.pixels, analysis.images.rows)
    return analysis.contrast.to_rgb(compute_mean(plain, progress).reshape(plain.shape))


TOOL = Tool(
    compute_mean_image,
    lambda analysis, view: (analysis.images, analysis.contrast),
    name="preparation",
    applies_to=lambda analysis: analysis.has_images,
)


@TOOL.figure("region", "Region")
def region_figure(analysis: Analysis, view: View, mean: Array) -> d.Drawing:
    region, (height, width) = analysis.settings.region, mean.shape[:2]
    picture = np.where(region_mask(region, mean.shape)[..., None], mean, mean // 3) if region else mean
    x, y = d.Axis(range=(0, width), kind="bare"), d.Axis(range=(height, 0), kind="bare")
    note = f"The mean image, dimmed outside the region {region}." if region else "The mean image."
    return d.Drawing.of(
        d.Plot((d.Raster(picture, (0, width), (height, 0)),), x, y, equal=True), note=note, brief=""
    )


@TOOL.figure("preparation", "Before and after preparing")
def preparation_figure(analysis: Analysis, view: View, _: Array) -> d.Drawing:
    """The selected images, and others from across the set."""
    others, selection = (
        np.linspace(0, len(analysis) - 1, PREVIEW_IMAGE_COUNT).astype(int)[1:].tolist(),
        view.selection,
    )
    shown = list(
        dict.fromkeys([selection.current, *view.figure_samples[:PREVIEW_IMAGE_COUNT].tolist(), *others])
    )[:PREVIEW_IMAGE_COUNT]
    read, shifts = Samples(analysis.dataset.pixels, analysis.rows), analysis.images.shifts
    before = [d.Tile(thumbnail(analysis, one, read), (short_name(analysis.file(one)),)) for one in shown]
    moves = [
        () if shifts is None else (f"x {shifts[one, 1]:+z.1f}, y {shifts[one, 0]:+z.1f}",) for one in shown
    ]
    settings = analysis.settings
    if shifts is None and (specimens := analysis.specimens):
        sizes, angles = (specimens.columns[title].numbers for title in (SIZE_COLUMN, ANGLE_COLUMN))
        assert sizes is not None and angles is not None
        moves = [(f"{sizes[row]:.0f} px, {angles[row]:z.0f}°",) for row in analysis.rows[shown]]
    rows = [before, [d.Tile(thumbnail(analysis, one), move) for one, move in zip(shown, moves, strict=True)]]
    titles = ["Before", "After"]
    if analysis.components_are_images and not analysis.features_are_pixels:
        titles.append(describe_features(settings.features).name.capitalize())
        rows.append(
            [d.Tile(thumbnail(analysis, one, analysis.inputs, analysis.model_contrast)) for one in shown]
        )
    return sheet_drawing(
        analysis,
        arrange_in_rows(rows, titles, wraps=True),
        "Each object is cut out and posed; below it are the size and the angle that it had"
        * (settings.object and shifts is None),
        "Brightness and contrast are evened out" * settings.normalize,
        "Each image is moved into register, by pixels to the right and down" * settings.align,
        f"Only the region {settings.region} is analysed" if settings.region else "",
    )
