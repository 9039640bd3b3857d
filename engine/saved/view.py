"""Write and read the `view` object of a saved analysis. VIEW_OPTIONS says how each option is stored."""

from dataclasses import replace
from typing import Any

import msgspec

from engine.analysis.options import VIEW_OPTIONS, View, read_option
from engine.analysis.selection import Selection
from engine.core.view_option_types import RANGE
from engine.errors import InputError
from engine.figures.drawing import Range
from engine.methods.model import Model
from engine.saved.container import require
from engine.saved.schema import Count, Span

# This maps the name of each saved option to its key in the file.
SAVED_KEYS = {
    name: declared.saved if isinstance(declared.saved, str) else name
    for name, declared in VIEW_OPTIONS.items()
    if declared.saved
}


class _CompoundKeys(msgspec.Struct):
    """The keys in the file that do not correspond to exactly one field of View."""

    scatter_axes: tuple[Count, Count]
    selected: list[Count]
    current: Count
    scatter_x_range: Span | None = None
    scatter_y_range: Span | None = None


def write_view(view: View) -> dict[str, Any]:
    x_range, y_range = view.scatter_range or (None, None)
    selected = view.selection.samples.tolist()
    compound = _CompoundKeys((view.x, view.y), selected, view.selection.current, x_range, y_range)
    return msgspec.structs.asdict(compound) | {key: getattr(view, name) for name, key in SAVED_KEYS.items()}


def read_view(stored: dict[str, Any], sample_count: int, model: Model) -> View:
    """Read a view. Missing options get their defaults, and unknown keys are ignored.

    Invalid choices are dropped, such as a component that the model does not have.
    """
    compound = msgspec.convert(stored, _CompoundKeys)
    x_range, y_range = _if_ascending(compound.scatter_x_range), _if_ascending(compound.scatter_y_range)
    zoom = (x_range, y_range) if x_range and y_range else None
    if stored.get("equal") is None:
        # In files that lack this option, a zoomed scatter plot did not have equal axes.
        stored = stored | {"equal": zoom is None}
    view = View(**{name: _read_value(name, stored[key]) for name, key in SAVED_KEYS.items() if key in stored})

    axis_count = sample_count if model.method.has_matrix_scores else model.n_computed[0]
    x, y = _pair_below(axis_count, compound.scatter_axes)
    selected = [sample for sample in dict.fromkeys(compound.selected) if sample < sample_count]
    return replace(
        view,
        x=x,
        y=y,
        scatter_range=zoom,
        component=view.component if view.component < axis_count else 0,
        columns=_pair_below(len(model.mean), view.columns),
        selection=Selection.of(selected, compound.current if compound.current < sample_count else 0),
    )


def _read_value(name: str, stored: Any) -> Any:
    declared = VIEW_OPTIONS[name]
    try:
        value = read_option(name, stored)
    except InputError:
        require(declared.fallback and isinstance(stored, str), f"the view's {SAVED_KEYS[name]}")
        return declared.fallback
    return _if_ascending(value) if declared.kind is RANGE else value


def _if_ascending(ends: Range | None) -> Range | None:
    return ends if ends and ends[0] < ends[1] else None


def _pair_below(end: int, indices: tuple[int, int]) -> tuple[int, int]:
    """Replace an index that is not less than `end`. The first index becomes 0, and the second becomes 1."""
    first, second = indices
    return first if first < end else 0, second if second < end else 1
