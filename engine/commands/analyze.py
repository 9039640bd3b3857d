"""The command `eigenlens analyze`."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from engine.analysis.guidance.advice import give_advice
from engine.analysis.option_values import apply_options
from engine.analysis.options import View
from engine.analysis.selection import Selection
from engine.commands.arguments import get_view_options
from engine.commands.common import check_folder, get_figure_options, print_notes
from engine.commands.terminal import TerminalProgress, print_message
from engine.core.catalog import OPTIONAL_OUTPUTS
from engine.core.files import make_folder
from engine.core.paths import is_same_file
from engine.core.phrases import format_count
from engine.errors import InputError
from engine.export.bundle import export_all
from engine.export.summary import collect_notes, list_skipped
from engine.pipeline import analyse, with_tree_if_needed
from engine.pipeline.result import Analysis
from engine.saved.opened import EARLIER_READING_KEPT, OpenedAnalysis
from engine.saved.opening import open_source, refit
from engine.settings import is_saved_analysis


def run(arguments: Namespace, overrides: dict[str, Any]) -> None:
    options = get_figure_options(arguments)
    check_folder(arguments.out, arguments.force)
    if arguments.save:
        check_folder(arguments.save.parent, force=True)
    with TerminalProgress() as bar:
        should_refit = arguments.refit and is_saved_analysis(arguments.source)
        opened = open_source(
            arguments.source, {} if should_refit else overrides, bar, images=arguments.images
        )
        stamp = opened.stamp if arguments.save and is_same_file(arguments.save, opened.path or "") else None
        if should_refit:
            view = replace(opened.view or View(), selection=Selection.of([]))
            still_true = tuple(note for note in opened.notes if note == EARLIER_READING_KEPT)
            opened = OpenedAnalysis(refit(opened.analysis, overrides, bar), view, still_true)
        analysis = opened.analysis
        view = _make_view(analysis, opened.view or View(), arguments)
        if (highest := max(view.x, view.y, view.component) + 1) > max(2, analysis.coordinates.count):
            analysis = analyse(analysis.settings, analysis, bar, at_least=highest)
            is_given = arguments.axes or arguments.component is not None
            if highest > (count := analysis.coordinates.count) and is_given:
                raise InputError(f"There is no component {highest}: the last is {count}. Choose a lower one.")
        analysis = with_tree_if_needed(analysis, bar)
        bar.clear()
        advice = "" if arguments.recipes else give_advice(analysis)
        notes = [*opened.notes, *collect_notes(analysis)]
        if advice:
            notes.append(f"{advice} Try --recipes.")
        print_notes(notes, list_skipped(analysis))
        results: list[str] = []
        export_notes: list[str] = []
        extras = [name for name in OPTIONAL_OUTPUTS if getattr(arguments, name)]
        more = {"report": arguments.report, "just_read": opened.path is None, "edits_file": arguments.edits}
        paths = export_all(
            analysis,
            view,
            arguments.out,
            options,
            bar,
            figures=arguments.draw and list(dict.fromkeys(arguments.draw)),
            extras=extras,
            write=arguments.write,
            noted=export_notes.append,
            stated=results.append,
            **more,
        )
        if arguments.save:
            from engine.saved.writing import save

            make_folder(arguments.save.parent)
            save(analysis, view, arguments.save, bar, stamp)
    print_notes(export_notes, [])
    print_message(f"{analysis.dataset.name}: {analysis.description}", sys.stdout)
    for line in (analysis.headline, *(line for line in results if line not in export_notes)):
        print_message(line, sys.stdout)
    also = f", and {arguments.save}" if arguments.save else ""
    print_message(f"Wrote {format_count(len(paths), 'file')} to {arguments.out}{also}", sys.stdout)


def _make_view(analysis: Analysis, view: View, arguments: Namespace) -> View:
    if arguments.axes:
        view = replace(view, x=arguments.axes[0], y=arguments.axes[1], scatter_range=None)
    return apply_options(view, get_view_options(arguments), analysis)
