"""The recipes side by side: each is tried on the same sample, and scored on held-out images."""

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

MAX_TRIAL_SAMPLES, MAX_TRIAL_CLASSES = 150, 30
MAX_TRIAL_SIDE_PIXELS = (
    112  # pixels: larger images are tried at this size, which is as good a guide and far quicker
)
_BASE_SETTINGS = {"features": "pixels", "object": False, "normalize": False, "align": False}


@dataclass(frozen=True, eq=False)
class Recipe:
    title: str
    best_for: str
    changes: dict[str, Any]

    @property
    def options(self) -> str:
        return " ".join(
            option_for(name) + f" {value}" * (value is not True) for name, value in self.changes.items()
        )

    @property
    def lacks_network(self) -> bool:
        return FEATURES[self.changes.get("features", "pixels")].needs_weights and not weights.is_installed()

    def changes_for(self, settings: Settings) -> dict[str, Any]:
        """The changes of the settings. A region that was drawn on other pictures would be misplaced."""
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
    n_tested: int = 0  # of the images that it was scored on; 0 if it was not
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
    """As many of each class as far as they go, and whether there are classes to recognise."""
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
    return (
        "Five-fold accuracy of the nearest neighbour, with its 95% interval, "
        f"on {analysis.format_count(len(samples))}. "
        f"The commonest class is {format_percent(sizes.max() / len(samples))} of them."
    ) + " A larger set tends to score higher." * (len(samples) < len(analysis))


def try_recipe(analysis: Analysis, recipe: Recipe, progress: Progress) -> RecipeTrial:
    """An image in which no object is found counts as mistaken."""
    (samples, labelled), own = choose_trial_samples(analysis), analysis.settings
    if recipe.lacks_network:
        return RecipeTrial(recipe, remark=f"Needs a download of {weights.SIZE_TEXT}, once.")
    if not (labelled or "object" in recipe.changes):
        return RecipeTrial(recipe)
    from engine.analysis.recognition.cross_validation import (
        evaluate,  # late: the window imports this module to start
    )

    rows = analysis.rows[samples]
    dataset = replace(analysis.dataset.take(rows, analysis.dataset.pixels[rows]), root=None, labels=None)
    changes = recipe.changes_for(own)
    if not changes.get("region", own.region) and max(dataset.shape[:2]) > MAX_TRIAL_SIDE_PIXELS:
        width, height = (
            max(1, round(side * MAX_TRIAL_SIDE_PIXELS / max(dataset.shape[:2])))
            for side in dataset.shape[1::-1]
        )
        small = np.array([resample(one, (width, height)) for one in dataset.pixels])
        dataset = replace(
            dataset, pixels=small, missing_pixels=None, originals=get_originals(dataset, own.fit)
        )
    whole = {name: one.default for name, one in SETTINGS.items() if one.stage in ("label", "role", "subset")}
    classes = dict(zip(dataset.files, analysis.classes.take(samples).texts(), strict=True))
    changes |= whole | {"labels": "none", "class_edits": classes, "k": None, "skip": ()}

    def report(stage: str, done: int, total: int) -> None:
        progress(f"{recipe.title}: {stage}" * bool(stage), done, total)

    try:
        tried = analyse(apply_overrides(own, changes), None, report, dataset=dataset)
        empty = len(rows) - len(tried)
        remark = f"No object was found in {empty:,} of {analysis.format_count(len(rows))}." * bool(empty)
        if not labelled:
            return RecipeTrial(recipe, remark=remark)
        found = evaluate(tried, None, report, curves=False)
    except InputError as error:
        return RecipeTrial(recipe, remark=str(error).partition(". ")[0].removesuffix(".") + ".")
    return RecipeTrial(recipe, found.n_test + empty, int((found.actual == found.predicted).sum()), remark)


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
def recipes_table(analysis: Analysis, view: View, tried: tuple[RecipeTrial, ...]) -> TableColumns:
    return (
        [one.recipe.title for one in tried],
        [one.recipe.options for one in tried],
        np.array([(one.accuracy, *one.interval) for one in tried]),
        [one.remark for one in tried],
    )


@TOOL.report_section
def report(analysis: Analysis, view: View, tried: tuple[RecipeTrial, ...]) -> list[ReportPart]:
    rows = [(one.recipe.title, one.recipe.options, one.remark, one.text) for one in tried]
    return [describe_trial(analysis), ReportTable(("Recipe", "Options", "Remark", "Accuracy"), rows, 3)]
