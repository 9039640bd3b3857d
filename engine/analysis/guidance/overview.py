"""The overview: a few plain sentences on what the analysis shows, and what to try next."""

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
    # The view to suggest: "recipes", "time courses", "recognition", "axes", "build-up" or "component".
    next_step: str


def write_overview(analysis: Analysis, _view: View, progress: Progress) -> Overview:
    sentences = [_variance_sentence(analysis)]
    series = is_recording(analysis)
    agreement = measure_agreement(analysis, analysis.k, progress)
    if advice := give_advice(analysis, progress, agreement):
        return Overview(join_sentences(*sentences, advice, "Another recipe may suit them better"), "recipes")
    # In a recording, a frame's nearest neighbour is the next frame, whatever its class. Neighbours with the
    # same class are therefore no evidence that the classes separate.
    if series:
        return Overview(
            join_sentences(*sentences, "They form a series, so see how each score runs along it"),
            "time courses",
        )
    if agreement:
        # Two samples are often each other's nearest neighbour. Such a pair is counted twice, and the
        # confidence margin is doubled to correct for this.
        accuracy = agreement.n_correct / agreement.n_queries
        beats_chance = accuracy - 2 * (accuracy - agreement.interval[0]) > agreement.chance
        sentences += [
            f"At {agreement.text}"
            if beats_chance
            else "Nearest neighbours are not shown to share a class beyond chance"
        ]
        if beats_chance and analysis.has_originals:
            return Overview(
                join_sentences(*sentences, f"Test that on held-out {analysis.noun}s next"), "recognition"
            )
    if not analysis.has_images:
        return Overview(
            join_sentences(*sentences, "Next, see the axes among the table's own columns"), "axes"
        )
    if analysis.components_are_images:
        return Overview(
            join_sentences(*sentences, "Click an image, and watch it being built up from the mean"),
            "build-up",
        )
    return Overview(
        join_sentences(*sentences, "Next, see which images lie at each end of a component"), "component"
    )


def _variance_sentence(analysis: Analysis) -> str:
    method = analysis.method
    what = f"these {analysis.format_count(len(analysis))}"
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
