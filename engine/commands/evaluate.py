"""The command `eigenlens evaluate`."""

import sys
from argparse import Namespace
from functools import partial
from typing import Any

from engine.analysis.option_values import apply_options
from engine.analysis.options import View
from engine.analysis.recognition import TOOL, compare_with_chance, headline
from engine.analysis.recognition.cross_validation import Evaluation
from engine.commands.arguments import get_view_options
from engine.commands.common import check_folder, get_figure_options, print_notes
from engine.commands.terminal import TerminalProgress, print_message
from engine.core.files import write_atomically
from engine.core.phrases import format_count
from engine.core.setting_types import rank_to_json
from engine.export.bundle import Outputs, write_outputs
from engine.export.summary import as_json, collect_notes, list_skipped, portable_settings, provenance
from engine.pipeline.result import Analysis
from engine.saved.opening import open_source
from engine.version import __version__


def run(arguments: Namespace, overrides: dict[str, Any]) -> None:
    options = get_figure_options(arguments)
    check_folder(arguments.out, arguments.force)
    with TerminalProgress() as bar:
        opened = open_source(arguments.source, overrides, bar, images=arguments.images)
        analysis = opened.analysis
        bar.clear()
        print_notes([*opened.notes, *collect_notes(analysis)], list_skipped(analysis))
        view = apply_options(View(), get_view_options(arguments), analysis)
        result = TOOL.compute(analysis, view, bar)
        bar.clear()
        print_notes(result.split.notes, [])
        outputs = Outputs(
            others={"evaluation.json": partial(write_atomically, data=as_json(_summarize(analysis, result)))}
        )
        outputs.add(TOOL, analysis, view.with_figure_options(options), result, None if options else ())
        inputs = [str(arguments.edits)] if arguments.edits else []
        notes: list[str] = []
        paths = write_outputs(
            analysis, arguments.out, outputs, options, bar, inputs=inputs, noted=notes.append
        )
    print_notes(notes, [])
    print_message(f"{analysis.dataset.name}: {analysis.description}", sys.stdout)
    print_message(
        f"{result.split.description}\n{headline(result)}\n{compare_with_chance(result)}", sys.stdout
    )
    print_message(f"Wrote {format_count(len(paths), 'file')} to {arguments.out}", sys.stdout)


def _summarize(analysis: Analysis, result: Evaluation) -> dict[str, Any]:
    return {
        "version": __version__,
        "accuracy": result.accuracy,
        "k": rank_to_json(result.k),
        "n_train": result.n_train,
        "n_test": result.n_test,
        "method": result.method,
        "split": result.split.description,
        "methods": {
            curve.method: {"accuracy": curve.accuracy, "k": rank_to_json(curve.k)} for curve in result.curves
        },
        "settings": portable_settings(analysis.settings),
        **provenance(analysis, list(filter(None, [*result.split.notes, TOOL.caveat(result)]))),
        "interval": result.interval,
        "chance": result.chance,
        "leaked": analysis.files(result.split.leaked),
    }
