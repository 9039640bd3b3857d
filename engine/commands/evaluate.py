"""`eigenlens evaluate`."""

import sys
from argparse import Namespace
from functools import partial
from typing import Any

from engine.analysis.option_values import apply_options
from engine.analysis.options import View
from engine.analysis.recognition import TOOL, against_chance, headline
from engine.analysis.recognition.cross_validation import Evaluation
from engine.commands.arguments import view_options_of
from engine.commands.start import check_folder, figure_options, tell
from engine.commands.terminal import Bar, say
from engine.core.files import write_whole
from engine.core.phrases import counted
from engine.core.setting_types import plain_rank
from engine.export.bundle import Outputs, write_outputs
from engine.export.summary import as_json, notes_of, portable, provenance, skipped_of
from engine.pipeline.result import Analysis
from engine.saved.opening import open_source
from engine.version import __version__


def run(arguments: Namespace, overrides: dict[str, Any]) -> None:
    options = figure_options(arguments)
    check_folder(arguments.out, arguments.force)
    with Bar() as bar:
        opened = open_source(arguments.source, overrides, bar, images=arguments.images)
        analysis = opened.analysis
        bar.clear()
        tell([*opened.notes, *notes_of(analysis)], skipped_of(analysis))
        view = apply_options(View(), view_options_of(arguments), analysis)
        result = TOOL.compute(analysis, view, bar)
        bar.clear()
        tell(result.split.notes, [])
        outputs = Outputs(
            others={"evaluation.json": partial(write_whole, data=as_json(_summary(analysis, result)))}
        )
        outputs.add(TOOL, analysis, view.styled(options), result, None if options else ())
        inputs = [str(arguments.edits)] if arguments.edits else []
        notes: list[str] = []
        paths = write_outputs(
            analysis, arguments.out, outputs, options, bar, inputs=inputs, noted=notes.append
        )
    tell(notes, [])
    say(f"{analysis.dataset.name}: {analysis.description}", sys.stdout)
    say(f"{result.split.description}\n{headline(result)}\n{against_chance(result)}", sys.stdout)
    say(f"Wrote {counted(len(paths), 'file')} to {arguments.out}", sys.stdout)


def _summary(analysis: Analysis, result: Evaluation) -> dict[str, Any]:
    return {
        "version": __version__,
        "accuracy": result.accuracy,
        "k": plain_rank(result.k),
        "n_train": result.n_train,
        "n_test": result.n_test,
        "method": result.method,
        "split": result.split.description,
        "methods": {one.method: {"accuracy": one.accuracy, "k": plain_rank(one.k)} for one in result.curves},
        "settings": portable(analysis.settings),
        **provenance(analysis, list(filter(None, [*result.split.notes, TOOL.caveat(result)]))),
        "interval": result.interval,
        "chance": result.chance,
        "leaked": analysis.files(result.split.leaked),
    }
