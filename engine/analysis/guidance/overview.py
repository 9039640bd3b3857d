"""A few plain sentences on what the analysis shows, and what to try next."""

from dataclasses import dataclass

from engine.analysis.guidance.advice import advice, agreement
from engine.analysis.options import View
from engine.analysis.tool import Tool
from engine.core.phrases import percent
from engine.core.progress import Progress
from engine.features.kinds import describe_features
from engine.figures.drawing import sentences
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis


@dataclass(frozen=True)
class Overview:
    text: str
    next: str  # "recipes", "time courses", "recognition", "axes", "build-up" or "component"


def overview(analysis: Analysis, _view: View, progress: Progress) -> Overview:
    said, series, found = (
        [_variance(analysis)],
        is_recording(analysis),
        agreement(analysis, analysis.k, progress),
    )
    if advised := advice(analysis, progress, found):
        return Overview(sentences(*said, advised, "Another recipe may suit them better"), "recipes")
    if series:  # where a sample's nearest is the next frame, whatever its class
        return Overview(
            sentences(*said, "They form a series, so see how each score runs along it"), "time courses"
        )
    if found:
        # A sample and its nearest are often each other's, and then count twice: hence the margin.
        above = found.right / found.asked - 2 * (found.right / found.asked - found.interval[0]) > found.chance
        said += [
            f"At {found.text}" if above else "Nearest neighbours are not shown to share a class beyond chance"
        ]
        if above and analysis.has_originals:
            return Overview(sentences(*said, f"Test that on held-out {analysis.noun}s next"), "recognition")
    if not analysis.has_pictures:
        return Overview(sentences(*said, "Next, see the axes among the table's own columns"), "axes")
    if analysis.pictorial:
        return Overview(
            sentences(*said, "Click an image, and watch it being built up from the mean"), "build-up"
        )
    return Overview(sentences(*said, "Next, see which images lie at each end of a component"), "component")


def _variance(analysis: Analysis) -> str:
    method, what = analysis.method, f"these {analysis.counted(len(analysis))}"
    kept = percent(analysis.variance_kept)
    if not analysis.features_are_pixels:
        what = f"the {describe_features(analysis.settings.features).plural} of {what}"
    text = f"At k = {analysis.k_text}, {method.title} keeps {kept} of the variance of {what}"
    if method.matrices or method.note or analysis.skipped or analysis.k[-1] < 3:
        return text
    return f"{text}; the first two components alone keep {percent(analysis.model.spectrum.ccr[1])}"


TOOL = Tool(
    overview,
    lambda analysis, view: (
        analysis.model,
        analysis.k,
        analysis.settings.threshold,
        analysis.settings.skip,
        analysis.classes,
        analysis.labels,
        analysis.settings.distance,
    ),
    name="overview",
)
