"""A comparison of recipes. Each recipe is tried on the same images, and scored on held-out ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.analysis.options import View
from engine.analysis.tool import TableColumns, Tool
from engine.core.catalog import FEATURES
from engine.core.dataset import Array
from engine.core.outputs import ReportPart, ReportTable
from engine.core.phrases import format_percent
from engine.core.progress import Progress
from engine.errors import InputError
from engine.features.network import weights
from engine.methods.intervals import wilson_interval
from engine.methods.sampling import subsample
from engine.pipeline import analyse
from engine.pipeline.result import Analysis, require_originals
from engine.pipeline.subset import ranks_in_class
from engine.settings import SETTINGS, Settings, apply_overrides, option_for
from engine.sources.images.resize import resample
from engine.sources.originals import get_originals

MAX_TRIAL_SAMPLES = 150
MAX_TRIAL_CLASSES = 30
# Larger images are reduced to this size. Small images rank the recipes just as well, and are much quicker.
MAX_TRIAL_SIDE_PIXELS = 112
_BASE_SETTINGS = {"features": "pixels", "object": False, "normalize": False, "align": False}


@dataclass(frozen=True, eq=False)
class Recipe:
    """A named combination of preparation and feature settings."""

    title: str
    best_for: str
    changes: dict[str, Any]

    @property
    def options(self) -> str:
        """Return the command-line options that apply the recipe."""
        return " ".join(
            option_for(name) if value is True else f"{option_for(name)} {value}"
            for name, value in self.changes.items()
        )

    @property
    def lacks_network(self) -> bool:
        return FEATURES[self.changes.get("features", "pixels")].needs_weights and not weights.is_installed()

    def changes_for(self, settings: Settings) -> dict[str, Any]:
        """Return the changes to the settings that apply the recipe.

        Switching the setting `object` on or off changes the images. The region was drawn on the old images,
        so it is then cleared.
        """
        changes = _BASE_SETTINGS | self.changes
        return changes | ({"region": None} if changes["object"] != settings.object else {})

    def is_applied_in(self, settings: Settings) -> bool:
        return all(
            getattr(settings, name) == value for name, value in (_BASE_SETTINGS | self.changes).items()
        )


RECIPES = (
    Recipe("Pixels", "Images that line up already", {}),
    Recipe(
        "Even light, aligned",
        "One kind of scene, in changing light and place",
        {"normalize": True, "align": True},
    ),
    Recipe("Object", "One specimen on a plain background", {"object": True}),
    Recipe(
        "Silhouette", "The same, where only the shape matters", {"object": True, "features": "silhouette"}
    ),
    Recipe("Network", "Ordinary photographs of any kind", {"features": "network"}),
)


@dataclass(frozen=True, eq=False)
class RecipeTrial:
    recipe: Recipe
    n_tested: int = 0  # The number of images that the recipe was tested on. It is 0 if there was no test.
    n_correct: int = 0
    remark: str = ""

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.n_correct, self.n_tested) if self.n_tested else (np.nan, np.nan)

    @property
    def accuracy(self) -> float:
        return self.n_correct / self.n_tested if self.n_tested else np.nan

    @property
    def text(self) -> str:
        return (
            "{} ({} to {})".format(*map(format_percent, (self.accuracy, *self.interval)))
            if self.n_tested
            else ""
        )


def choose_trial_samples(analysis: Analysis) -> tuple[Array, bool]:
    """Choose the samples for the trials, with the classes as balanced as possible.

    Also return whether there are classes to recognise.
    """
    classes = analysis.classes
    usable = subsample(np.flatnonzero(classes.sizes[:-1] > 1), MAX_TRIAL_CLASSES)
    if len(usable) < 2:
        return subsample(np.arange(len(analysis)), MAX_TRIAL_SAMPLES), False
    order = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(classes.codes, usable)))
    return np.sort(
        order[np.argsort(ranks_in_class(classes.take(order)), kind="stable")[:MAX_TRIAL_SAMPLES]]
    ), True


def describe_trial(analysis: Analysis) -> str:
    samples, labelled = choose_trial_samples(analysis)
    if not labelled:
        return "Without classes there is no accuracy to compare. Choose by what the images are like."
    sizes = analysis.classes.take(samples).sizes
    text = (
        "Five-fold accuracy of the nearest neighbour, with its 95% interval, "
        f"on {analysis.format_count(len(samples))}. "
        f"The commonest class is {format_percent(sizes.max() / len(samples))} of them."
    )
    if len(samples) < len(analysis):
        text += " A larger set tends to score higher."
    return text


def try_recipe(analysis: Analysis, recipe: Recipe, progress: Progress) -> RecipeTrial:
    """Measure a recipe's recognition accuracy. An image in which no object is found counts as an error."""
    (samples, labelled) = choose_trial_samples(analysis)
    settings = analysis.settings
    if recipe.lacks_network:
        return RecipeTrial(recipe, remark=f"Needs a download of {weights.SIZE_TEXT}, once.")
    if not (labelled or "object" in recipe.changes):
        return RecipeTrial(recipe)
    # The window imports this module at start-up, so this slow import waits until it is needed.
    from engine.analysis.recognition.cross_validation import evaluate

    rows = analysis.rows[samples]
    dataset = replace(analysis.dataset.take(rows, analysis.dataset.pixels[rows]), root=None, labels=None)
    changes = recipe.changes_for(settings)
    if not changes.get("region", settings.region) and max(dataset.shape[:2]) > MAX_TRIAL_SIDE_PIXELS:
        width, height = (
            max(1, round(side * MAX_TRIAL_SIDE_PIXELS / max(dataset.shape[:2])))
            for side in dataset.shape[1::-1]
        )
        small = np.array([resample(image, (width, height)) for image in dataset.pixels])
        dataset = replace(
            dataset, pixels=small, missing_pixels=None, originals=get_originals(dataset, settings.fit)
        )
    defaults = {
        name: declared.default
        for name, declared in SETTINGS.items()
        if declared.stage in ("label", "role", "subset")
    }
    classes = dict(zip(dataset.files, analysis.classes.take(samples).texts(), strict=True))
    changes |= defaults | {"labels": "none", "class_edits": classes, "k": None, "skip": ()}

    def report(stage: str, done: int, total: int) -> None:
        progress(f"{recipe.title}: {stage}" if stage else "", done, total)

    try:
        tried = analyse(apply_overrides(settings, changes), None, report, dataset=dataset)
        n_without_object = len(rows) - len(tried)
        remark = (
            f"No object was found in {n_without_object:,} of {analysis.format_count(len(rows))}."
            if n_without_object
            else ""
        )
        if not labelled:
            return RecipeTrial(recipe, remark=remark)
        evaluation = evaluate(tried, None, report, curves=False)
    except InputError as error:
        return RecipeTrial(recipe, remark=str(error).partition(". ")[0].removesuffix(".") + ".")
    return RecipeTrial(
        recipe,
        evaluation.n_test + n_without_object,
        int((evaluation.actual == evaluation.predicted).sum()),
        remark,
    )


