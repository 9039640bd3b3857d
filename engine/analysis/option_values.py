"""Apply the view options that a user gave on the command line or in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.analysis.data.ordering import find_number_column
from engine.analysis.options import VIEW_OPTIONS, Reference, View
from engine.analysis.plotting.coloring import parse_color_choice
from engine.analysis.selection import Selection
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.pipeline.subset import resolve_sample_names
from engine.sources.metadata.rules import require_column_title


def apply_options(view: View, given: Mapping[str, Any], analysis: Analysis) -> View:
    """Return the view with the given option values.

    Raise InputError if a value names a column or a sample that the analysis does not have.
    """
    changes = dict(given)
    for name, declared in VIEW_OPTIONS.items():
        if name in given and declared.refers_to and given[name] != declared.default:
            changes[name] = look_up(declared.refers_to, given[name], analysis)
    return replace(view, **changes)


def look_up(reference: Reference, typed: Any, analysis: Analysis) -> str | Selection:
    """Find the column or the samples that the user typed, and convert them to a value for View."""
    match reference:
        case "coloring":
            return parse_color_choice(analysis, typed)
        case "column":
            return require_column_title(analysis.dataset, typed, analysis.all_columns)
        case "number column":
            return find_number_column(analysis, typed)
        case "samples":
            return _select_files(analysis, typed)


def _select_files(analysis: Analysis, typed: Sequence[str]) -> Selection:
    samples = {file: sample for sample, file in enumerate(analysis.files())}
    files = resolve_sample_names(analysis.dataset, typed)
    if unknown := [file for file in files if file not in samples]:
        raise InputError(f'"{unknown[0]}" is not analysed. Name it as the file column of scores.csv does.')
    selected = tuple(samples[file] for file in dict.fromkeys(files))
    return Selection.of(selected, selected[0])
