"""`eigenlens project`."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from engine.analysis.new_samples import TOOL, flags_text
from engine.analysis.option_values import apply_options
from engine.analysis.selection import Selection
from engine.commands.arguments import view_options_of
from engine.commands.start import check_folder, figure_options, tell
from engine.commands.terminal import Bar, say
from engine.core.phrases import counted
from engine.errors import InputError
from engine.export.bundle import Outputs, write_outputs
from engine.export.protect_source import files_of
from engine.saved.opening import open_source
from engine.settings import is_saved


def run(arguments: Namespace, overrides: dict[str, Any]) -> None:
    options = figure_options(arguments)
    check_folder(arguments.out, arguments.force)
    if not is_saved(arguments.source):
        raise InputError(
            f"{arguments.source} is no saved analysis. Make one with: "
            "eigenlens analyze SOURCE --out DIR --save FILE.eigenlens"
        )
    with Bar() as bar:
        opened = open_source(arguments.source, overrides, bar, images=arguments.images)
        assert opened.view
        view = replace(opened.view, scatter_range=None, selection=Selection.of([]), new_source=arguments.new)
        view = apply_options(view, view_options_of(arguments), opened.analysis)
        analysis, projected = opened.analysis, TOOL.compute(opened.analysis, view, bar)
        new = projected.dataset
        bar.clear()
        tell([*opened.notes, *new.notes], list(new.skipped))
        outputs = Outputs().add(TOOL, analysis, view.styled(options), projected, None if options else ())
        notes: list[str] = []
        paths = write_outputs(
            analysis, arguments.out, outputs, options, bar, inputs=files_of(new), noted=notes.append
        )
    tell(notes, [])
    flagged = f"{projected.unusual.sum():,} unusual" if projected.verdicts.judged else "not judged"
    say(f"{new.name}: {analysis.counted(len(projected))}, {flagged}", sys.stdout)
    say(flags_text(projected), sys.stdout)
    say(f"Wrote {counted(len(paths), 'file')} to {arguments.out}", sys.stdout)