def try_all_recipes(analysis: Analysis, _view: View, progress: Progress) -> tuple[RecipeTrial, ...]:
    if not analysis.has_images:
        raise InputError("Recipes are for images, and this is a table.")
    require_originals(analysis.dataset, "Trying recipes")
    return tuple(try_recipe(analysis, recipe, progress) for recipe in RECIPES)


TOOL = Tool(
    try_all_recipes,
    lambda analysis, view: (analysis.inputs, analysis.classes, analysis.method, analysis.settings.threshold),
    name="recipe_comparison",
    applies_to=lambda analysis: analysis.has_images and analysis.has_originals,
)


@TOOL.table("recipes", "recipe,options,accuracy,low,high,remark")
def recipes_table(analysis: Analysis, view: View, trials: tuple[RecipeTrial, ...]) -> TableColumns:
    return (
        [trial.recipe.title for trial in trials],
        [trial.recipe.options for trial in trials],
        np.array([(trial.accuracy, *trial.interval) for trial in trials]),
        [trial.remark for trial in trials],
    )


@TOOL.report_section
def report(analysis: Analysis, view: View, trials: tuple[RecipeTrial, ...]) -> list[ReportPart]:
    rows = [(trial.recipe.title, trial.recipe.options, trial.remark, trial.text) for trial in trials]
    return [describe_trial(analysis), ReportTable(("Recipe", "Options", "Remark", "Accuracy"), rows, 3)]
