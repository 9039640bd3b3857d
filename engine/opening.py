"""Open whatever the user names: a plain source or a saved analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from engine.dataset import Preview
from engine.display.view import View
from engine.pipeline import analyse
from engine.progress import Progress, silent
from engine.result import Analysis
from engine.settings import Settings, linkages_for

LABEL_RULES = ("auto", "folder", "filename", "none", "source")


@dataclass(frozen=True, eq=False)
class Opened:
    analysis: Analysis  # its tree may be still to build
    view: View | None = None
    limits: Any = None  # for new images, as saved
    notes: tuple[str, ...] = ()  # about the opening; the data set and the labels have their own
    path: Path | None = None  # of the saved analysis, if it is one
    missing: tuple[str, ...] = ()  # files of a saved analysis that were not found
    changed: tuple[str, ...] = ()  # and those whose pixels differ now


def open_source(
    source: str,
    overrides: Mapping[str, Any],
    progress: Progress = silent,
    preview: Preview | None = None,
    spare_bytes: int = 0,
    images: Path | None = None,
) -> Opened:
    """`overrides` are fields of Settings; `images` is where the user located a saved analysis's source."""
    settings = overridden(Settings(_anchored(source)), overrides)
    return Opened(analyse(settings, None, progress, preview, spare_bytes))


def overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """The settings with these fields, and with the defaults for others that they leave without meaning."""
    result = replace(settings, **overrides)
    if "k" not in overrides and ("threshold" in overrides or result.method != settings.method):
        result = replace(result, k=None)
    if "distance" not in overrides and result.method == "pca":
        result = replace(result, distance="euclidean")
    if "linkage" not in overrides and result.linkage not in linkages_for(result.distance):
        result = replace(result, linkage=linkages_for(result.distance)[0])
    return result if result.labels in LABEL_RULES else replace(result, labels=_anchored(result.labels))


def _anchored(source: str) -> str:
    """A path that still holds when the analysis is saved from another current folder."""
    return (
        source if source.startswith("example:") or not source else str(Path(source).expanduser().absolute())
    )
