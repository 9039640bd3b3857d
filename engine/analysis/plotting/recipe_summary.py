"""The recipe line, which lists the steps that were applied to the source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.core.setting_types import format_rank
from engine.features.kinds import describe_features
from engine.pipeline.result import Analysis
from engine.pipeline.variants import name_components
from engine.settings import SETTINGS

# Text longer than this is shortened. An example is a list of the user's class names.
MAX_STEP_CHARACTERS = 40


@dataclass(frozen=True)
class RecipeStep:
    text: str
    stage: str  # One of `engine.settings.STAGES`. The window uses it to find the step's controls.
    # The changes to the settings that remove the step. It is empty if the step cannot be removed.
    removal: Mapping[str, Any] = field(default_factory=dict)


def list_recipe_steps(analysis: Analysis) -> list[RecipeStep]:
    """Return the steps from reading the source to fitting the model."""
    settings = analysis.settings
    steps = [RecipeStep(analysis.format_count(len(analysis.dataset.files)), "read")]

    def step(text: str, *names: str) -> None:
        """Add a step if the first named setting differs from its default.

        Removing the step resets all the named settings.
        """
        if getattr(settings, names[0]) != SETTINGS[names[0]].default:
            text = text if len(text) <= MAX_STEP_CHARACTERS else f"{text[: MAX_STEP_CHARACTERS - 1]}…"
            steps.append(
                RecipeStep(text, SETTINGS[names[0]].stage, {name: SETTINGS[name].default for name in names})
            )

    step(f"{settings.size} size" if settings.size == "native" else settings.size, "size", "region")
    step("grey" if settings.color == "gray" else "colour", "color", "channel")
    step(f"{settings.fit} to fit", "fit")
    step(", ".join(settings.slice), "slice", "channel")
    step(f"one in {settings.every:,}", "every")
    step("transposed", "transpose", "drop_column", "class_column", "split_column", "classes", "where")
    step(f"without {', '.join(settings.drop_column[:9])}", "drop_column")
    step("gaps filled", "missing")
    verb = "relabelled" if analysis.source_labels.classes.names else "labelled"
    step(f"{len(settings.class_edits):,} {verb}", "class_edits")
    names = ", ".join(settings.classes)
    step(
        f"only {names}"
        if len(names) < MAX_STEP_CHARACTERS - 5
        else f"only {len(settings.classes):,} classes",
        "classes",
    )
    step(", ".join(settings.where), "where")
    step(f"first {settings.limit or 0:,}" + (" of each" if analysis.has_classes else ""), "limit")
    step(f"{len(settings.only):,} chosen", "only")
    step(f"{len(settings.exclude):,} excluded", "exclude")
    if len(analysis) < len(analysis.dataset.files):
        steps[0] = RecipeStep(f"{len(analysis):,} of {steps[0].text}", "read")
    kept = " and ".join(name for name in ("angle", "size") if getattr(settings, f"keep_{name}"))
    step(
        "object" + (f", {kept} kept" if kept else ""), "object", "keep_angle", "keep_size", "object_threshold"
    )
    step("aligned", "align")
    step("region", "region")
    step("normalised", "normalize")
    step("scaled", "scale")
    step(describe_features(settings.features).name, "features")
    default_method = SETTINGS["method"].default
    removal: dict[str, Any] = {}
    if settings.method != default_method:
        removal = {"method": default_method}
    elif settings.k:
        removal = {"k": None}
    steps.append(RecipeStep(f"{analysis.method.title}, k = {format_rank(analysis.k)}", "fit", removal))
    if analysis.skipped:
        step(f"without {name_components(settings.method, analysis.skipped)}", "skip")
    return steps


def recipe_text(analysis: Analysis, with_method: bool = True) -> str:
    """Return the recipe as one line, such as "360 images > object > silhouette > PCA, k = 18"."""
    return " > ".join(
        step.text
        for step in list_recipe_steps(analysis)
        if with_method or step.stage not in ("fit", "measure")
    )
