"""A few plain sentences on what the analysis shows, and what to try next."""

from dataclasses import dataclass

from engine.analysis.guidance.advice import give_advice, measure_agreement
from engine.analysis.options import View
from engine.analysis.tool import Tool
from engine.core.phrases import format_percent
from engine.core.progress import Progress
from engine.features.kinds import describe_features
from engine.figures.drawing import join_sentences
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis


@dataclass(frozen=True)
class Overview:
    text: str
    next_step: str  # "recipes", "time courses", "recognition", "axes", "build-up" or "component"


def write_overview(analysis: Analysis, _view: View, progress: Progress) -> Overview:
    said, series, found = (
        [_variance_sentence(analysis)],
        is_recording(analysis),
        measure_agreement(analysis, analysis.k, progress),
    )
    if advised := give_advice(analysis, progress, found):
        return Overview(join_sentences(*said, advised, "Another recipe may suit them better"), "recipes")
    if series:  # where a sample's nearest is the next frame, whatever its class
        return Overview(
            join_sentences(*said, "They form a series, so see how each score runs along it"), "time courses"
        )
    if found:
        # A sample and its nearest are often each other's, and then count twice: hence the margin.
        above = (
            found.n_correct / found.n_queries - 2 * (found.n_correct / found.n_queries - found.interval[0])
            > found.chance
        )
        said += [
            f"At {found.text}" if above else "Nearest neighbours are not shown to share a class beyond chance"
        ]
        if above and analysis.has_originals:
            return Overview(
                join_sentences(*said, f"Test that on held-out {analysis.noun}s next"), "recognition"
            )
    if not analysis.has_images:
        return Overview(join_sentences(*said, "Next, see the axes among the table's own columns"), "axes")
    if analysis.components_are_images:
        return Overview(
            join_sentences(*said, "Click an image, and watch it being built up from the mean"), "build-up"
        )
    return Overview(
        join_sentences(*said, "Next, see which images lie at each end of a component"), "component"
    )


def _variance_sentence(analysis: Analysis) -> str:
    method, what = analysis.method, f"these {analysis.format_count(len(analysis))}"
    kept = format_percent(analysis.variance_kept)
    if not analysis.features_are_pixels:
        what = f"the {describe_features(analysis.settings.features).plural} of {what}"
    text = f"At k = {analysis.k_text}, {method.title} keeps {kept} of the variance of {what}"
    if method.has_matrix_scores or method.variance_note or analysis.skipped or analysis.k[-1] < 3:
        return text
    return f"{text}; the first two components alone keep {format_percent(analysis.model.spectrum.ccr[1])}"


TOOL = Tool(
    write_overview,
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
