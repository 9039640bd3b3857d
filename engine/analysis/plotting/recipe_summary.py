"""The recipe: what was done to the source, step by step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.core.setting_types import format_rank
from engine.features.kinds import describe_features
from engine.pipeline.result import Analysis
from engine.pipeline.variants import name_components
from engine.settings import SETTINGS

MAX_STEP_CHARACTERS = 40  # letters of the user's own words in a step


@dataclass(frozen=True)
class RecipeStep:
    text: str
    stage: str  # of engine.settings.STAGES, by which the window finds its controls
    removal: Mapping[str, Any] = field(default_factory=dict)  # the settings without it, if it can go


def list_recipe_steps(analysis: Analysis) -> list[RecipeStep]:
    settings, found = (
        analysis.settings,
        [RecipeStep(analysis.format_count(len(analysis.dataset.files)), "read")],
    )

    def step(text: str, *names: str) -> None:
        """It is there if the first of these settings is not at its default."""
        if getattr(settings, names[0]) != SETTINGS[names[0]].default:
            text = text if len(text) <= MAX_STEP_CHARACTERS else f"{text[: MAX_STEP_CHARACTERS - 1]}…"
            found.append(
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
    step(f"first {settings.limit or 0:,}" + " of each" * analysis.has_classes, "limit")
    step(f"{len(settings.only):,} chosen", "only")
    step(f"{len(settings.exclude):,} excluded", "exclude")
    if len(analysis) < len(analysis.dataset.files):
        found[0] = RecipeStep(f"{len(analysis):,} of {found[0].text}", "read")
    kept = " and ".join(name for name in ("angle", "size") if getattr(settings, f"keep_{name}"))
    step("object" + f", {kept} kept" * bool(kept), "object", "keep_angle", "keep_size", "object_threshold")
    step("aligned", "align")
    step("region", "region")
    step("normalised", "normalize")
    step("scaled", "scale")
    step(describe_features(settings.features).name, "features")
    usual = SETTINGS["method"].default
    removal = {"method": usual} if settings.method != usual else {"k": None} if settings.k else {}
    found.append(RecipeStep(f"{analysis.method.title}, k = {format_rank(analysis.k)}", "fit", removal))
    if analysis.skipped:
        step(f"without {name_components(settings.method, analysis.skipped)}", "skip")
    return found


def recipe_text(analysis: Analysis, with_method: bool = True) -> str:
    """Such as "360 images > object > silhouette > PCA, k = 18"."""
    return " > ".join(
        step.text
        for step in list_recipe_steps(analysis)
        if with_method or step.stage not in ("fit", "measure")
    )
