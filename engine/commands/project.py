"""`eigenlens project`."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from engine.analysis.projection import project
from engine.commands.start import check_folder, figure_options, tell
from engine.commands.terminal import Bar, say
from engine.errors import InputError
from engine.export.bundle import write_outputs
from engine.export.originals import files_of
from engine.export.results.projection import projected_reconstructions, projected_scatter, projected_table
from engine.opening import open_source
from engine.settings import is_saved
from engine.sources.names import counted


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
        assert opened.limits and opened.view
        analysis, projected = opened.analysis, project(opened.analysis, arguments.new, opened.limits, bar)
        new, view = projected.dataset, replace(opened.view, scatter_range=None, selected=())
        bar.clear()
        tell([*opened.notes, *new.notes], list(new.skipped))
        drawings = (
            [projected_scatter(projected, view), projected_reconstructions(projected)] if options else []
        )
        tables = [projected_table(projected)]
        paths = write_outputs(analysis, arguments.out, drawings, tables, options, bar, inputs=files_of(new))
    say(f"{new.name}: {analysis.counted(len(projected))}, {projected.unusual.sum():,} unusual", sys.stdout)
    say(f"Wrote {counted(len(paths), 'file')} to {arguments.out}", sys.stdout)
