"""`eigenlens analyze`."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from engine.commands.start import check_folder, figure_options, tell
from engine.commands.terminal import Bar, say
from engine.display.view import View
from engine.errors import InputError
from engine.export.bundle import export_all
from engine.export.files import make_folder
from engine.export.summary import notes_of, skipped_of
from engine.opening import Opened, open_source, refit
from engine.paths import same_file
from engine.pipeline import analyse, cluster, needs_tree
from engine.result import Analysis, rank_text
from engine.settings import METHODS, is_saved
from engine.sources.names import counted
from engine.subset import sample_names


def run(arguments: Namespace, overrides: dict[str, Any]) -> None:
    options = figure_options(arguments)
    check_folder(arguments.out, arguments.force)
    if arguments.save:
        check_folder(arguments.save.parent, force=True)
    with Bar() as bar:
        again = arguments.refit and is_saved(arguments.source)
        opened = open_source(arguments.source, {} if again else overrides, bar, images=arguments.images)
        stamp = opened.stamp if arguments.save and same_file(arguments.save, opened.path or "") else None
        if again:
            view = replace(opened.view or View(), selected=(), current=0)
            opened = Opened(refit(opened.analysis, overrides, bar), view)
        analysis = opened.analysis
        view = _view(analysis, opened.view or View(), arguments)
        if (highest := max(view.x, view.y, view.component) + 1) > max(2, analysis.coordinates.count):
            analysis = analyse(analysis.settings, analysis, bar, at_least=highest)
            if highest > (count := analysis.coordinates.count) and (arguments.axes or arguments.component):
                raise InputError(f"There is no component {highest}: the last is {count}. Choose a lower one.")
        analysis = cluster(analysis, bar) if needs_tree(analysis) else analysis
        bar.clear()
        tell([*opened.notes, *notes_of(analysis)], skipped_of(analysis))
        extras = {name: getattr(arguments, name) for name in ("findings", "report", "compare")}
        extras |= {"just_read": opened.path is None, "edits_file": arguments.edits}
        later: list[str] = []
        paths = export_all(analysis, view, arguments.out, options, bar, noted=later.append, **extras)
        if arguments.save:
            from engine.export.saved import save

            make_folder(arguments.save.parent)
            save(analysis, view, arguments.save, bar, opened.limits, stamp)
    tell(later, [])
    say(f"{analysis.dataset.name}: {analysis.description}", sys.stdout)
    method, k = METHODS[analysis.settings.method], rank_text(analysis.k)
    say(f"{method}, k = {k}: {analysis.variance_kept:.1%} of the variance", sys.stdout)
    also = f", and {arguments.save}" if arguments.save else ""
    say(f"Wrote {counted(len(paths), 'file')} to {arguments.out}{also}", sys.stdout)


def _view(analysis: Analysis, view: View, arguments: Namespace) -> View:
    if arguments.axes:
        view = replace(view, x=arguments.axes[0], y=arguments.axes[1], scatter_range=None)
    if arguments.component:
        view = replace(view, component=arguments.component - 1)
    if name := arguments.color_by:
        known = {extra: f"extra:{extra}" for extra in analysis.labels.extras}
        known |= {"class": "class", "cluster": "cluster"}
        if name not in known:
            raise InputError(f'There is no "{name}" to colour by. Choose one of: {", ".join(known)}.')
        view = replace(view, color_by=known[name])
    if arguments.select:
        samples = {file: sample for sample, file in enumerate(analysis.files())}
        files = sample_names(analysis.dataset, arguments.select)
        if unknown := [file for file in files if file not in samples]:
            raise InputError(
                f'"{unknown[0]}" is not analysed. Name it as the file column of scores.csv does.'
            )
        selected = tuple(samples[file] for file in dict.fromkeys(files))
        view = replace(view, selected=selected, current=selected[0])
    return replace(
        view,
        thumbnails=arguments.thumbnails or view.thumbnails,
        scree_log=arguments.log_scree or view.scree_log,
    )
