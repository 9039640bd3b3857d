"""The command `eigenlens project`."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from engine.analysis.new_samples import TOOL, flags_text
from engine.analysis.option_values import apply_options
from engine.analysis.selection import Selection
from engine.commands.arguments import get_view_options
from engine.commands.common import check_folder, get_figure_options, print_notes
from engine.commands.terminal import TerminalProgress, print_message
from engine.core.phrases import format_count
from engine.errors import InputError
from engine.export.bundle import Outputs, write_outputs
from engine.export.protect_source import dataset_paths
from engine.saved.opening import open_source
from engine.settings import is_saved_analysis


def run(arguments: Namespace, overrides: dict[str, Any]) -> None:
    options = get_figure_options(arguments)
    check_folder(arguments.out, arguments.force)
    if not is_saved_analysis(arguments.source):
        raise InputError(
            f"{arguments.source} is no saved analysis. Make one with: "
            "eigenlens analyze SOURCE --out DIR --save FILE.eigenlens"
        )
    with TerminalProgress() as bar:
        opened = open_source(arguments.source, overrides, bar, images=arguments.images)
        assert opened.view
        view = replace(opened.view, scatter_range=None, selection=Selection.of([]), new_source=arguments.new)
        view = apply_options(view, get_view_options(arguments), opened.analysis)
        analysis, projected = opened.analysis, TOOL.compute(opened.analysis, view, bar)
        new = projected.dataset
        bar.clear()
        print_notes([*opened.notes, *new.notes], list(new.skipped))
        outputs = Outputs().add(
            TOOL, analysis, view.with_figure_options(options), projected, None if options else ()
        )
        notes: list[str] = []
        paths = write_outputs(
            analysis, arguments.out, outputs, options, bar, inputs=dataset_paths(new), noted=notes.append
        )
    print_notes(notes, [])
    flagged = f"{projected.unusual.sum():,} unusual" if projected.novelty.can_judge else "not judged"
    print_message(f"{new.name}: {analysis.format_count(len(projected))}, {flagged}", sys.stdout)
    print_message(flags_text(projected), sys.stdout)
    print_message(f"Wrote {format_count(len(paths), 'file')} to {arguments.out}", sys.stdout)
