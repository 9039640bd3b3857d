"""Figures that show the images before and after preparation, and the region on the mean image."""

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
    """Return the mean image, shape (H, W, 3) uint8.

    The mean includes the pixels outside the region. If alignment is on, it is the mean of the aligned images.
    """
    unmasked = Samples(analysis.images.pixels, analysis.images.rows)
    return analysis.contrast.to_rgb(compute_mean(unmasked, progress).reshape(unmasked.shape))


TOOL = Tool(
    compute_mean_image,
    lambda analysis, view: (analysis.images, analysis.contrast),
    name="preparation",
    applies_to=lambda analysis: analysis.has_images,
)


@TOOL.figure("region", "Region")
def region_figure(analysis: Analysis, view: View, mean: Array) -> d.Drawing:
    region = analysis.settings.region
    (height, width) = mean.shape[:2]
    image = np.where(region_mask(region, mean.shape)[..., None], mean, mean // 3) if region else mean
    x, y = d.Axis(range=(0, width), kind="bare"), d.Axis(range=(height, 0), kind="bare")
    note = f"The mean image, dimmed outside the region {region}." if region else "The mean image."
    return d.Drawing.of(
        d.Plot((d.Raster(image, (0, width), (height, 0)),), x, y, equal=True), note=note, brief=""
    )


@TOOL.figure("preparation", "Before and after preparing")
def preparation_figure(analysis: Analysis, view: View, _: Array) -> d.Drawing:
    """Draw images before and after preparation.

    These are the selected images and some others from across the set.
    """
    others = np.linspace(0, len(analysis) - 1, PREVIEW_IMAGE_COUNT).astype(int)[1:].tolist()
    selection = view.selection
    shown = list(
        dict.fromkeys([selection.current, *view.figure_samples[:PREVIEW_IMAGE_COUNT].tolist(), *others])
    )[:PREVIEW_IMAGE_COUNT]
    unprepared = Samples(analysis.dataset.pixels, analysis.rows)
    shifts = analysis.images.shifts
    before = [
        d.Tile(thumbnail(analysis, sample, unprepared), (short_name(analysis.file(sample)),))
        for sample in shown
    ]
    captions = [
        () if shifts is None else (f"x {shifts[sample, 1]:+z.1f}, y {shifts[sample, 0]:+z.1f}",)
        for sample in shown
    ]
    settings = analysis.settings
    if shifts is None and (specimens := analysis.specimens):
        sizes, angles = (specimens.columns[title].numbers for title in (SIZE_COLUMN, ANGLE_COLUMN))
        assert sizes is not None and angles is not None
        captions = [(f"{sizes[row]:.0f} px, {angles[row]:z.0f}°",) for row in analysis.rows[shown]]
    rows = [
        before,
        [
            d.Tile(thumbnail(analysis, sample), caption)
            for sample, caption in zip(shown, captions, strict=True)
        ],
    ]
    titles = ["Before", "After"]
    if analysis.components_are_images and not analysis.features_are_pixels:
        titles.append(describe_features(settings.features).name.capitalize())
        rows.append(
            [
                d.Tile(thumbnail(analysis, sample, analysis.inputs, analysis.model_contrast))
                for sample in shown
            ]
        )
    return sheet_drawing(
        analysis,
        arrange_in_rows(rows, titles, wraps=True),
        "Each object is cut out and posed; below it are the size and the angle that it had"
        if settings.object and shifts is None
        else "",
        "Brightness and contrast are evened out" if settings.normalize else "",
        "Each image is moved into register, by pixels to the right and down" if settings.align else "",
        f"Only the region {settings.region} is analysed" if settings.region else "",
    )
