"""Figures for a paper. `describe` says what one shows, and only `render` imports matplotlib."""

from collections.abc import Callable, Generator, Iterable
from functools import partial

from engine.display.view import View
from engine.errors import InputError
from engine.export.figures.drawing import Drawing
from engine.export.figures.options import FigureOptions
from engine.export.figures.titles import TITLES
from engine.progress import Progress, silent
from engine.result import Analysis

__all__ = ["TITLES", "Drawing", "FigureOptions", "available", "describe", "render"]

STAGE = "Drawing figures"
_Describe = Callable[[Analysis, View, Progress], Drawing]


def _quick(function: Callable[[Analysis, View], Drawing]) -> _Describe:
    return lambda analysis, view, _: function(analysis, view)


def _describers(for_table: bool) -> dict[str, _Describe]:
    # Late, as neither a run without figures nor the window's start should wait for them.
    from engine.export.figures import pictures, plots, table, tree

    return {
        "images": _quick(table.rows) if for_table else pictures.images,
        "eigenimages": _quick(table.loadings if for_table else pictures.eigenimages),
        "ccr": _quick(plots.ccr),
        "scatter": plots.scatter,
        "dendrogram": tree.dendrogram,
        "reconstruction": _quick(table.reconstruction if for_table else pictures.reconstruction),
        "histogram": _quick(plots.histogram),
        "scree": _quick(plots.scree),
        "distances": tree.distances,
        "axes": _quick(table.axes),
    }


def available(analysis: Analysis) -> list[str]:
    lacking = {"axes": not analysis.is_table, "dendrogram": analysis.clustering is None}
    return [name for name in TITLES if not lacking.get(name)]


def describe(name: str, analysis: Analysis, view: View, progress: Progress = silent) -> Drawing:
    """Any thread may call."""
    if name not in (names := available(analysis)):
        raise InputError(f'This analysis has no figure "{name}". It has: {", ".join(names)}.')
    return _describers(analysis.is_table)[name](analysis, view, progress)


def render(
    drawings: Iterable[Drawing], options: FigureOptions, progress: Progress = silent, apart: bool = False
) -> Generator[bytes, None, None]:
    """Each drawing's file, in order.

    matplotlib holds the GIL and keeps its style in globals, so a program with other threads passes `apart`
    to draw in a child process. That ends with the iterator, also when `progress` cancels.
    """
    from engine.export.figures.studio import studio

    drawings = list(drawings)
    with studio(apart and bool(drawings)) as draw:
        for done, drawing in enumerate(drawings):
            yield draw(drawing, options, partial(progress, STAGE, done, len(drawings)))
